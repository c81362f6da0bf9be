"""Whatever happens to the cache folder costs time and nothing else."""

import ctypes
import json
import os
import shutil
import signal
import stat

import pytest

import clpace
from clpace_models.tflite_writer import options
from core.subjects import OnnxSubject, TfliteSubject, both, driver_counts, settle
from tflite.harness import Net, check

MIB = 1 << 20


def use(folder):
    """Runs for long enough to save the flush state, and returns the report."""
    return TfliteSubject().learn(cache_dir=folder)


def glance(folder):
    return TfliteSubject().check_on_opencl(cache_dir=folder)


def tuning_file(folder):
    return folder / clpace.library.call("tuning_file", options={})


def tune(folder):
    """Writes a tuning file that gives the first launch a choice that it would not make itself."""
    session, report = TfliteSubject().open_and_report(cache_dir=folder)
    launch = {"partition": report["id"], "launch": 0}
    choice = clpace.library.call("launch.choices", **launch)[-1]["choice"]
    (trial,) = clpace.library.call("launch.measure", **launch, choices=[choice], rounds=1)
    del session
    device = clpace.library.call("select_device", options={})
    document = {
        "format": "clpace-tuning",
        "version": 1,
        "device": device["name"],
        "driver": device["driver"],
        "entries": {
            report["kernels"][0]["signature"]: {"choice": choice, "source": trial["source"]}
        },
    }
    tuning_file(folder).parent.mkdir(mode=0o700)
    tuning_file(folder).write_text(json.dumps(document))


