"""Each variant, forced in turn, on awkward shapes."""

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options
from forced_variant import HALF_TOLERANCE
from ort import harness as ort
from ort.test_integer_products import per_channel, requantized
from tflite.harness import RELU6, SAME, VALID, Net, check

INT32 = 2  # in the schema's TensorType

# Input shape, output channels, window, stride, dilation, padding.
CONVOLUTIONS = [
    ((2, 9, 11, 16), 45, 3, 1, 1, SAME),
    ((1, 13, 6, 40), 24, 3, 1, 1, VALID),
    ((1, 15, 14, 3), 32, 5, 2, 1, SAME),
    ((3, 7, 7, 21), 20, 3, 1, 2, SAME),
    ((1, 7, 5, 72), 100, 1, 1, 1, VALID),
]


def convolve(net, x, channels, outputs, window=1, stride=1, dilation=1, padding=SAME):
    weights = net.values((outputs, window, window, channels)) / np.float32(
        2 * window * channels**0.5
    )
    attributes = options(
        "Conv2D",
        padding=padding,
        strideH=stride,
        strideW=stride,
        dilationHFactor=dilation,
        dilationWFactor=dilation,
        fusedActivationFunction=RELU6,
    )
    return net.op(
        "CONV_2D", [x, net.constant(weights), net.constant(net.values(outputs))], attributes
    )


def variants_used(session):
    return [kernel["name"] for kernel in session.reports()[0]["kernels"]]


def require_offered(session, variant):
    """Devices differ in what they offer, but one that offers a variant must have run it."""
    (report,) = session.reports()
    for launch in range(report["launches"]):
        offered = clpace.library.call("launch.choices", partition=report["id"], launch=launch)
        if any(choice["choice"].startswith(variant) for choice in offered):
            assert variants_used(session)[launch] == variant
    if variant not in variants_used(session):
        pytest.skip(f"{report['device']} does not offer {variant}")


FORCED = [
    ("direct tile_rows=4 tile_columns=8 row_items=4 column_items=4 split=4,direct", "fp32"),
    ("image", "fp32"),
    ("image", "fp16"),
    ("tiled", "fp32"),
    ("pipelined", "fp32"),
    ("winograd", "fp32"),
    ("half_products", "fp16"),
    ("tensor_core", "fp16"),
    ("tensor_pipeline", "fp16"),
]


def check_forced(monkeypatch, net, forced, precision):
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", forced)
    tolerance = HALF_TOLERANCE if precision == "fp16" else 1e-5
    return check(net, precision=precision, tolerance=tolerance)


@pytest.mark.parametrize(("forced", "precision"), FORCED)
def test_convolutions(monkeypatch, forced, precision):
    net = Net()
    for shape, *attributes in CONVOLUTIONS:
        result = convolve(net, net.input(shape), shape[3], *attributes)
    convolve(net, result, 100, 8, 3)  # reads what the device wrote, in its own precision
    require_offered(check_forced(monkeypatch, net, forced, precision), forced.split()[0])


@pytest.mark.parametrize(
    ("forced", "precision"),
    [("direct", "fp32"), ("tiled", "fp32"), ("tensor_core", "fp16"), ("tensor_pipeline", "fp16")],
)
def test_fused_launches(monkeypatch, forced, precision):
    net = Net()
    attributes = options(
        "DepthwiseConv2D",
        padding=SAME,
        strideH=2,
        strideW=1,
        dilationHFactor=1,
        dilationWFactor=1,
        depthMultiplier=1,
        fusedActivationFunction=RELU6,
    )
    operands = [net.input((2, 9, 7, 24)), net.values((1, 3, 3, 24)), net.values(24)]
    squeezed = convolve(net, net.op("DEPTHWISE_CONV_2D", operands, attributes), 24, 16)
    siblings = [convolve(net, squeezed, 16, 32), convolve(net, squeezed, 16, 20, 3)]
    joined = net.op("CONCATENATION", siblings, options("Concatenation", axis=3))
    negative = net.op("SUB", [joined, np.float32(7)], options("Sub"))  # so that padding would win
    window = options("Pool2D", padding=SAME, strideH=2, strideW=2, filterHeight=3, filterWidth=2)
    convolve(net, net.op("MAX_POOL_2D", [negative], window), 52, 12)
    gated = net.op("MUL", [net.input((2, 5, 3, 20)), net.input((2, 1, 1, 20))], options("Mul"))
    convolve(net, gated, 20, 8)
    session = check_forced(monkeypatch, net, f"feeders,{forced}", precision)
    assert session.reports()[0]["launches"] == 4
    require_offered(session, forced)


