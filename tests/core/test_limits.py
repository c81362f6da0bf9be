"""The limits in docs/robustness.md: right up to each, declined with the reason past it."""

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options
from core.subjects import LONG, needs_long
from ort import harness as ort
from tflite import harness as tflite


def declared_tflite(shape, op="NEG", *constants, attributes=None, repeats=1):
    """The model is never run, so its input needs no values."""
    net = tflite.Net()
    x = net.feed(np.float32(0), shape=shape)
    for _ in range(repeats):
        x = net.op(op, [x, *constants], attributes)
    return {reason for _, reason in tflite.Delegated(net.serialize([x])).left()}


def declared_onnx(shape, op="Neg", *constants, repeats=1, **attributes):
    net = ort.Net()
    x = net.input(np.float32(0), shape)
    for _ in range(repeats):
        x = net.add(op, x, *constants, **attributes)
    with pytest.raises(clpace.Error, match="took no node") as refusal:
        ort.mixed_session(net.model())
    return str(refusal.value)


def test_eight_axes_run():
    shape, order = (2, 1, 2, 3, 1, 2, 2, 3), [7, 6, 5, 4, 3, 2, 1, 0]
    ort.check_node("Transpose", ort.floats(*shape), perm=order)
    net = tflite.Net()
    net.op("NEG", [net.input(shape)])
    tflite.check(net)


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ((1,) * 9, " 8"),
        ((2**15, 2**15 + 1), "above the limit of 1073741824 elements"),
        ((2**16, 2**16), "above the limit of 1073741824 elements"),  # 0 in 32 bits
    ],
)
def test_a_tensor_past_a_limit_is_declined(shape, reason):
    assert [reason in found for found in declared_tflite(shape)] == [True]
    assert reason in declared_onnx(shape)


@pytest.mark.parametrize("size", [(1, 2**15 + 1), (2**10 + 1, 2**10)])
def test_a_huge_window_is_declined(size):
    pool = options("Pool2D", strideH=1, strideW=1, filterHeight=size[0], filterWidth=size[1])
    assert declared_tflite((1, 4, 4, 4), "MAX_POOL_2D", attributes=pool) == {
        "the window is too large"
    }
    assert "too large" in declared_onnx(
        (1, 4, 4, 4), "MaxPool", kernel_shape=size, auto_pad="SAME_UPPER"
    )


def test_a_small_model_cannot_make_planning_fill_the_memory():
    size = 2**28
    (reason,) = declared_tflite(
        (1, 2, 1, 1), "RESIZE_BILINEAR", [size, 1], attributes=options("ResizeBilinear")
    )
    assert "above the limit of 67108864" in reason
    for op, constants, mode in [
        ("Resize", [None, None, [1, 1, size, 1]], "linear"),
        ("Pad", [[0, 0, size, 0, 0, 0, 0, 0]], "edge"),
    ]:
        assert "above the limit of 67108864" in declared_onnx(
            (1, 1, 2, 1), op, *constants, mode=mode
        )


@pytest.mark.parametrize(
    ("op", "constants", "attributes", "reason"),
    [
        ("EXPAND_DIMS", [2**32], None, "out of range"),  # 0 in 32 bits
        ("SLICE", [[-(2**63)], [-1]], None, "above the limit"),
        ("SPLIT_V", [[2**63 - 1, 2**63 - 1, 6], 0], options("SplitV"), "do not add up"),
    ],
)
def test_operands_that_would_wrap_around_are_declined(op, constants, attributes, reason):
    (found,) = declared_tflite((4,), op, *map(np.int64, constants), attributes=attributes)
    assert reason in found


@needs_long
def test_too_many_nodes_are_declined():
    reason = "the graph has 100001 nodes, above the limit of 100000"
    assert declared_tflite((4,), repeats=100_001) == {reason}
    assert reason in declared_onnx((4,), repeats=100_001)


def test_a_long_chain_of_constants_needs_little_stack():
    net = tflite.Net()
    constant = net.constant(net.values(4))
    for _ in range(20_001 if LONG else 301):
        constant = net.op("NEG", [constant])
    net.op("ADD", [net.input((4,)), constant], options("Add"))
    tflite.check(net)


@needs_long
def test_the_last_of_2_to_the_30_elements_is_reached():
    image = np.random.default_rng(0).integers(0, 256, (2**15, 2**15), np.uint8)
    net = ort.Net()
    net.add("Slice", net.input(image), [-1, -1], [-(2**20)] * 2, [0, 1], [-1, -1])
    (reversed_image,) = ort.opencl_session(net.model()).run(None, net.feeds)
    assert np.array_equal(reversed_image, image[::-1, ::-1])


def test_empty_tensors_in_tflite():
    net = tflite.Net()
    nothing, rows = net.input((0, 8)), net.input((2, 8))
    net.kept.append(doubled := net.op("ADD", [nothing, nothing], options("Add")))
    net.op("CONCATENATION", [doubled, rows, nothing], options("Concatenation"))
    net.op("SUM", [nothing, [0]], options("Reducer"))
    net.op("SLICE", [rows, [1, 0], [0, 8]])
    net.op("GATHER", [rows, net.feed(np.zeros(0, np.int32))], options("Gather"))
    tflite.check(net)


def test_a_batch_may_become_empty_and_fill_again():
    onnx_net, net = ort.Net(), tflite.Net()
    x = onnx_net.input(ort.floats(2, 8), ["batch", 8])
    onnx_net.add("Softmax", onnx_net.add("Neg", x))
    session, reference = ort.opencl_session(onnx_net.model()), ort.cpu_session(onnx_net.model())
    net.op("NEG", [net.feed(net.values((2, 8)), shape=(-1, 8))])
    delegated = tflite.Delegated(net.serialize())
    delegated.assert_whole()
    for batch in (0, 2, 0, 3):
        rows = ort.floats(batch, 8)
        ort.assert_same(session, reference, {x: rows})
        tflite.assert_all_close(delegated([rows]), [-rows])
