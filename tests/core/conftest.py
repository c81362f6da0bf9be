import pytest

from core.child import Child, chosen_device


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