def test_blocks(monkeypatch):
    """tests/ort/test_blocks.py has the other kinds."""
    net = Net()
    x = net.input((2, 7, 9, 8))
    for stride in (1, 2):
        attributes = options(
            "DepthwiseConv2D", padding=SAME, strideH=stride, strideW=stride, depthMultiplier=1
        )
        operands = [convolve(net, x, 8, 20), net.values((1, 3, 3, 20)), net.values(20)]
        x = convolve(net, net.op("DEPTHWISE_CONV_2D", operands, attributes), 20, 8)
    monkeypatch.setenv("CLPACE_STORAGE", "buffer")
    session = check_forced(monkeypatch, net, "block,slices=2", "fp32")
    assert variants_used(session) == ["block", "block", "map"]


def assert_all_launches_use(session, choice):
    assert {kernel["variant"] for kernel in session.reports()[0]["kernels"]} == {choice}


# A CPU driver never picks the choices below by itself, while a GPU mostly does.


@pytest.mark.parametrize("choice", ["reduce group=32 lanes=8", "reduce group=32 lanes=32"])
def test_items_share_a_reduction(monkeypatch, choice):
    net = Net()
    x = net.input((3, 37, 35))
    for axis in (1, 2):
        net.op("MEAN", [x, [axis]], options("Reducer"))
        net.op("ARG_MAX", [x, axis], options("ArgMax", outputType=INT32), dtype=np.int32)
    net.op("REDUCE_MAX", [net.input((1, 7, 7, 24)), [1, 2]], options("Reducer"))
    session = check_forced(monkeypatch, net, choice, "fp32")
    assert_all_launches_use(session, choice)


def test_items_share_a_normalization(monkeypatch):
    net = Net()
    for channels in (5, 1001):
        x = net.input((3, channels))
        net.op("SOFTMAX", [x], options("Softmax", beta=1))
        net.op("L2_NORMALIZATION", [x], options("L2Norm"))
    choice = "normalize group=32"
    assert_all_launches_use(check_forced(monkeypatch, net, choice, "fp32"), choice)


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_depthwise_columns(monkeypatch, columns):
    net = Net()
    for shape, stride in [((2, 5, 7, 6), 1), ((1, 6, 11, 16), 2)]:
        attributes = options(
            "DepthwiseConv2D", padding=SAME, strideH=stride, strideW=stride, depthMultiplier=1
        )
        operands = [net.input(shape), net.values((1, 3, 3, shape[3])), net.values(shape[3])]
        net.op("DEPTHWISE_CONV_2D", operands, attributes)
    choice = f"depthwise group=32 columns={columns}"
    assert_all_launches_use(check_forced(monkeypatch, net, choice, "fp32"), choice)


@pytest.mark.parametrize(
    ("choice", "precision"),
    [("patch quads=4 columns=2", "fp32"), ("patch quads=2 columns=4", "fp16")],
)
def test_depthwise_patches(monkeypatch, choice, precision):
    net = Net()
    for shape, window, stride, padding in [
        ((2, 9, 19, 22), (7, 7), 1, SAME),
        ((1, 3, 2, 5), (7, 7), 1, SAME),
        ((1, 23, 18, 16), (3, 5), 2, VALID),
    ]:
        attributes = options(
            "DepthwiseConv2D", padding=padding, strideH=stride, strideW=stride, depthMultiplier=1
        )
        operands = [net.input(shape), net.values((1, *window, shape[3])), net.values(shape[3])]
        net.op("DEPTHWISE_CONV_2D", operands, attributes)
    require_offered(check_forced(monkeypatch, net, choice, precision), "patch")


def test_trials_agree_on_images_and_bytes():
    """A trial compares each choice with the portable kernel, on made-up tensors and weights."""
    net = ort.Net()
    x = net.add("Conv", net.input(ort.floats(1, 8, 9, 9)), ort.weights(16, 8, 3, 3))
    x = net.add("Conv", net.add("Conv", x, ort.weights(16, 16, 3, 3)), ort.weights(8, 16, 3, 3))
    for shape in [(12, 8, 1, 1), (7, 12, 3, 3)]:
        x = net.add("Conv", requantized(net, x, np.uint8(100)), per_channel(net, *shape))
    session, (report,) = ort.mixed_session(net.model(), storage="image")
    session.run(None, net.feeds)
    program = clpace._core.program(report["id"])
    assert ("of image" in program.text) == ("storage_signature" in report)

    tried = set()
    for launch in (2, 4):
        best = {o.variant: o.choice for o in reversed(clpace._core.offers(report["id"], launch))}
        choices = [best[variant] for variant in ("direct", "integer") if variant in best]
        for measurement in clpace._core.measure(report["id"], launch, choices, 1):
            assert measurement.error == ""
            tried.add(measurement.choice.split()[0])
    assert tried == {"direct", "integer"}
