import multiprocessing
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from clpace_models import catalog
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import SeededWeights
from flush.subject import SubjectProcess

DRIVER_SOURCE = Path(__file__).parent.parent / "driver" / "deferring_driver.cc"


@pytest.fixture(scope="session")
def driver(tmp_path_factory, system_driver, unavailable):
    library = tmp_path_factory.mktemp("driver") / "deferring_driver.so"
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread"]
    compiler = os.environ.get("CXX", "c++")
    built = subprocess.run(
        [compiler, *flags, DRIVER_SOURCE, "-o", library], capture_output=True, text=True
    )
    if "CL/cl_layer.h" in built.stderr and built.returncode != 0:
        unavailable("the deferring driver needs the OpenCL headers (opencl-headers)")
    assert built.returncode == 0, built.stderr
    return str(library)


@pytest.fixture(scope="session")
def program(tmp_path_factory, driver):
    """An OpenCL program that is not clpace."""
    path = tmp_path_factory.mktemp("program") / "paced_program"
    source = DRIVER_SOURCE.with_name("paced_program.cc")
    flags = ["-std=c++17", "-pthread", "-l:libOpenCL.so.1"]
    subprocess.run([os.environ.get("CXX", "c++"), source, *flags, "-o", path], check=True)
    return str(path)


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """Twelve like convolutions, which need a single program."""
    builder = Builder(SeededWeights(0))
    x = image = Tensor("input", (1, 8, 32, 32))
    for index in range(12):
        x = builder.conv(f"conv{index}", x, 8, 3)
    path = tmp_path_factory.mktemp("model") / "chain.tflite"
    network = Network("chain", image, tuple(builder.layers), (x,))
    path.write_bytes(catalog.serialize(network, "tflite"))
    return str(path)


@pytest.fixture
def start(driver, chain, tmp_path):
    """Starts a process that has the chain open. Those of one test share a cache folder."""
    with ExitStack() as stack:

        def start_process(flush):
            process = stack.enter_context(SubjectProcess(ctx=multiprocessing.get_context("spawn")))
            subject = process.Subject(driver, chain, str(tmp_path))
            subject.open(flush)
            return subject

        yield start_process
