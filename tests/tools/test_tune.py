import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options
from clpace_tools import tune
from clpace_tools.avoid_file import AvoidFile
from clpace_tools.timing import Timing
from clpace_tools.tuning import search
from clpace_tools.tuning.layer import Layer, layers_of
from clpace_tools.tuning.store import TuningStore
from tflite.harness import Delegated, Net, Session, assert_all_close, check


@pytest.fixture
def net():
    net = Net()
    net.op("ADD", [net.input((4, 64)), net.input((4, 64))], options("Add"))
    return net


@pytest.fixture
def store(tmp_path):
    return TuningStore({"cache_dir": str(tmp_path)})


@pytest.fixture
def entries(net, tmp_path):
    """An entry that names a choice other than the default."""
    session = Delegated(net.serialize(), cache_dir=tmp_path)
    (layer,) = layers_of(session.reports())
    choice = layer.offered[1]
    layer.measure([choice], rounds=1)
    assert layer.times[choice] > 0
    return {layer.signature: {"choice": choice, "source": layer.sources[choice]}}


def kernel_of(net, cache):
    return check(net, cache_dir=cache).reports()[0]["kernels"][0]


def test_an_entry_is_used_unasked_and_survives_an_editor(net, store, entries, tmp_path):
    store.write_entries(entries)
    text = json.dumps(json.loads(store.path.read_text()), indent=4, sort_keys=True)
    store.path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    kernel = kernel_of(net, tmp_path)
    assert kernel["tuned"]
    assert kernel["variant"] == entries[kernel["signature"]]["choice"]
    assert store.entries() == entries


@pytest.mark.parametrize("change", [{"source": "0" * 32}, {"choice": "map group=7; }"}])
def test_a_stale_entry_is_ignored(net, store, entries, tmp_path, change):
    store.write_entries({signature: entry | change for signature, entry in entries.items()})
    assert not kernel_of(net, tmp_path)["tuned"]


@pytest.mark.parametrize("change", [{"version": 2}, {"driver": "another"}, {"entries": 3}])
def test_a_foreign_file_is_ignored_with_a_warning(net, store, entries, tmp_path, capfd, change):
    store.write_entries(entries)
    store.path.write_text(json.dumps(json.loads(store.path.read_text()) | change))
    assert not kernel_of(net, tmp_path)["tuned"]
    assert f"ignoring {store.path}" in capfd.readouterr().err


def test_a_replay_gives_the_same_answers(net, store, tmp_path):
    net.op("SOFTMAX", [net.results[0]], options("Softmax", beta=1))
    model = net.serialize()
    report = check(net, cache_dir=tmp_path).reports()[0]
    if "replay_signature" not in report:
        pytest.skip("the driver has no command buffers")
    store.write_entries({report["replay_signature"]: {"choice": "replay", "source": ""}})
    session = Delegated(model, cache_dir=tmp_path)
    for scale in range(1, 20):
        feeds = [values / np.float32(scale) for values in net.feeds]
        assert_all_close(session(feeds), Session(model)(feeds))
    assert session.reports()[0]["replays"]


@pytest.fixture
def run_tune(command, net, tmp_path, monkeypatch):
    """Tunes one visit's worth, as if Ctrl-C followed, with the end-to-end times given."""

    def interrupted(*arguments):
        yield next(search.search(*arguments))
        raise KeyboardInterrupt

    def run(before, after, *flags, p90=99):
        times = [Timing(us, us, p90, 1) for us in (before, after)]
        monkeypatch.setattr(tune, "_time_both", lambda *_: times)
        model = tmp_path / "add.tflite"
        model.write_bytes(net.serialize())
        flags = ("--cache-dir", tmp_path, "--budget", 600, "--json", *flags)
        return command("tune", model, *flags).json()

    monkeypatch.setattr(tune, "search", interrupted)
    monkeypatch.setattr(tune, "probe", lambda *_: None)
    monkeypatch.setattr(search, "_CHOICES_PER_VISIT", 2)
    return run


def test_tuning_keeps_only_a_gain_and_resumes(run_tune, net, tmp_path):
    slower = run_tune(before=10, after=11)
    assert (slower["interrupted"], slower["choices_measured"]) == (True, 2)
    assert not kernel_of(net, tmp_path)["tuned"]

    faster = run_tune(before=10, after=9)
    assert (faster["choices_measured"], faster["choices_rejected"]) == (4, 0)
    assert json.loads(Path(faster["file"]).read_text())["version"] == 1
    assert kernel_of(net, tmp_path)["tuned"]


@pytest.fixture
def storage_now(net, tmp_path, monkeypatch):
    """Gives the net an inner tensor, and returns a function that says how it is stored."""
    monkeypatch.delenv("CLPACE_STORAGE", raising=False)
    net.op("SOFTMAX", [net.results[0]], options("Softmax", beta=1))
    if "storage_signature" not in check(net, cache_dir=tmp_path).reports()[0]:
        pytest.skip("the device has no images")
    return lambda: check(net, cache_dir=tmp_path).reports()[0]["storage"]


