"""`pytest --variant NAME` runs the tests marked `product` with that kernel variant forced.

A test in which no launch could use the variant is skipped, so a pass shows that it ran.
"""

import os

import pytest

HALF_TOLERANCE = 4e-3  # of the largest output
HALF_ONLY = ("half_products", "tensor_core")

_forced = None
_used = set()


def adjusted(tolerance, options):
    """The tolerance and options of a check, changed to fp16 if the variant exists only there."""
    if _forced in HALF_ONLY:
        return HALF_TOLERANCE, options | {"precision": "fp16"}
    return tolerance, options


def note(report):
    _used.update(kernel["name"] for kernel in report.get("kernels", []))


def pytest_addoption(parser):
    parser.addoption("--variant", help="force this variant in the convolution and matmul tests")


def pytest_configure(config):
    global _forced
    config.addinivalue_line("markers", "product: tests a convolution or a matrix product")
    _forced = config.getoption("variant")
    if _forced:
        os.environ["CLPACE_FORCE_VARIANT"] = _forced
        config.option.markexpr = "product"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    _used.clear()
    yield
    if _forced and _forced not in _used:
        pytest.skip(f"{_forced} is not offered for these layers")


def pytest_sessionfinish(session):
    if not _forced or hasattr(session.config, "workerinput") or session.exitstatus != 0:
        return
    if "passed" not in session.config.pluginmanager.get_plugin("terminalreporter").stats:
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
