"""The option `precompiled`, in both runtimes."""

import json
import os

import numpy as np
import pytest

import archives
import clpace
from clpace import _core
from core.subjects import SUBJECTS, OnnxSubject, driver_counts, settle
from ort import harness as ort
from ort.test_guard import PIXELS, check, two_layers


def record(subject, file, **settings):
    session, report = subject.open_and_report(recording="on", **settings)
    settle(lambda: subject.check(session))
    _core.save_precompiled(report["id"], file)
    return clpace.reports()[-1]


def edit_json(file, copy, entry, edit):
    def change(text):
        edit(document := json.loads(text))
        return json.dumps(document).encode()

    (name,) = (name for name in archives.entries(file.read_bytes()) if name.endswith(entry))
    copy.write_bytes(archives.replaced(file.read_bytes(), name, change))
    return copy


@pytest.fixture(scope="module", params=SUBJECTS.values(), ids=SUBJECTS)
def made(request, tmp_path_factory):
    """A model with an open size, and its read-only file."""
    subject, file = request.param("open"), tmp_path_factory.mktemp("made") / "small.clpace"
    record(subject, file)
    file.chmod(0o444)
    assert list(file.parent.iterdir()) == [file]
    return subject, file


def test_a_start_builds_nothing_and_is_settled_on_the_saved_schedule(made, tmp_path):
    subject, file = made
    flushing = edit_json(
        file, tmp_path / "x", "adaptive.json", lambda it: it.update(flush_after=[1])
    )
    for cache in ("", tmp_path / "empty"):
        report = subject.check_on_opencl(precompiled=flushing, cache_dir=cache)
        assert (report["precompiled"], report["built_from_source"], report["runs"]) == (True, 0, 1)
        assert (report["schedule"]["settled"], report["schedule"]["flush_after"]) == (True, [1])
    assert not (tmp_path / "empty").exists()


def test_the_weights_come_from_the_file(made, tmp_path):
    subject, file = made
    entries = archives.entries(file.read_bytes())
    (name,) = (name for name in entries if name.startswith("weights/"))
    entries[name] = np.full(len(entries[name]) // 4, np.nan, np.float32).tobytes()
    (tmp_path / "forged").write_bytes(archives.seal(entries))
    # With a hint of its own, it shares no weights with other tests' sessions.
    session = subject.open(precompiled=tmp_path / "forged", priority_hint="low")
    assert np.isnan(subject.run(session, subject.feeds)[0]).all()


def test_a_file_that_is_overwritten_while_in_use_changes_no_answer(made, tmp_path, capfd):
    subject, file = made
    copy = tmp_path / "copy"
    copy.write_bytes(file.read_bytes())
    os.utime(copy)
    session = subject.open(precompiled=copy)  # with an open size, nothing is planned yet
    for _ in range(1000):
        opened = copy.stat().st_ctime_ns
        copy.write_bytes(b"\xff" * file.stat().st_size)
        if copy.stat().st_ctime_ns != opened:
            break
    subject.check(session)
    assert f"{copy} has changed since it was opened" in capfd.readouterr().err


def report_at(length, subject, session):
    feeds = [ort.floats(2, length)]
    (actual,), (expected,) = (subject.run(it, feeds) for it in (session, subject.open_on_cpu()))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    report = clpace.reports()[-1]
    assert report["runs"] == 1
    return report


def test_a_size_that_the_file_lacks_is_built_from_source(made):
    subject, file = made
    session = subject.open(precompiled=file, cache_dir="")
    assert report_at(13, subject, session)["built_from_source"] > 0


def test_open_kernels_serve_every_size_from_the_first(made, tmp_path):
    subject, _ = made
    record(subject, tmp_path / "open", sizes="open")
    session = subject.open(precompiled=tmp_path / "open", cache_dir="")
    for length in (13, 4, 8):
        assert report_at(length, subject, session)["built_from_source"] == 0


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("device", "Mali\n1", "for another device or driver (Mali, 1)"),
        ("clpace", "0.0.1", "by clpace 0.0.1"),
        ("precision", "fp16", "for the precision fp16"),
    ],
)
def test_a_file_for_something_else_is_announced_once(made, tmp_path, capfd, key, value, reason):
    subject, file = made
    other = edit_json(file, tmp_path / "other", "manifest", lambda it: it.update({key: value}))
    for _ in range(2):
        report = subject.check_on_opencl(precompiled=other)
        assert (report["precompiled"], report["precision"]) == (False, "fp32")
    assert capfd.readouterr().err.count(f"{other} was made {reason}") == 1


def test_a_file_for_another_model_or_other_weights_is_refused(made):
    subject, file = made
    retrained = type(subject)("open")
    weights = next(v for k, v in archives.entries(file.read_bytes()).items() if "weights/" in k)[:8]
    assert subject.model.count(weights) == 1
    retrained.model = subject.model.replace(weights, bytes([weights[0] ^ 1]) + weights[1:])
    for other in (retrained, type(subject)("layers")):
        with pytest.raises(Exception, match=f"{file} is refused: it was made for another model"):
            other.open(precompiled=file)


