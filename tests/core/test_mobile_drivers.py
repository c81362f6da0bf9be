"""Mobile drivers' extensions and faults, on a stand-in that counts every breach of their rules."""

import ctypes
import gc
import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import clpace
from clpace_tools import tune
from clpace_tools.__main__ import main
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.timing import Timing
from clpace_tools.tuning.layer import layers_of
from clpace_tools.workload import load_workload
from core.child import Child
from core.subjects import TfliteSubject, both, driver_faults
from tflite.harness import assert_all_close

RUNS = 12
# Qualcomm's values for high, normal and low, and Khronos' for a queue.
PERFORMANCE = {"high": 0x40C3, "normal": 0x40C4, "low": 0x40C5}
PRIORITY = {"high": 0x40CA, "normal": 0x40CB, "low": 0x40CC}
QUEUE_PRIORITY = {"high": 1, "low": 4}


class Counts(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            *("violations", "live_recordings", "replays", "launches", "contexts"),
            *("performance_hint", "priority_hint", "queue_priority"),
        )
    ]


def counts():
    return Counts.in_dll(ctypes.CDLL(os.environ["CLPACE_OPENCL_LIBRARY"]), "mobile_counts")


def within_the_rules(function, *arguments):
    result = function(*arguments)
    gc.collect()
    assert (counts().violations, counts().live_recordings) == (0, 0)
    assert driver_faults().live_objects == 0
    return result


@pytest.fixture(scope="session")
def mobile_driver(build_library, system_driver):
    return build_library("failing_driver", "mobile_device")


@pytest.fixture
def on_mobile_driver(mobile_driver, tmp_path):
    """Each test has its own tuning and flush files, and shares the compiled kernels."""
    if shared := os.environ["CLPACE_CACHE_DIR"]:
        Path(shared, "programs").mkdir(parents=True, exist_ok=True)
        (tmp_path / "programs").symlink_to(Path(shared, "programs").absolute())

    def call(traits, function, *arguments):
        environment = {
            "CLPACE_OPENCL_LIBRARY": mobile_driver,
            "CLPACE_TEST_TRAITS": traits,
            "CLPACE_CACHE_DIR": str(tmp_path),
        }
        return Child(within_the_rules, (function, *arguments), environment).result()

    return call


def tune_to_replay(subject):
    device = clpace.library.call("select_device", options={})
    entries = {subject.check_on_opencl()["replay_signature"]: {"choice": "replay", "source": ""}}
    header = {"format": "clpace-tuning", "version": 1, "device": device["name"]}
    path = Path(os.environ["CLPACE_CACHE_DIR"], clpace.library.call("tuning_file", options={}))
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({**header, "driver": device["driver"], "entries": entries}))


def replay_new_inputs():
    """For each runtime: whether it replays, its launches, and the driver's calls in one run."""
    results = []
    for subject in both("layers"):
        tune_to_replay(subject)
        session, report = subject.open_and_report(log_level="info")
        assert report["nodes_left"] == []
        on_cpu = subject.open_on_cpu()
        counts().replays = counts().launches = 0
        for run in range(RUNS):
            feeds = [np.roll(feed, run + 1) for feed in subject.feeds]
            assert_all_close(subject.run(session, feeds), subject.run(on_cpu, feeds), 1e-5)
        calls = counts().replays / RUNS, counts().launches / RUNS
        results.append((report["replays"], report["launches"], calls))
    return results


