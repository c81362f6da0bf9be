import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import Quantization, options
from tflite import strategies as some
from tflite.harness import BUILTIN, IS_LITERT, Net, check, in_one_model

ON_ANY_FLOAT = [
    *("ABS", "CEIL", "COS", "EXP", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE", "ZEROS_LIKE"),
    *("ELU", "HARD_SWISH", "LOGISTIC", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "TANH"),
]
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def add_unary_functions(net, x):
    for name in ON_ANY_FLOAT:
        net.op(name, [x])
    net.op("GELU", [x], options("Gelu", approximate=False))
    net.op("GELU", [x], options("Gelu", approximate=True))
    net.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=1.7))
    net.op("FAKE_QUANT", [x], options("FakeQuant", min=-1.3, max=2.1, numBits=5))


@in_one_model(resolver=BUILTIN)
@some.few
@given(some.shapes())
def test_unary_functions(net, shape):
    add_unary_functions(net, net.input(shape))
    positive = net.feed(np.abs(net.values(shape)) + np.float32(0.01))
    for name in ("LOG", "SQRT", "RSQRT"):
        net.op(name, [positive])


@pytest.mark.needs_fp32  # exp(80)
@pytest.mark.parametrize("constant", [False, True])
def test_unary_functions_at_ties_and_far_out(constant):
    values = np.float32([0, 0.5, -0.5, 1.5, 2.5, -2.5, 3, -3, 6, 20, -20, 80, -200])
    net = Net()
    add_unary_functions(net, net.constant(values) if constant else net.feed(values))
    check(net, resolver=BUILTIN)


@in_one_model()
@given(
    st.sampled_from(["Add", "Sub", "Mul", "Div"]),
    some.broadcast_shapes(max_rank=5 if IS_LITERT else 4),  # tflite-runtime aborts at rank 5
    some.activations,
    st.data(),
)
def test_arithmetic_broadcasts_either_operand(net, kind, shapes, activation, data):
    constant = data.draw(st.sampled_from([None, 0, 1]))
    operands = [
        net.values(shape) if i == constant else net.input(shape) for i, shape in enumerate(shapes)
    ]
    net.op(kind.upper(), operands, options(kind, fusedActivationFunction=activation))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@in_one_model()
@some.few
@given(shapes=some.broadcast_shapes(max_rank=4))
def test_binary_functions(net, dtype, shapes):
    x = net.input(shapes[0], dtype)
    divisors = net.values(shapes[1], dtype)
    y = net.feed(np.where(divisors == 0, dtype(3), divisors))
    for kind in ("Add", "Sub", "Mul", "Div"):
        net.op(kind.upper(), [x, y], options(kind))
    for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        net.op(name, [x, y])
    net.op("ADD_N", [x, x, net.input(shapes[0], dtype)])


def test_power_and_angle():
    net = Net()
    x = net.input((3, 7))
    net.op("POW", [net.op("ABS", [x]), net.input(7)])
    net.op("POW", [x, np.float32(3)])
    net.op("ATAN2", [x, net.input((3, 7))])
    check(net)


@in_one_model()
@given(some.shapes(1, 4), st.data())
def test_prelu(net, shape, data):
    slopes = [size if data.draw(st.booleans()) else 1 for size in shape[1:]]
    net.op("PRELU", [net.input(shape), net.values(slopes)])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_comparisons(dtype):
    net = Net()
    x, y = (
        net.feed(net.random.integers(-2, 3, shape).astype(dtype)) for shape in [(4, 1, 7), (3, 7)]
    )
    for name in COMPARISONS:
        net.op(name, [x, y], dtype=bool)
    check(net)


@in_one_model()
@some.few
@given(some.broadcast_shapes(3, 4))
def test_logic_and_selection(net, shapes):
    p, q = (net.input(shape, bool) for shape in shapes[:2])
    net.op("LOGICAL_AND", [p, net.op("LOGICAL_NOT", [q])])
    net.op("LOGICAL_OR", [p, q])
    net.op("SELECT_V2", [p, net.input(shapes[1]), net.input(shapes[2])], like=1)


def test_select_picks_elements_or_rows():
    net = Net()
    x, y = net.input((4, 3, 4)), net.input((4, 3, 4))
    for shape in [(4, 3, 4), (4,)]:
        net.op("SELECT", [net.input(shape, bool), x, y], like=1)
    check(net)


@pytest.mark.parametrize("source", [np.float32, np.int64, np.uint8, bool])
def test_cast(source):
    net = Net()
    x = net.feed(np.array([0, 0.4, 1, 2.7, 99.5, 127, 3]).astype(source))
    for target in (np.float32, np.int32, np.int64, np.int8, np.uint8, bool):
        net.op("CAST", [x], dtype=target)
    check(net)


def test_cast_truncates_and_ignores_quantization():
    net = Net()
    net.op("CAST", [net.input((5, 3))], dtype=np.int32)
    net.op("CAST", [net.input((5, 3), np.uint8, Quantization(0.1, 7))], dtype=np.float32)
    check(net, resolver=BUILTIN)
