"""A program or a script written against a release still works."""

import ctypes
import json
import os
import pkgutil
import shutil
import subprocess
import sys

import pytest

import clpace
from clpace.library import call
from compatibility import subject
from tflite.harness import Delegated

# What lies under these keys depends on the machine or on the timings, down to the keys themselves.
VARYING = ("replay_signature", ".stamps", ".clocks", ".celsius", ".reasons_us", ".rival_pays_us")
# These are filled or empty by the timings.
OPTIONAL = (".flush_after", ".warnings", ".causes", ".parts", ".rules", "_picks", ".ceilings")


def assert_has_keys(document, released_paths):
    """Each released key is there, with its type. A null may stand for any value."""
    found = subject.key_paths(document)
    nulls = tuple(path.removesuffix(": NoneType") for path in found if path.endswith("NoneType"))
    missing = []
    for path in released_paths:
        key = path.removesuffix(": NoneType")
        if not (any(each.startswith(key) for each in found) or path.startswith(nulls)):
            missing.append(path)
    assert [path for path in missing if not any(x in path for x in VARYING + OPTIONAL)] == []


def test_every_name_is_there_and_takes_its_arguments(interface):
    assert len(interface["names"]) > 200
    for path, released in interface["names"].items():
        value = pkgutil.resolve_name(path)
        if released is not None:
            current = subject.parameters(value)
            if released and released[-1].startswith("**"):  # a new keyword comes before it
                assert current.pop() == released[-1], path
                released = released[:-1]
            for old, new in zip(released, current, strict=False):
                assert new in (old, f"{old}="), path
            assert len(current) >= len(released), path
            assert all(new.endswith("=") for new in current[len(released) :]), path


def test_every_flag_is_there(interface):
    current = subject.flags()
    for name, flags in interface["flags"].items():
        assert set(flags) <= set(current[name]), name


def test_every_option_is_accepted(interface):
    for key, values in interface["options"].items():
        for value in values:
            assert clpace.library.checked_options({key: value}) == {key: value}


def test_every_environment_variable_is_obeyed(interface, tmp_path):
    def answer(code, **variables):
        unset = {"CLPACE_CACHE_DIR", "XDG_CACHE_HOME"}
        environment = {key: text for key, text in os.environ.items() if key not in unset}
        program = [sys.executable, "-c", f"from clpace.library import call; print({code})"]
        done = subprocess.run(program, env=environment | variables, capture_output=True, text=True)
        return done.stdout + done.stderr

    def forced_choices(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(name, "tiled")
            return str(Delegated(subject.model()).reports()[0]["kernels"])

    folder, device = "call('check_options', options={})", "call('select_device', options={})"
    mark = str(tmp_path / "mark")
    obeys = {
        "CLPACE_CACHE_DIR": lambda name: answer(folder, **{name: mark}) == f"{mark}\n",
        "XDG_CACHE_HOME": lambda name: answer(folder, **{name: mark}) == f"{mark}/clpace\n",
        "HOME": lambda name: answer(folder, **{name: mark}) == f"{mark}/.cache/clpace\n",
        "CLPACE_DEVICE": lambda name: mark in answer(device, **{name: mark}),
        "CLPACE_OPENCL_LIBRARY": lambda name: mark in answer(device, **{name: mark}),
        "CLPACE_FORCE_VARIANT": lambda name: "tiled tile_rows" in forced_choices(name),
    }
    assert [name for name in interface["environment"] if not obeys[name](name)] == []


def through_the_c_symbol(name, **arguments):
    control = ctypes.CDLL(clpace.get_library_path()).clpace_control
    control.restype = ctypes.c_char_p
    return json.loads(control(json.dumps({"call": name, **arguments}).encode()))["result"]


@pytest.mark.parametrize("way", [call, through_the_c_symbol])
def test_every_call_answers_with_its_keys(interface, way):
    answers = subject.answers(way)
    for name, paths in interface["calls"].items():
        assert_has_keys(answers[name], paths)


def test_devices_and_reports_are_plain_data(interface):
    session = Delegated(subject.model())
    session(subject.feeds())
    for name, answer in {"devices": clpace.devices(), "reports": clpace.reports()}.items():
        assert json.loads(json.dumps(answer)) == answer
        assert_has_keys(answer, interface["calls"][name])


@pytest.mark.parametrize("name", subject.COMMANDS)
def test_every_json_document_has_its_keys(release, install, command, name, monkeypatch):
    monkeypatch.setattr("clpace_models.hub.imagenet_labels", lambda: ["label"] * 1000)
    install("tuning")
    install("measurements")
    shutil.copy(release / "saved_run.json", ".")
    released = json.loads((release / "documents" / f"{name}.json").read_text())
    document = command(*subject.COMMANDS[name], "--json").json()
    assert (document["format"], document["version"]) == (released["format"], released["version"])
    assert_has_keys(document, subject.key_paths(released))