def test_the_other_storage_must_win_beyond_the_noise(run_tune, storage_now):
    untuned = storage_now()
    run_tune(before=10, after=9, p90=11)
    assert storage_now() == untuned
    run_tune(before=10, after=8, p90=9)
    assert {storage_now(), untuned} == {"buffer", "image"}


def test_a_storage_that_changes_the_answer_is_not_kept(run_tune, storage_now, monkeypatch):
    untuned = storage_now()
    verdicts = iter([False, True])  # of the storages, and then of the whole tuning
    monkeypatch.setattr(tune, "_agree", lambda *_: next(verdicts))
    assert run_tune(before=10, after=8, p90=9)["results"][0]["kept"]
    assert storage_now() == untuned


def test_a_given_storage_is_not_tuned(run_tune, storage_now):
    untuned = storage_now()
    run_tune(10, 8, "--storage", untuned, p90=9)
    assert storage_now() == untuned


def test_what_the_doctor_avoids_is_not_tried(run_tune, store, tmp_path):
    AvoidFile({"cache_dir": str(tmp_path)}).write({"map", "image_storage"})
    result = run_tune(before=10, after=8, p90=9)
    assert (result["choices_measured"], result["results"][0]["outputs_agree"]) == (0, True)
    assert {entry["choice"] for entry in store.entries().values()} <= {"replay"}


def test_a_broken_file_is_not_overwritten(command, model_file, store, tmp_path):
    store.path.parent.mkdir()
    store.path.write_text("{")
    assert str(store.path) in command("tune", model_file, "--cache-dir", tmp_path).complaint()
    assert store.path.read_text() == "{"


def test_a_choice_that_was_not_offered_is_refused(net):
    session = Delegated(net.serialize())
    with pytest.raises(clpace.Error, match="cannot run"):
        layers_of(session.reports())[0].measure(["map group=7"], rounds=1)


def test_what_another_run_saves_meanwhile_is_kept(run_tune, store, monkeypatch):
    theirs = {"a layer of another model": {"choice": "map group=64", "source": ""}}
    winners = tune._winners
    monkeypatch.setattr(tune, "_winners", lambda *x: store.write_entries(theirs) or winners(*x))
    run_tune(before=10, after=9)
    assert theirs.keys() < store.entries().keys()


def test_writers_take_turns(store):
    choices = [f"map group={size}" for size in range(8)]

    def save(choice):
        store.update_entries({}, {choice: {"choice": choice, "source": ""}})
        store.write_measurements([Layer("map", 0, 0, 1, 1, choices, times={choice: 1})])

    with ThreadPoolExecutor(len(choices)) as pool:
        list(pool.map(save, choices))
    assert sorted(store.entries()) == sorted(store.measurements()["map"]["us"]) == choices


def test_the_tuning_folder_is_bounded(store, monkeypatch):
    monkeypatch.setattr("clpace_tools.tuning.store._MAX_FILE_BYTES", 1000)
    store.path.parent.mkdir()
    old = [store.path.with_stem(f"{age:032x}") for age in range(6)]
    for age, path in enumerate([*old, foreign := store.path.with_name("notes.json")]):
        path.touch()
        os.truncate(path, 16 << 20)
        os.utime(path, (1000 - age, 1000 - age))
    store.write_entries({f"layer {i}": {"choice": "map", "source": ""} for i in range(100)})
    assert [path.exists() for path in [*old, foreign]] == [True] * 3 + [False] * 3 + [True]
    assert ("layer 0" in store.entries(), "layer 99" in store.entries()) == (False, True)


def test_a_budget_that_times_nothing_is_named(command, net, tmp_path, monkeypatch):
    monkeypatch.setattr(tune, "search", lambda *_: iter(()))
    monkeypatch.setattr(tune, "probe", lambda *_: None)
    monkeypatch.setattr(tune, "_time_both", lambda *_: [Timing(1, 1, 1, 1)] * 2)
    (tmp_path / "add.tflite").write_bytes(net.serialize())
    outcome = command("tune", tmp_path / "add.tflite", "--cache-dir", tmp_path)
    assert "not tuned" in outcome.out
    assert "the budget ran out before 1 of 1 layers" in outcome.err


def test_no_scratch_folder_outlives_sigterm(net, tmp_path):
    (tmp_path / "add.tflite").write_bytes(net.serialize())
    command = [sys.executable, "-m", "clpace_tools", "tune", "add.tflite", "--cache-dir", "cache"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        while not list(tmp_path.glob("clpace-*/tuning")) and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not list(tmp_path.glob("clpace-*"))
