"""Finding OpenCL happens once in a process, so each case has its own."""

import importlib.metadata
import os
import subprocess
import sys

import pytest


def list_devices(**environment):
    code = "import clpace; print([device['platform'] for device in clpace.devices()])"
    inherited = {k: v for k, v in os.environ.items() if k != "CLPACE_OPENCL_LIBRARY"}
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("library", ["/no/such/libOpenCL.so", "libm.so.6"])
def test_a_wrong_library_is_named(library):
    message = list_devices(CLPACE_OPENCL_LIBRARY=library).stderr.splitlines()[-1]
    assert "CLPACE_OPENCL_LIBRARY" in message
    assert library in message


@pytest.mark.skipif(
    not list(importlib.metadata.distributions(name="intel-opencl-rt")),
    reason="needs the cpu-driver extra",
)
def test_a_device_is_found_when_the_loader_lists_none(tmp_path):
    result = list_devices(OCL_ICD_VENDORS=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip() != "[]"
