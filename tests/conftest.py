"""Settings for every test.

CLPACE_TEST_MODELS          a folder of real models; the tests that need them skip without it
CLPACE_TEST_REQUIRE_MODELS  fail, in place of skipping, where one is missing that is not a download
CLPACE_TEST_EXAMPLES        how many random cases each Hypothesis test tries, for a deeper search
CLPACE_TEST_REQUIRE_ALL     fail, in place of skipping, where a system package is missing
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

pytest_plugins = ["forced_variant"]

ROOT = Path(__file__).parents[1]

# What scripts/fetch-models writes. Without a network these are missing through no fault of ours.
DOWNLOADED_MODELS = {"resnet18", "resnet50", "all-MiniLM-L6-v2", "all-MiniLM-L6-v2-int8"}

# The cases are few and the same on every run, because each may compile a kernel.
settings.register_profile(
    "clpace",
    max_examples=int(os.environ.get("CLPACE_TEST_EXAMPLES", "6")),
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("clpace")


def pytest_configure(config):
    """Keeps the tests out of the user's cache. Workers and subprocesses inherit the folder."""
    if "CLPACE_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="clpace-test-cache-")
        config.add_cleanup(folder.cleanup)
        os.environ["CLPACE_CACHE_DIR"] = folder.name


@pytest.fixture(scope="session")
def unavailable():
    """Ends a test that needs something this machine lacks."""
    return pytest.fail if os.environ.get("CLPACE_TEST_REQUIRE_ALL") else pytest.skip


@pytest.fixture
def without_blocks(monkeypatch):
    """For tests of what lies between two layers, which a GPU might run as one launch."""
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", os.environ.get("CLPACE_FORCE_VARIANT", "none"))


@pytest.fixture(scope="session")
def system_driver(unavailable):
    """The test drivers sit on the system's ICD loader, which does not list pip's driver."""
    code = "import clpace; clpace.devices()"
    environment = os.environ | {"CLPACE_OPENCL_LIBRARY": "libOpenCL.so.1"}
    listing = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    if listing.returncode != 0:
        unavailable("the test drivers need a system OpenCL driver, such as pocl-opencl-icd")


@pytest.fixture(scope="session")
def build_library(tmp_path_factory):
    def build(*names):
        library = tmp_path_factory.mktemp("driver") / f"{names[0]}.so"
        sources = [ROOT / "tests" / "driver" / f"{name}.cc" for name in names]
        flags = ["-std=c++17", "-shared", "-fPIC", f"-I{ROOT / 'csrc'}"]
        compiler = os.environ.get("CXX", "c++")
        subprocess.run([compiler, *flags, *sources, "-o", library, "-ldl"], check=True)
        return str(library)

    return build


@pytest.fixture(scope="session")
def real_model():
    """Returns the path of the real model with a given file name, or ends the test."""

    def find(name):
        folder = os.environ.get("CLPACE_TEST_MODELS")
        path = next(Path(folder).rglob(name), None) if folder else None
        if path is None:
            is_download = Path(name).stem in DOWNLOADED_MODELS
            is_required = os.environ.get("CLPACE_TEST_REQUIRE_MODELS") and not is_download
            (pytest.fail if is_required else pytest.skip)(f"CLPACE_TEST_MODELS has no {name}")
        return path

    return find
