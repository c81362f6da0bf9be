import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


@pytest.mark.skipif(not ctypes.util.find_library("OpenCL"), reason="needs the system's ICD loader")
def test_any_failed_call_gives_a_right_answer_or_a_clear_error(tmp_path):
    driver = tmp_path / "libfailing.so"
    source = TESTS / "driver" / "failing_driver.cc"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{TESTS.parent / 'csrc'}"]
    subprocess.run(["c++", *flags, source, "-o", driver, "-ldl"], check=True)
    search_path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    result = subprocess.run(
        [sys.executable, TESTS / "core" / "fail_each_call.py"],
        env=os.environ | {"CLPACE_OPENCL_LIBRARY": str(driver), "PYTHONPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    calls, errors = map(int, result.stdout.split())
    assert calls > errors > 10
