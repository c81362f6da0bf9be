"""`pytest --variant NAME` runs the operator tests with a kernel variant or a tensor format forced.

A test that could not use it is skipped, so a pass shows that it ran.
"""

import os
import re
from dataclasses import dataclass

import numpy as np
import pytest

import clpace

# Of the largest output.
HALF_TOLERANCE = 4e-3
# Each of n additions in half precision is off by up to 2^-11 of the sum, and such errors add up as
# a random walk does. These tests sum up to 1,600 products: 40 * 2^-11.
HALF_SUM_TOLERANCE = 2e-2
TOLERANCES = {"fp16": HALF_TOLERANCE, "fp16-fast": HALF_SUM_TOLERANCE}


@dataclass(frozen=True)
class Mode:
    evidence: str  # a pattern, in the text of a program or of its kernels
    forced: str = "staged_edges"
    precision: str | None = None
    storage: str | None = None
    marker: str = "product"


def variant(name, precision=None):
    return Mode(rf"kernel \d+, {name}\w* ", name, precision)


# Staged edges put a one-node model's inputs and outputs in the formats of inner tensors.
MODES = {
    "half_products": variant("half_products", "fp16"),
    "tensor_core": variant("tensor_core", "fp16"),
    "tensor_pipeline": Mode(
        r"kernel \d+, tensor_pipeline ", "staged_edges,tensor_pipeline", "fp16"
    ),
    "half_sums": variant("half_sums", "fp16-fast"),
    "open_sizes": Mode(r"if \(words\w+\.s\w\) \*ADDRESS", "open_sizes", marker=""),
    "image_storage": Mode(r"scratch float32, .* of image", storage="image", marker=""),
    "half_images": Mode(r"scratch float16, .* of image", precision="fp16", storage="image"),
    "half_types": Mode(
        r"(?s)scratch float16.*EXTENSION cl_khr_fp16",
        precision="fp16",
        storage="buffer",
        marker="not needs_fp32",
    ),
}

_mode = None
_earlier_partitions = set()
_evidence = []


def _is_staged():
    return _mode is not None and "staged_edges" in _mode.forced


def adjusted(tolerance, options):
    """The tolerance and options of a check, in the precision that the mode needs."""
    if _mode and _mode.precision:
        return TOLERANCES[_mode.precision], options | {"precision": _mode.precision}
    return tolerance, options


def as_staged(feed):
    """The values that reach the operator, so that the CPU can be given the same."""
    if _is_staged() and _mode.precision and feed.dtype == np.float32:
        return feed.astype(np.float16).astype(np.float32)
    return feed


def launches(report):
    """How many a partition has, besides the copies that staging adds, which stand for no node."""
    if _is_staged():
        return sum(bool(kernel["nodes"]) for kernel in report["kernels"])
    return report["launches"]


def note():
    """Looks for what was forced in the partitions that this test has open."""
    for report in clpace.reports() if _mode and not _evidence else []:
        if report["launches"] and report["id"] not in _earlier_partitions:
            program = clpace._core.program(report["id"])
            _evidence.extend(re.findall(_mode.evidence, program.text + "".join(program.kernels)))


def pytest_addoption(parser):
    parser.addoption("--variant", help=f"force a product's variant, or one of {', '.join(MODES)}")


def pytest_configure(config):
    global _mode
    config.addinivalue_line("markers", "product: tests a convolution or a matrix product")
    config.addinivalue_line("markers", "needs_fp32: its numbers do not fit half precision")
    if name := config.getoption("variant"):
        _mode = MODES.get(name) or variant(name)
        os.environ["CLPACE_FORCE_VARIANT"] = _mode.forced
        if _mode.storage:
            os.environ["CLPACE_STORAGE"] = _mode.storage
        config.option.markexpr = _mode.marker


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if _mode:
        _evidence.clear()
        _earlier_partitions.update(report["id"] for report in clpace.reports())
    yield
    if _mode and not _evidence:
        pytest.skip(f"these layers did not use {item.config.getoption('variant')}")


def pytest_sessionfinish(session):
    if not _mode or hasattr(session.config, "workerinput") or session.exitstatus != 0:
        return
    if "passed" not in session.config.pluginmanager.get_plugin("terminalreporter").stats:
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