def test_what_is_no_sound_file_is_refused_by_name(made, tmp_path):
    subject, file = made
    sealed = file.read_bytes()
    contents = {
        "it is cut short": sealed[:-1],
        "it is damaged": sealed[:-1] + bytes([sealed[-1] ^ 1]),
        "it goes on after its last entry": sealed + b"\n",
        "clpace did not write it": subject.model,
        "it has format version 2": sealed[:8] + b"\2" + sealed[9:],
    }
    os.mkfifo(tmp_path / "pipe")
    paths = {"it is not a file": tmp_path / "pipe", "No such file": tmp_path / "missing"}
    for index, (reason, content) in enumerate(contents.items()):
        paths[reason] = tmp_path / str(index)
        paths[reason].write_bytes(content)
    for reason, path in paths.items():
        with pytest.raises(Exception, match=f"precompiled file {path} .*: {reason}"):
            subject.open(precompiled=path)


def test_the_tuning_travels_and_only_the_models_own(tmp_path):
    subject, file = OnnxSubject(), tmp_path / "tuned.clpace"
    session, report = subject.open_and_report()
    first = report["kernels"][0]
    choice = next(
        it.choice for it in _core.offers(report["id"], 0) if it.choice != first["variant"]
    )
    device, entry = _core.select_device({}), {"choice": choice, "source": ""}
    tuning = tmp_path / _core.tuning_file({})
    tuning.parent.mkdir()
    header = {
        "format": "clpace-tuning",
        "version": 1,
        "device": device.name,
        "driver": device.driver,
    }
    tuning.write_text(json.dumps(header | {"entries": {first["signature"]: entry, "alien": entry}}))
    del session

    record(subject, file, cache_dir=tmp_path)
    report = subject.check_on_opencl(precompiled=file, cache_dir="")
    assert (report["kernels"][0]["variant"], report["built_from_source"]) == (choice, 0)
    assert b"alien" not in file.read_bytes()


def test_an_estimate_is_followed_if_it_names_a_kernel_on_offer(tmp_path):
    subject, file = OnnxSubject(), tmp_path / "file"
    first = record(subject, file)["kernels"][0]
    estimates = json.loads(archives.entries(file.read_bytes())["manifest"])["estimates"]
    assert estimates[first["signature"]] == first["variant"]

    _session, report = subject.open_and_report()
    other = next(it.choice for it in _core.offers(report["id"], 0) if it.choice != first["variant"])
    for named, taken in {other: other, other + "7": first["variant"], "": first["variant"]}.items():
        changed = {"estimates": estimates | {first["signature"]: named}}
        copy = edit_json(
            file, tmp_path / "copy", "manifest", lambda it, new=changed: it.update(new)
        )
        kernel = subject.check_on_opencl(precompiled=copy)["kernels"][0]
        assert (kernel["variant"], kernel["chosen_by"]) == (taken, first["chosen_by"])


def test_what_the_guard_found_travels(tmp_path):
    model, file = two_layers(first=100), tmp_path / "half.clpace"
    options = {"precision": "fp16", "cache_dir": "", "optimize": False}
    session = ort.opencl_session(model, recording="on", **options)
    report = check(session, model, 1000 * PIXELS)
    assert report["repeated_runs"] == 1
    _core.save_precompiled(report["id"], file)
    del session

    session = ort.opencl_session(model, precompiled=file, **options)
    report = check(session, model, 1000 * PIXELS)
    assert (report["repeated_runs"], report["built_from_source"]) == (0, 0)


def test_saving_needs_a_recording_and_a_place(tmp_path):
    subject = OnnxSubject("open")
    _session, report = subject.open_and_report()
    with pytest.raises(clpace.Error, match="lacks the option recording=on"):
        _core.save_precompiled(report["id"], tmp_path / "file")
    _session = subject.open(recording="on")
    for path in (tmp_path, tmp_path / "missing" / "file"):
        with pytest.raises(clpace.Error, match=f"cannot write {path}"):
            clpace.library.call(
                "save_precompiled", partition=clpace.reports()[-1]["id"], file=str(path)
            )
    assert list(tmp_path.iterdir()) == []


def refusals_and_builds(file):
    subject = OnnxSubject()
    record(subject, file)
    counts = driver_counts()
    before = counts.refusals, counts.source_programs
    subject.check_on_opencl(precompiled=file, cache_dir="")
    return before, (counts.refusals, counts.source_programs)


def test_the_driver_is_not_asked_again_for_what_it_refused(on_test_driver, tmp_path):
    before, after = on_test_driver(
        refusals_and_builds, tmp_path / "f", weaknesses=["gpu", "secretive", "groups_of_12"]
    )
    assert before[0] > 0
    assert after == before