@pytest.mark.parametrize("traits", ["qualcomm", "qualcomm,only_exports"])
def test_recordings_replay_every_launch(on_mobile_driver, traits):
    for replays, launches, calls in on_mobile_driver(traits, replay_new_inputs):
        assert replays
        assert launches > 2, "a recording holds two, and the model must need several"
        assert calls == ((launches + 1) // 2, 0)


def test_the_launches_of_a_refused_recording_are_enqueued(on_mobile_driver):
    results = on_mobile_driver("qualcomm,refuses_last_recording", replay_new_inputs)
    assert any(launches % 2 for _, launches, _ in results), "only a short recording is refused"
    for _, launches, calls in results:
        assert calls == divmod(launches, 2)


def test_a_driver_that_cannot_record_gets_plain_launches(on_mobile_driver, capfd):
    for replays, launches, calls in on_mobile_driver("qualcomm,no_room", replay_new_inputs):
        assert (replays, calls) == (False, (0, launches))
    assert "not replaying, because the driver's recordings hold no launch" in capfd.readouterr().err


def replays_that_tuning_keeps(model):
    twice_as_fast = [Timing(us, us, us, 1) for us in (20, 10)]
    with mock.patch.object(tune, "_time_both", return_value=twice_as_fast):
        kept = tune._replays_that_pay(load_workload(model, ModelFlags()), Options())
    return kept, counts().replays


@pytest.mark.parametrize(("traits", "count"), [("qualcomm", 1), ("qualcomm,skips_recordings", 0)])
def test_tuning_keeps_a_faster_replay_only_if_it_is_right(
    on_mobile_driver, tmp_path, traits, count
):
    model = tmp_path / "layers.tflite"
    model.write_bytes(TfliteSubject("layers").model)
    kept, replays = on_mobile_driver(traits, replays_that_tuning_keeps, str(model))
    assert replays > 0
    assert len(kept) == count


def hints_seen(cases):
    """The sessions stay open, so each case must get a context of its own."""
    sessions, seen = [], []
    for settings in cases:
        counts().queue_priority = 0
        sessions += [subject.open_and_report(**settings) for subject in both()]
        assert all(report["nodes_left"] == [] for _, report in sessions)
        seen.append((counts().performance_hint, counts().priority_hint, counts().queue_priority))
    assert counts().contexts == len(cases)
    return seen


HINTS = [
    {},
    {"performance_hint": "normal", "priority_hint": "high"},
    {"performance_hint": "low", "priority_hint": "low"},
]


def test_qualcomm_gets_its_hints(on_mobile_driver):
    assert on_mobile_driver("qualcomm", hints_seen, HINTS) == [
        (PERFORMANCE["high"], PRIORITY["normal"], 0),
        (PERFORMANCE["normal"], PRIORITY["high"], 0),
        (PERFORMANCE["low"], PRIORITY["low"], 0),
    ]


def test_other_drivers_get_a_queue_priority(on_mobile_driver):
    assert on_mobile_driver("priorities", hints_seen, HINTS) == [
        (0, 0, priority) for priority in (0, QUEUE_PRIORITY["high"], QUEUE_PRIORITY["low"])
    ]


def test_a_driver_without_hints_gets_none(on_mobile_driver):
    assert on_mobile_driver("", hints_seen, HINTS) == [(0, 0, 0)] * len(HINTS)


@pytest.mark.parametrize("option", ["performance_hint", "priority_hint"])
def test_a_wrong_hint_lists_the_valid_ones(option):
    with pytest.raises(ValueError, match=f'{option} "max". Valid values: high, normal, low'):
        clpace.load_delegate(**{option: "max"})


def learn_profile_and_tune(model):
    subject = TfliteSubject()
    session, _ = subject.open_and_report(flush="adaptive")
    for _ in range(5):
        subject.check(session)
    (layer, *_) = layers_of(clpace.reports())
    layer.measure(layer.offered[:1], rounds=2)
    del session

    saved = Path(model).with_suffix(".json")
    flags = ["--quick", "--seconds", "0", "--output", str(saved)]
    with mock.patch.object(sys, "argv", ["clpace", "profile", model, *flags]):
        assert main() == 0
    return list(layer.times.values()), json.loads(saved.read_text())["measurement"]["kernels"]


def test_a_mali_t6xx_is_timed_without_a_profiling_queue(on_mobile_driver, tmp_path):
    model = tmp_path / "small.tflite"
    model.write_bytes(TfliteSubject().model)
    (tuned_us,), kernels = on_mobile_driver("t628", learn_profile_and_tune, str(model))
    assert tuned_us > 0
    assert [min(kernel["rounds_us"]) > 0 for kernel in kernels] == [True, True]


def message_without_a_device():
    with pytest.raises(clpace.Error) as failure:
        clpace.devices()
    return str(failure.value)


def test_an_opencl_1_1_device_is_named_and_not_used(on_mobile_driver):
    message = on_mobile_driver("opencl_1_1", message_without_a_device)
    assert "has OpenCL 1.1 v1.r4p0, and clpace needs OpenCL 1.2" in message
