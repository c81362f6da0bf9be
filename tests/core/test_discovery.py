"""Finding OpenCL happens once in a process, so each case has its own."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest

POCL = Path("/etc/OpenCL/vendors/pocl.icd")


def list_devices(**environment):
    code = """import clpace
print([device["platform"] for device in clpace.devices()])
print(clpace._core.select_device({}).platform)"""
    inherited = {k: v for k, v in os.environ.items() if k != "CLPACE_OPENCL_LIBRARY"}
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("library", ["/no/such/libOpenCL.so", "libm.so.6"])
def test_a_wrong_library_is_named(library):
    message = list_devices(CLPACE_OPENCL_LIBRARY=library).stderr.splitlines()[-1]
    assert "CLPACE_OPENCL_LIBRARY" in message
    assert library in message


needs_cpu_driver = pytest.mark.skipif(
    not list(importlib.metadata.distributions(name="intel-opencl-rt")),
    reason="needs the cpu-driver extra",
)


@needs_cpu_driver
def test_a_device_is_found_when_the_loader_lists_none(tmp_path):
    result = list_devices(OCL_ICD_VENDORS=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("['Intel")


@needs_cpu_driver
@pytest.mark.skipif(not POCL.exists(), reason="needs PoCL")
def test_pips_driver_is_listed_beside_the_systems_but_is_not_the_default():
    result = list_devices(OCL_ICD_VENDORS=str(POCL), POCL_MAX_PTHREAD_COUNT="1", CLPACE_DEVICE="")
    listed, default = result.stdout.splitlines()
    assert listed.startswith("['Portable Computing Language', 'Intel")
    assert default == "Portable Computing Language"