def is_tuned(report):
    return report["kernels"][0]["tuned"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "cache"
    tune(folder)
    use(folder)
    report = glance(folder)
    assert is_tuned(report)
    assert report["costs"] is not None
    return folder


@pytest.fixture
def folder(original, tmp_path):
    """A cache folder that has served its programs, flush state and tuning once."""
    return shutil.copytree(original, tmp_path / "cache")


def files_in(folder, pattern="*"):
    return {path: path.stat().st_ino for path in folder.rglob(pattern) if path.is_file()}


def test_a_warm_start_builds_nothing(folder):
    cold = files_in(folder / "programs")
    glance(folder)
    assert files_in(folder / "programs") == cold  # a build would have replaced them


def test_the_folder_is_private(tmp_path):
    before = os.umask(0)
    try:
        use(tmp_path / "new" / "cache")
    finally:
        os.umask(before)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def replace_with(make):
    return lambda path: (path.unlink(), make(path))


DAMAGES = {
    "empty": rewrite(lambda data: b""),
    "truncated": rewrite(lambda data: data[: len(data) // 2]),
    "altered": rewrite(lambda data: data[:-1] + bytes([data[-1] ^ 1])),
    "zeroed": rewrite(lambda data: bytes(len(data))),
    "huge": lambda path: os.truncate(path, 1 << 33),
    "pipe": replace_with(os.mkfifo),
    "folder": replace_with(os.mkdir),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("pattern", ["programs/k*", "flush/*", "tuning/*"])
def test_a_damaged_file_is_ignored(folder, pattern, damage):
    for path in list(folder.glob(pattern)):
        DAMAGES[damage](path)
    report = glance(folder)
    assert is_tuned(report) == (pattern != "tuning/*")
    assert (report["costs"] is None) == (pattern != "programs/k*")


def test_damaged_flush_state_is_learned_again(folder):
    (state,) = folder.glob("flush/*-adaptive.json")
    DAMAGES["truncated"](state)
    use(folder)
    assert glance(folder)["costs"] is not None


def binaries_loaded_after_each(damages, intact):
    loaded = {}
    for name in damages:
        folder = shutil.copytree(intact, intact.with_name(name))
        for path in list(folder.rglob("*.bin")):
            if name == "writable by others":
                path.chmod(0o666)
            elif name != "none":
                DAMAGES[name](path)
        before = driver_counts().binary_programs
        glance(folder)
        loaded[name] = driver_counts().binary_programs > before
    return loaded


def test_a_driver_never_sees_a_damaged_binary(on_test_driver, folder):
    damages = ["writable by others", *(name for name in DAMAGES if name != "folder")]
    loaded = on_test_driver(binaries_loaded_after_each, [*damages, "none"], folder)
    assert loaded == dict.fromkeys(damages, False) | {"none": True}


def use_on_another_driver(folder, theirs):
    shutil.copy(theirs, tuning_file(folder))
    return glance(folder), driver_counts().binary_programs


def test_nothing_from_another_driver_is_used(on_test_driver, folder, capfd):
    report, binaries = on_test_driver(
        use_on_another_driver, folder, tuning_file(folder), weaknesses=["other_driver"]
    )
    assert (binaries, is_tuned(report), report["costs"]) == (0, False, None)
    assert "for another device or driver" in capfd.readouterr().err


def use_without_privileges(folder):
    """Root writes to read-only folders, unless it gives up its capabilities."""
    version_3, this_thread = 0x20080522, 0
    header, none = (ctypes.c_uint32 * 2)(version_3, this_thread), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, none) == 0
    with pytest.raises(PermissionError):
        (folder / "programs" / "new").touch()
    OnnxSubject("small", 7).learn(cache_dir=folder)  # has things to save
    return glance(folder)


def test_a_read_only_folder_still_serves(on_test_driver, folder):
    before = files_in(folder)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)
    report = on_test_driver(use_without_privileges, folder)
    assert is_tuned(report)
    assert report["costs"] is not None
    assert files_in(folder) == before


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    use(tmp_path / "file" / "cache")


@pytest.fixture(scope="module")
def failing_disk(build_library):
    library = build_library("failing_disk")
    return lambda path: {"LD_PRELOAD": library, "CLPACE_TEST_FAILING_FOLDER": str(path.resolve())}


def use_both(folder):
    for subject in both():
        subject.learn(cache_dir=folder)


def test_a_full_disk_keeps_no_part_of_a_file(on_test_driver, failing_disk, tmp_path):
    on_test_driver(use_both, tmp_path, **failing_disk(tmp_path))
    assert {path.name for path in tmp_path.rglob("*")} == {"programs", "flush"}


def fail_to_write_tuning(folder):
    from clpace_tools.errors import BadInput
    from clpace_tools.tuning.store import TuningStore

    with pytest.raises(BadInput, match="No space left"):
        TuningStore({"cache_dir": str(folder)}).write_entries({})


def test_a_full_disk_keeps_the_old_tuning(on_test_driver, failing_disk, folder):
    before = files_in(folder)
    on_test_driver(fail_to_write_tuning, folder, **failing_disk(folder))
    assert files_in(folder) == before


def test_several_writers_of_which_some_are_killed(start_on_test_driver, failing_disk, tmp_path):
    """Each victim writes a file that no other process does, so it cannot be spared the write."""

    def victim(function, subfolder):
        disk = failing_disk(tmp_path / subfolder)
        return start_on_test_driver(function, tmp_path, CLPACE_TEST_KILL="1", **disk)

    victims = [victim(write_a_program, "programs"), victim(write_flush_state, "flush")]
    victims.append(victim(fail_to_write_tuning, "tuning"))
    survivors = [start_on_test_driver(use_both, tmp_path) for _ in range(2)]
    assert [child.exit_code() for child in survivors + victims] == [0, 0] + [-signal.SIGKILL] * 3
    assert not tuning_file(tmp_path).exists()
    assert all(json.loads(path.read_text()) for path in tmp_path.glob("flush/*.json"))
    programs = files_in(tmp_path / "programs")
    use_both(tmp_path)
    assert files_in(tmp_path / "programs") == programs
    write_a_program(tmp_path)
    write_flush_state(tmp_path)


def write_a_program(folder):
    TfliteSubject("small", 7).check_on_opencl(cache_dir=folder)


def write_flush_state(folder):
    TfliteSubject().learn(cache_dir=folder, flush="period")


@pytest.mark.parametrize(("subfolder", "bound"), [("programs", 256 * MIB), ("flush", 8 * MIB)])
def test_the_size_is_bounded(tmp_path, subfolder, bound):
    (tmp_path / subfolder).mkdir()
    old = [tmp_path / subfolder / f"{age:032x}.bin.draft" for age in range(10)]
    foreign = tmp_path / subfolder / "thesis.pdf"
    for age, path in enumerate([*old, foreign]):
        path.touch()
        os.truncate(path, bound // 4)
        os.utime(path, (1000 - age, 1000 - age))
    use(tmp_path)
    assert [path.exists() for path in old] == [True] * 3 + [False] * 7
    assert foreign.exists()


HOSTILE = '"\n#error injected\n/../../escaped'


def test_no_text_from_a_tuning_file_reaches_a_kernel(folder, capfd):
    document = json.loads(tuning_file(folder).read_text())
    for entry in document["entries"].values():
        entry["choice"] += HOSTILE
    tuning_file(folder).write_text(json.dumps(document))
    assert not is_tuned(glance(folder))
    assert "replacing" not in capfd.readouterr().err


def test_no_name_from_a_model_reaches_a_kernel_or_a_path(tmp_path):
    def files_after(name):
        net = Net()
        total = net.op("ADD", [net.input((2, 8)), net.constant(net.values((2, 1)))], options("Add"))
        net.op("SOFTMAX", [total], options("Softmax", beta=1))
        for tensor in net.writer.tensors:
            tensor.name = name
        session = check(net, cache_dir=tmp_path / "cache")
        settle(lambda: session(net.feeds))
        return set(files_in(tmp_path))

    # Programs are named after a digest of their text.
    assert files_after("plain") == files_after(HOSTILE)


@pytest.mark.parametrize(("encoding", "accepted"), [("utf-8-sig", True), ("utf-16", False)])
def test_a_tuning_file_saved_on_windows(folder, capfd, encoding, accepted):
    text = json.dumps(json.loads(tuning_file(folder).read_text()), indent=1)
    tuning_file(folder).write_text(text, encoding, newline="\r\n")
    assert is_tuned(glance(folder)) == accepted
    assert ("save it as UTF-8" in capfd.readouterr().err) != accepted


def test_a_folder_that_cannot_serve_gets_one_warning(folder, tmp_path, capfd):
    glance(folder)
    assert "cannot serve" not in capfd.readouterr().err
    for path in folder.rglob("*.bin"):
        path.chmod(0o666)
    (tmp_path / "file").touch()
    for path, cause in {folder: "other users", tmp_path / "file": "Not a directory"}.items():
        use(path)
        (line,) = (line for line in capfd.readouterr().err.splitlines() if "cannot serve" in line)
        assert str(path) in line
        assert cause in line


def test_kernels_of_another_user_get_a_warning(folder, capfd):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    for path in folder.rglob("*.bin"):
        os.chown(path, 1234, 1234)
    glance(folder)
    assert "belong to another user" in capfd.readouterr().err


@pytest.mark.parametrize("subfolder", ["tuning", "avoid"])
def test_a_file_from_before_a_driver_update_gets_a_warning(folder, capfd, subfolder):
    document = json.loads(tuning_file(folder).read_text()) | {"driver": "1.0.older"}
    tuning_file(folder).unlink()
    older = folder / subfolder / f"{'0' * 32}.json"
    older.parent.mkdir(exist_ok=True)
    for device, is_named in [(document["device"], True), ("another device", False)]:
        older.write_text(json.dumps(document | {"device": device}))
        glance(folder)
        warning = f'ignoring {older}: it is for another driver, "1.0.older"'
        assert (warning in capfd.readouterr().err) == is_named


def test_how_a_folder_may_be_named(tmp_path, monkeypatch):
    def folder_for(value):
        given = clpace.library.checked_options({"cache_dir": value})
        return clpace.library.call("check_options", options=given)

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CLPACE_CACHE_DIR", "~/kernels")
    for value in (None, "~/kernels", tmp_path / "kernels", bytes(tmp_path / "kernels")):
        assert folder_for(value) == str(tmp_path / "kernels")
    assert folder_for(False) == ""
    for value in (True, 0, ["a"], "a\0b", b"\xff", "~someone/kernels", "False", "b'kernels'"):
        with pytest.raises(ValueError, match="invalid cache_dir"):
            folder_for(value)
