"""Each OpenCL call of a model's life fails in turn, from finding the device to the last run."""

import ctypes
import itertools
import json
import os
import tempfile
import traceback
from collections import Counter

import pytest

import clpace
from core.subjects import SUBJECTS, driver_faults, if_long, needs_long
from tflite.harness import assert_all_close

CLEAR_MESSAGES = ("OpenCL error -5", "unknown type", "gives no OpenCL device")
# The flush learner's first runs make calls of their own: a second queue, events and timestamps.
RUNS = 5


def live_through(subject, settings):
    """Opens a session and runs it a few times. Returns the stage that failed, if one did."""
    failed = []
    session = None
    for scale in range(1, RUNS + 1):
        feeds = [feed * scale for feed in subject.feeds]
        try:
            stage = "create"
            session = session or subject.open(log_level="error", **settings)
            stage = "run"
            result = subject.run(session, feeds)
        except Exception as error:
            assert any(message in str(error) for message in CLEAR_MESSAGES), error
            failed.append(stage)
        else:
            assert_all_close(result, subject.run(subject.open_on_cpu(), feeds))
    assert len(failed) <= 1, "one fault spoiled two runs"
    if failed:
        return failed[0]
    return "recovered" if clpace.reports()[-1]["nodes_taken"] else "handed back"


def fail_each_call(runtime, kind, cold, throws):
    subject = SUBJECTS[runtime](kind)
    faults = driver_faults()
    subject.check_on_opencl()
    faults.throws = throws
    outcomes = Counter()
    for position in itertools.count(1):
        with tempfile.TemporaryDirectory() as folder:
            faults.countdown = position
            outcome = live_through(subject, {"cache_dir": folder} if cold else {})
        assert faults.live_objects == 0, f"call {position} leaked {faults.live_objects} objects"
        if faults.countdown > 0:
            break
        outcomes[outcome] += 1
    assert outcome == "recovered"
    return outcomes


@pytest.mark.parametrize("runtime", SUBJECTS)
def test_any_failed_call_gives_a_right_answer_or_a_clear_error(on_test_driver, runtime):
    """From an empty cache folder, on a device whose transfers are staged."""
    outcomes = on_test_driver(fail_each_call, runtime, "small", True, False, weaknesses=["gpu"])
    print(outcomes)
    assert outcomes.keys() == {"create", "handed back", "recovered", "run"}


@pytest.mark.parametrize("runtime", SUBJECTS)
@pytest.mark.parametrize("throws", [True, *if_long(False)])
def test_faults_while_planning_for_late_sizes(on_test_driver, runtime, throws):
    """From cached binaries. An exception that crossed an entry point would end the process."""
    outcomes = on_test_driver(fail_each_call, runtime, "open", False, throws)
    print(outcomes)
    assert outcomes.keys() >= {"create", "run"}


def fail_each_discovery_call():
    """Each attempt has a forked process, since a device that was found stays found."""
    subject = SUBJECTS["tflite"]()
    faults = driver_faults()
    reached_the_end = 2
    for position in itertools.count(1):
        if os.fork() == 0:
            try:
                faults.countdown = position
                try:
                    clpace.devices()
                except clpace.Error as error:
                    assert any(message in str(error) for message in CLEAR_MESSAGES), error
                unspent, faults.countdown = faults.countdown > 0, 0
                subject.check_on_opencl(log_level="error")
                os._exit(reached_the_end if unspent else 0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        assert status in (0, reached_the_end), f"call {position} ended in {status}"
        if status == reached_the_end:
            break
    return position - 1


@needs_long
def test_the_next_session_works_after_a_fault_in_discovery(on_test_driver):
    calls = on_test_driver(fail_each_discovery_call)
    print(calls)
    assert calls > 20


def test_entry_points_refuse_null_pointers():
    library = ctypes.CDLL(clpace.get_library_path())
    library.clpace_control.restype = ctypes.c_char_p
    assert "not JSON" in json.loads(library.clpace_control(None))["error"]

    messages = []
    report = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(messages.append)
    keys, values = (ctypes.c_char_p * 1)(b"flush"), (ctypes.c_char_p * 1)(None)
    library.tflite_plugin_create_delegate.restype = ctypes.c_void_p
    assert library.tflite_plugin_create_delegate(keys, values, ctypes.c_size_t(1), report) is None
    assert messages == [b"option 0 is a null pointer"]
