"""Right answers, from the best kernels that are left, under the limits of mobile GPUs' drivers."""

import re

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import Quantization, options
from core.subjects import TfliteSubject, driver_counts
from ort import harness as ort
from ort import test_integer_products as integer_products
from tflite import harness as tflite


def run_layers():
    """Returns the report, and how often the driver refused a call and built a program."""
    report = TfliteSubject("layers").check_on_opencl(cache_dir="")
    return report, driver_counts().refusals, driver_counts().source_programs


def parameters_of(kernel):
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", kernel["variant"])}


def test_a_mali_steps_down_to_the_next_best_kernel(on_test_driver, capfd):
    weaknesses = ["gpu", "mali", "kernel_groups_of_32", "spills_over_8_sums"]
    report, refusals, programs = on_test_driver(run_layers, weaknesses=weaknesses)
    assert (refusals, programs > 1) == (0, True)
    assert {kernel["chosen_by"] for kernel in report["kernels"]} == {"estimate"}
    tiling = parameters_of(report["kernels"][0])
    assert tiling["tile_rows"] * tiling["tile_columns"] <= 8
    assert 8 < tiling["row_items"] * tiling["column_items"] * tiling["split"] <= 32
    assert "clpace warning" not in capfd.readouterr().err


def run_chain():
    """The same, for two products with a tensor between them that could be an image."""
    net = ort.Net()
    x = net.add("MatMul", net.input(ort.floats(12, 16)), ort.weights(16, 8))
    net.add("MatMul", net.add("Relu", x), ort.weights(8, 5))
    report = net.check(optimize=False, cache_dir="")
    return report, driver_counts().refusals, driver_counts().source_programs


def has_images(report):
    return "storage_signature" in report


def test_an_adreno_6xx_gets_images_and_one_kernel_to_a_program(on_test_driver):
    report, refusals, programs = on_test_driver(run_chain, weaknesses=["gpu", "adreno_650"])
    assert (refusals, programs) == (0, 2)
    assert report["storage"] == ("image" if has_images(report) else "buffer")


def test_refused_images_give_way_to_buffers(on_test_driver, capfd):
    weaknesses = ["gpu", "adreno_650", "no_images", "secretive"]
    report, refusals, _ = on_test_driver(run_chain, weaknesses=weaknesses)
    if not has_images(report):
        pytest.skip("the real device has no images to refuse")
    assert (refusals, report["storage"]) == (1, "buffer")
    assert {kernel["chosen_by"] for kernel in report["kernels"]} == {"estimate"}
    assert capfd.readouterr().err.count("using buffers in place of images") == 1


def run_with_sources(net, model, tolerance):
    """Returns the report, how often the driver refused a call, and the kernels' text."""
    session, (report,) = ort.mixed_session(model)
    assert report["nodes_left"] == []
    ort.assert_same(session, ort.cpu_session(model), net.feeds, tolerance)
    return report, driver_counts().refusals, "".join(clpace._core.program(report["id"]).kernels)


def run_long_epilogue():
    """The padding and each slice bring the sizes and strides of eight axes."""
    net = ort.Net()
    x = net.add("Pad", net.input(ort.floats(*[2] * 8)), [1] * 8 + [0] * 8)
    whole = net.input(ort.floats(*[4] * 8))
    for starts in np.eye(7, 8, dtype=np.int64):
        x = net.add("Add", net.add("Mul", x, 0.9), net.add("Slice", whole, starts, starts + 3))
    return run_with_sources(net, net.model(), tolerance=1e-5)


@pytest.mark.parametrize("limit", [1024, 256])
def test_arguments_keep_within_the_limit(on_test_driver, limit):
    report, refusals, sources = on_test_driver(
        run_long_epilogue, weaknesses=[f"parameters_{limit}"]
    )
    assert refusals == 0
    assert {kernel["chosen_by"] for kernel in report["kernels"]} == {"estimate"}
    assert "#define words" in sources


def run_quotients():
    """Returns how many plain quotients are off, having checked those that get rounded."""
    net = tflite.Net()
    image = net.input((1, 12, 12, 8), np.int8, Quantization(0.05, 7))
    window = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
    net.op("AVERAGE_POOL_2D", [image], options("Pool2D", padding=tflite.SAME, **window))
    dividends, divisors = np.float32(np.mgrid[-60:60, 1:13])
    operands = [net.feed(dividends), net.feed(divisors)]
    net.op("FLOOR_DIV", operands)
    net.op("ROUND", [net.op("DIV", operands, options("Div"))])
    net.op("MEAN", [net.feed(np.float32(np.mgrid[0:50, 0:7].sum(0))), [1]], options("Reducer"))
    net.op("FLOOR", [net.results[-1]])
    net.op("DIV", operands[::-1], options("Div"))
    *rounded, plain = net.outputs()
    model = net.serialize([*rounded, plain])
    session = tflite.Delegated(model, cache_dir="")  # this driver changes the sources
    session.assert_whole()
    *ours, our_plain = session(net.feeds)
    *theirs, their_plain = tflite.Session(model, tflite.REFERENCE)(net.feeds)
    tflite.assert_all_close(ours, theirs, tolerance=0)
    return np.count_nonzero(our_plain != their_plain)


def test_inexact_division_moves_no_rounding(on_test_driver):
    assert on_test_driver(run_quotients, weaknesses=["inexact_division"]) > 1000


def run_integer_products():
    net = ort.Net()
    results = integer_products.single_products(net)[:3]
    return run_with_sources(net, net.model(*results), tolerance=0)


@pytest.mark.parametrize(
    ("function", "number"),
    [("no_dot_product", "0"), ("arm_dot", "2"), ("arm_dot_acc", "3"), ("qcom_dot8_acc", "4")],
)
def test_each_dot_product_is_exact(on_test_driver, function, number):
    _, refusals, sources = on_test_driver(
        run_integer_products, weaknesses=[function], CLPACE_FORCE_VARIANT="integer tile_rows=1"
    )
    assert refusals == 0
    assert re.findall(r"#define DOT_PRODUCT (\d)", sources) == [number] * 3
