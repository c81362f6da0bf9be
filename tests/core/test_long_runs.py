"""Many inferences, many sessions and many threads. CLPACE_TEST_LONG gives the full counts."""

import ctypes
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import clpace
from core.subjects import LONG, SUBJECTS, TOLERANCES, both, driver_faults
from tflite.harness import assert_all_close

INFERENCES, CYCLES = (100_000, 200) if LONG else (3_000, 10)
MAX_GROWTH_BYTES = 10_000_000


def resident_bytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def soak(runtime):
    """Returns the OpenCL objects left, and the growth in memory since the first session."""
    subject = SUBJECTS[runtime]()
    subject.check_on_opencl(runs=50)
    start = resident_bytes()
    session, report = subject.open_and_report()
    assert report["nodes_left"] == []
    for count in range(INFERENCES):
        result = subject.run(session, subject.feeds)
        if count % 100 == 0:
            assert_all_close(result, subject.expected)
    while_open = resident_bytes()
    del session
    for _ in range(CYCLES):
        subject.check_on_opencl(runs=3)
    assert clpace.reports() == []
    return driver_faults().live_objects, max(while_open, resident_bytes()) - start


@pytest.mark.parametrize("runtime", SUBJECTS)
def test_nothing_is_left_behind(on_test_driver, runtime):
    objects, growth = on_test_driver(soak, runtime)
    print(f"{INFERENCES} inferences and {CYCLES} cycles grew memory by {growth} bytes")
    assert objects == 0
    assert growth < MAX_GROWTH_BYTES


def test_eight_threads_with_both_runtimes_and_precisions(tmp_path):
    """Each makes sessions of its own, and those of ONNX Runtime share one as well."""
    jobs = [(subject, precision) for subject in both() for precision in TOLERANCES] * 2
    onnx = jobs[-1][0]
    shared = onnx.open(cache_dir=tmp_path)
    together = threading.Barrier(len(jobs))

    def work(number):
        subject, precision = jobs[number]
        feeds = [feed / (number + 1) for feed in subject.feeds]
        expected = subject.run(subject.open_on_cpu(), feeds)
        together.wait()
        for _ in range(CYCLES // 5):
            session = subject.open(precision=precision, cache_dir=tmp_path)
            for _ in range(30):
                assert_all_close(subject.run(session, feeds), expected, TOLERANCES[precision])
                if subject is onnx:
                    assert_all_close(subject.run(shared, feeds), expected)
            assert all(report["nodes_left"] == [] for report in own_reports())
        return session

    def own_reports():
        return [report for report in clpace.reports() if report["id"] >= first_id]

    first_id = clpace.reports()[-1]["id"]
    with ThreadPoolExecutor(len(jobs)) as threads:
        sessions = list(threads.map(work, range(len(jobs))))
    assert [report["launches"] for report in own_reports()] == [2] * (len(sessions) + 1)
