"""The pipelined products on awkward shapes. Without their GPU, a test driver emulates PTX."""

import os

import numpy as np
import pytest

import clpace
from core.child import Child
from forced_variant import HALF_TOLERANCE
from ort import harness as ort

# Each has several bands, planes and steps, and more rows to copy than items.
CHOICES = {
    "fp32": "pipelined tile_rows=7 tile_columns=8 row_items=4 column_items=8 split=4 ",
    "fp16": "tensor_pipeline tile_rows=48 tile_columns=64 row_warps=1 column_warps=2 split=4 ",
}


def convolve(net, shape, columns, **attributes):
    x = net.add("Transpose", net.input(ort.floats(*shape)), perm=[0, 3, 1, 2])
    weights = ort.weights(columns, shape[3] // attributes.get("group", 1), 3, 3)
    y = net.add("Conv", x, weights, ort.floats(columns), **attributes)
    return net.add("Transpose", y, perm=[0, 2, 3, 1])


def check_shapes(precision):
    """Returns the choices that ran. In fp32, channels that fill no chunk go through registers."""
    os.environ["CLPACE_FORCE_VARIANT"] = f"staged_edges,{CHOICES[precision]}"
    net = ort.Net()
    outputs = [
        convolve(net, (2, 9, 11, 80), 142, pads=[1, 0, 1, 2], strides=[1, 2], group=2),
        convolve(
            net, (3, 7, 5, 21 if precision == "fp32" else 24), 70, pads=[2] * 4, dilations=[2, 2]
        ),
    ]
    tolerance = HALF_TOLERANCE if precision == "fp16" else 1e-5
    report = net.check(*outputs, tolerance=tolerance, precision=precision)
    return [kernel["variant"] for kernel in report["kernels"] if kernel["nodes"]]


def check_overflow(folder):
    """Returns the choices of the first plan, and how many runs the guard had repeated."""
    os.environ["CLPACE_FORCE_VARIANT"] = "tensor_pipeline"
    pixels = ort.floats(37, 200)
    weights = ort.weights(200, 20)
    pixels[36, 199] = weights[199, 19] = 300  # only the last sum overflows
    net = ort.Net()
    halves = net.add("Abs", net.add("MatMul", net.input(pixels), np.eye(200, dtype=np.float32)))
    net.add("ReduceMax", net.add("MatMul", halves, weights), [1])
    session = ort.opencl_session(net.model(), precision="fp16", cache_dir=folder)
    before = [kernel["name"] for kernel in clpace.reports()[-1]["kernels"]]
    ort.assert_same(session, ort.cpu_session(net.model()), net.feeds, HALF_TOLERANCE)
    return before, clpace.reports()[-1]["repeated_runs"]


@pytest.fixture(scope="module")
def with_ptx(build_library):
    device = clpace.devices()[clpace._core.select_device({}).index]
    if device["platform"] == "NVIDIA CUDA" and device["compute_capability"] >= 8:
        environment = {}
    elif device["type"] == "cpu" and "cl_intel_required_subgroup_size" in device["extensions"]:
        if not device["library"].startswith("libOpenCL"):
            pytest.skip("the test driver needs a device that the system's ICD loader lists")
        environment = {"CLPACE_OPENCL_LIBRARY": build_library("failing_driver", "ptx_device")}
    else:
        pytest.skip("the emulation of PTX needs Intel's CPU driver")
    return lambda function, *arguments: Child(function, arguments, environment).result()


@pytest.mark.parametrize("precision", CHOICES)
def test_awkward_shapes(with_ptx, precision):
    ran = with_ptx(check_shapes, precision)
    assert len(ran) == 2
    assert all(choice.startswith(CHOICES[precision]) for choice in ran)


def test_the_guard_sees_a_sum_that_is_too_large(with_ptx, tmp_path):
    before, repeated_runs = with_ptx(check_overflow, tmp_path)
    assert "tensor_pipeline" in before
    assert repeated_runs > 0
