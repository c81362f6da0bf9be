"""Settings for every test.

CLPACE_TEST_MODELS    a folder of real models; the tests that need them skip without it
CLPACE_TEST_EXAMPLES  how many random cases each Hypothesis test tries, for a deeper search
"""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

pytest_plugins = ["forced_variant"]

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
def real_model():
    """Returns the path of the real model with a given file name, or skips the test."""

    def find(name):
        folder = os.environ.get("CLPACE_TEST_MODELS")
        path = next(Path(folder).rglob(name), None) if folder else None
        if path is None:
            pytest.skip(f"CLPACE_TEST_MODELS has no {name}")
        return path

    return find
