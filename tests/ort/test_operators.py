"""What the float conformance cases leave out: other types, old opsets and quantization."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from forced_variant import launches
from ort.harness import Net, check_node, cpu_session, floats, integers, opencl_session

SPECIAL = np.float32([-np.inf, -2.5, -0.0, 0, 0.5, 1.5, np.inf, np.nan])
LARGE = 2**40 + 1


def test_integer_arithmetic_is_exact():
    net = Net()
    x, y = net.input([LARGE, -7, 7, -LARGE, 0]), net.input([3, 2, -2, -5, 4])
    binary = [net.add(op, x, y) for op in ("Add", "Mul", "Div", "Mod", "Greater")]
    net.check(*binary, net.add("Abs", x))


def test_bytes_wrap():
    check_node("Add", np.uint8([200, 3]), np.uint8([100, 4]), fed=2)


def test_logic():
    net = Net()
    x, y = net.input(floats(3, 1)), net.input(floats(4))
    less, positive = net.add("LessOrEqual", x, y), net.add("Greater", y, 0.0)
    either = net.add("Xor", less, net.add("Not", positive))
    net.check(either, net.add("Where", net.add("Or", either, net.add("Equal", x, y)), x, y))


def test_special_values():
    net = Net()
    x = net.input(SPECIAL)
    infinite = net.add("IsInf", x, detect_negative=0)
    net.check(net.add("IsNaN", x), infinite, net.add("Cast", x, to=TensorProto.BOOL))


def test_erf_is_within_a_few_ulp_at_every_size():
    sizes = np.concatenate([np.linspace(0, 5, 4001), np.geomspace(1e-30, 1e30, 999)])
    net = Net()
    net.add("Erf", net.input(np.float32([*sizes, *-sizes, *SPECIAL])))
    (result,) = opencl_session(net.model()).run(None, net.feeds)
    expected = [math.erf(x) for x in net.feeds["input0"]]
    np.testing.assert_allclose(result, expected, rtol=3e-7, atol=0)


def test_cast_rounds_even_inside_a_partition():
    net = Net()
    x = net.input(floats(9) * 1000)
    narrow = [net.add("Cast", x, to=to) for to in (TensorProto.FLOAT16, TensorProto.INT32)]
    back = [net.add("Cast", value, to=TensorProto.FLOAT) for value in narrow]
    session = opencl_session(net.model(*back), optimize=False)
    half, whole = session.run(None, net.feeds)
    np.testing.assert_array_equal(half, net.feeds[x].astype(np.float16))
    np.testing.assert_array_equal(whole, np.trunc(net.feeds[x]))


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"])
def test_integer_reduction(op):
    check_node(op, integers(2, 3, low=1, dtype=np.int32), [-1], keepdims=0)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_max_breaks_ties(op, last):
    tied = integers(3, 4, 2, low=0, high=1, dtype=np.int32)
    check_node(op, tied.astype(np.float32), axis=1, select_last_index=last)
    check_node(op, tied + 2**30, axis=1, select_last_index=last, keepdims=0)


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
@pytest.mark.parametrize("x", [floats(2, 5), integers(2, 3)], ids=["float", "integer"])
def test_cumulative_sum(x, exclusive, reverse):
    check_node("CumSum", x, -1, exclusive=exclusive, reverse=reverse)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Clip", {"min": -0.5, "max": 1.0}),
        ("Slice", {"starts": [1, -3], "ends": [100, -1], "axes": [0, 2]}),
        ("Pad", {"pads": [0, 1, 2, 1, 0, -1], "value": 3.0}),
        ("Split", {"split": [1, 3], "axis": 2, "outputs": 2}),
        ("Squeeze", {"axes": [1]}),
        ("Squeeze", {}),
        ("Unsqueeze", {"axes": [4, 0]}),
        ("ReduceSum", {"axes": [0, 2], "keepdims": 0}),
        ("Dropout", {}),
    ],
)
def test_attributes_of_opset_7(op, attributes):
    check_node(op, floats(3, 1, 4), opset=7, **attributes)


@pytest.mark.needs_fp32
@pytest.mark.parametrize("opset", [7, 19])
def test_clip_without_a_bound_stops_infinities(opset):
    check_node("Clip", np.float32([-np.inf, -1, 0.5, np.inf]), opset=opset, tolerance=0)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("x", [floats(3, 4), integers(3, 4, dtype=np.int32)], ids=["float", "int"])
def test_pad(x, mode):
    check_node("Pad", x, [2, 1, 0, 3], mode=mode)


@pytest.mark.parametrize("end", [-100, 0, 2, np.iinfo(np.int64).min])
def test_slice_backwards(end):
    check_node("Slice", floats(7, 2), [-2], [end], [0], [-2])


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space(mode):
    check_node("DepthToSpace", floats(2, 12, 2, 3), blocksize=2, mode=mode)


def test_gathers_with_negative_indices():
    check_node("GatherElements", floats(3, 4, 5), integers(2, 6, 5, low=-4, high=3), axis=1, fed=2)
    check_node(
        "GatherND", floats(2, 4, 4, 3), integers(2, 5, 2, low=-4, high=3), batch_dims=1, fed=2
    )


def test_reverse_sequence():
    check_node("ReverseSequence", floats(5, 3, 2), np.int64([5, 1, 3]), fed=2)


@pytest.mark.parametrize(("upper", "offset"), [(0, -1), (1, 2)])
def test_triangle(upper, offset):
    check_node("Trilu", floats(2, 4, 5), offset, upper=upper)


@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot(axis):
    check_node("OneHot", [[0, 3, -1], [4, -5, -4]], 4, [0.5, 2.0], axis=axis)


def test_shape_arithmetic_costs_no_launch():
    net = Net()
    x = net.input(floats(2, 3, 4), ["a", "b", "c"])
    size = net.add("Size", x)
    ramp = net.add("Cast", net.add("Range", size, 0, -1), to=TensorProto.FLOAT)
    zeros = net.add("ConstantOfShape", net.add("Shape", x, start=-1))
    net.add("Add", x, net.add("Add", net.add("Reshape", ramp, net.add("Shape", x)), zeros))
    assert launches(net.check()) == 1


@pytest.mark.parametrize("op", ["Gelu", "QuickGelu", "BiasGelu", "FastGelu"])
def test_fused_activations_of_onnx_runtime(op):
    bias = [floats(5)] if op in ("BiasGelu", "FastGelu") else []
    check_node(op, floats(2, 5), *bias, domain="com.microsoft")


@pytest.mark.parametrize("stored", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((3,), {"axis": 1}), ((2, 3, 2), {"axis": 2, "block_size": 3})],
    ids=["per tensor", "per channel", "per block"],
)
def test_quantization_rounds_and_clamps(stored, shape, attributes):
    net = Net(21)
    scale = np.exp2(-integers(*shape, low=0, high=3)).astype(np.float32)
    zero = integers(*shape, low=0, high=100, dtype=stored)
    halves = integers(2, 3, 5, low=-200, high=200).astype(np.float32) / 2
    levels = net.add("QuantizeLinear", net.input(halves), scale, zero, **attributes)
    real = net.add("DequantizeLinear", levels, scale, zero, **attributes)
    net.check(levels, real, tolerance=0, optimize=False)


@pytest.mark.needs_fp32
def test_quantization_to_16_bits():
    net = Net(21)
    x = net.input(integers(3, 8, low=-80_000, high=80_000).astype(np.float32) / 2)
    results = []
    for zero in np.int16(-9), np.uint16(40_000):
        levels = net.add("QuantizeLinear", x, 1.0, zero)
        results += [levels, net.add("DequantizeLinear", levels, 0.5, zero)]
    net.check(*results, tolerance=0, optimize=False)


def quantized(*shape, scale=0.02):
    return [integers(*shape, low=0, high=255, dtype=np.uint8), scale, np.uint8(120)]


@pytest.mark.parametrize(
    ("op", "operands", "bias"),
    [
        (
            "QLinearConv",
            [*quantized(1, 3, 6, 6), *quantized(4, 3, 3, 3, scale=[0.001, 0.002, 0.003, 0.004])],
            [integers(4, low=-9000, high=9000, dtype=np.int32)],
        ),
        ("QLinearMatMul", [*quantized(2, 3, 7), *quantized(7, 5, scale=0.003)], []),
        ("QLinearAdd", [*quantized(2, 3), *quantized(3)], []),
        ("QLinearMul", [*quantized(2, 3), *quantized(3)], []),
        ("QLinearGlobalAveragePool", quantized(2, 3, 4, 5), []),
    ],
)
def test_quantized_operator_is_within_one_step(op, operands, bias):
    net = Net()
    domain = "" if op in ("QLinearConv", "QLinearMatMul") else "com.microsoft"
    net.add(op, net.input(operands[0]), *operands[1:], 0.03, np.uint8(100), *bias, domain=domain)
    (actual,) = opencl_session(net.model()).run(None, net.feeds)
    (expected,) = cpu_session(net.model()).run(None, net.feeds)
    np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=1)
    assert actual.dtype == expected.dtype
