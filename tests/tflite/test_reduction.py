import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import options, schema
from tflite import strategies as some
from tflite.harness import BUILTIN, Net, check, in_one_model


@st.composite
def reductions(draw):
    """A shape, axes of it that may repeat or be none, and the attributes."""
    shape = draw(some.shapes(1))
    axes = draw(st.lists(some.axis_of(shape), min_size=1, max_size=3) | st.just([]))
    return shape, axes, options("Reducer", keepDims=draw(st.booleans()))


@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"])
@in_one_model()
@given(reduction=reductions())
def test_float_reductions(net, name, reduction):
    shape, axes, attributes = reduction
    values = net.values(shape)
    x = net.feed(1 + values / 64 if name == "REDUCE_PROD" else values)
    net.op(name, [x, axes], attributes)


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
def test_long_reductions(axes):
    net = Net()
    net.op("SUM", [net.input((301, 1030)), axes], options("Reducer"))
    check(net)


def test_integer_and_logical_reductions():
    net = Net()
    x = net.feed(net.values((3, 2, 4), np.int32) // 8)
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        net.op(name, [x, [0, -2]], options("Reducer"))
    flags = net.input((9, 2), bool)
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        net.op(name, [flags, [1]], options("Reducer", keepDims=True))
    check(net)


@in_one_model()
@given(
    some.shapes(1), some.element_types(np.uint8), st.sampled_from([np.int32, np.int64]), st.data()
)
def test_arg_max_and_min_take_the_first_of_equals(net, shape, element, index_type, data):
    dtype, quantization = element
    x = net.feed(net.random.integers(0, 4, shape).astype(dtype), quantization)
    axis = [data.draw(some.axis_of(shape))]
    code = getattr(schema.TensorType, np.dtype(index_type).name.upper())
    net.op("ARG_MAX", [x, axis], options("ArgMax", outputType=code), dtype=index_type)
    net.op("ARG_MIN", [x, axis], options("ArgMin", outputType=code), dtype=index_type)


@in_one_model(resolver=BUILTIN)
@given(
    some.shapes(1, 3),
    st.sampled_from([np.float32, np.int32]),
    st.booleans(),
    st.booleans(),
    st.data(),
)
def test_cumsum(net, shape, dtype, exclusive, reverse, data):
    operands = [net.input(shape, dtype), data.draw(some.axis_of(shape))]
    net.op("CUMSUM", operands, options("Cumsum", exclusive=exclusive, reverse=reverse))


@pytest.mark.needs_fp32  # logits of several hundred, once beta has scaled them
@in_one_model()
@given(some.shapes(0, 3), some.channels | st.just(1001), st.sampled_from([1.0, 0.3, 40.0]))
def test_softmax(net, leading, classes, beta):
    x = net.input((*leading, classes))
    net.op("SOFTMAX", [x], options("Softmax", beta=beta))
    net.op("LOG_SOFTMAX", [x])


@in_one_model()
@given(some.shapes(0, 3), some.channels, st.sampled_from([1, 1e-8, 0]))
def test_l2_normalization(net, leading, depth, magnitude):
    x = net.feed(net.values((*leading, depth)) * np.float32(magnitude))
    net.op("L2_NORMALIZATION", [x], options("L2Norm"))


@in_one_model(resolver=BUILTIN)  # the reference kernel's window stops one channel short
@given(some.images(), st.integers(0, 6))
def test_local_response_normalization(net, shape, radius):
    attributes = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.75)
    net.op("LOCAL_RESPONSE_NORMALIZATION", [net.input(shape)], attributes)


@pytest.mark.parametrize("axes", [[-1], [1, 2]], ids=["layer", "instance"])
def test_normalization_as_converters_write_it(axes):
    net = Net()
    x = net.input((2, 5, 7, 12))
    keep = options("Reducer", keepDims=True)
    mean = net.op("MEAN", [x, axes], keep)
    variance = net.op("MEAN", [net.op("SQUARED_DIFFERENCE", [x, mean]), axes], keep)
    scale = net.op("RSQRT", [net.op("ADD", [variance, np.float32(1e-5)], options("Add"))])
    net.op("MUL", [net.op("SUB", [x, mean], options("Sub")), scale], options("Mul"))
    check(net)
