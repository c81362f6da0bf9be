import os
import subprocess

import pytest

from core.child import ROOT, Child, chosen_device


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
def start_on_test_driver(build_library, unavailable):
    driver = build_library("failing_driver", "weak_device")

    def start(function, *arguments, weaknesses=(), **environment):
        environment |= {
            "CLPACE_OPENCL_LIBRARY": driver,
            "CLPACE_TEST_WEAKNESSES": ",".join(weaknesses),
        }
        return Child(function, arguments, environment)

    if start(chosen_device).result() != chosen_device():
        unavailable("the test driver needs a device that the system's ICD loader lists")
    return start


@pytest.fixture(scope="session")
def on_test_driver(start_on_test_driver):
    return lambda *arguments, **settings: start_on_test_driver(*arguments, **settings).result()
