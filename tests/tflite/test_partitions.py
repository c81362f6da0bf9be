"""What the delegate takes, what it leaves, and the reasons that it gives."""

import gc

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import Quantization, options
from tflite.harness import (
    BUILTIN,
    SAME,
    TANH,
    XNNPACK,
    Delegated,
    Net,
    Session,
    assert_all_close,
    check,
)

IMAGE = (1, 48, 48, 32)
UNSUPPORTED = ("REVERSE_SEQUENCE", "the operator is not supported")
TOO_SMALL = "its partition is too small to repay the transfers"


def declared(net, y, shape=IMAGE):
    net.writer.tensors[y.index].shape = list(shape)
    return y


def weights(net, size=3):
    return net.values((32, size, size, 32)) / 32


def conv(net, x, filters=None):
    """Enough arithmetic to repay its transfers."""
    operands = [x, weights(net) if filters is None else filters, net.values(32)]
    attributes = options("Conv2D", padding=SAME, strideH=1, strideW=1)
    return declared(net, net.op("CONV_2D", operands, attributes))


def on_cpu(net, x):
    attributes = options("ReverseSequence", seqDim=1, batchDim=0)
    return declared(net, net.op("REVERSE_SEQUENCE", [x, [5]], attributes))


def compare(net, resolver=BUILTIN, **delegate_options):
    model = net.serialize()
    session = Delegated(model, resolver, **delegate_options)
    assert_all_close(session(net.feeds), Session(model)(net.feeds))
    return session


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
def test_an_unsupported_node_splits_the_model(resolver):
    net = Net()
    first = conv(net, net.input(IMAGE))
    declared(net, net.op("ADD", [conv(net, on_cpu(net, first)), first], options("Add")))
    session = compare(net, resolver)
    assert session.taken() == [["CONV_2D"], ["CONV_2D", "ADD"]]
    assert session.left() == [UNSUPPORTED]


def test_each_report_lists_its_own_models_nodes_left():
    split, whole = Net(), Net()
    conv(split, on_cpu(split, conv(split, split.input(IMAGE))))
    conv(whole, whole.input(IMAGE))
    sessions = [compare(whole), compare(split)]
    for reports in (clpace.reports(), clpace.library.call("reports")):
        left = [[node["op"] for node in report["nodes_left"]] for report in reports[-3:]]
        assert left == [[], ["REVERSE_SEQUENCE"], ["REVERSE_SEQUENCE"]]
    first, second = clpace.reports()[-2:]
    assert first["nodes_left"] is second["nodes_left"]
    assert sessions[1].left() == [UNSUPPORTED]


def test_a_small_partition_is_left():
    net = Net()
    net.op("RELU", [on_cpu(net, conv(net, net.input(IMAGE)))])
    session = compare(net)
    assert session.taken() == [["CONV_2D"]]
    assert session.left() == [UNSUPPORTED, ("RELU", TOO_SMALL)]


def test_the_partition_limit_keeps_the_largest():
    net = Net()
    x = on_cpu(net, conv(net, net.input(IMAGE)))
    net.op("RELU", [conv(net, x, weights(net, 5))])
    session = compare(net, max_delegated_partitions=1)
    assert session.taken() == [["CONV_2D", "RELU"]]
    assert session.left() == [("CONV_2D", "max_delegated_partitions is 1"), UNSUPPORTED]


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
@pytest.mark.parametrize("starts_on_cpu", [False, True])
def test_converted_weights_reach_every_partition(resolver, starts_on_cpu):
    net = Net()
    shared = net.op("DEQUANTIZE", [weights(net).astype(np.float16)], dtype=np.float32)
    declared(net, shared, (32, 3, 3, 32))
    x = net.input(IMAGE)
    first = conv(net, on_cpu(net, x) if starts_on_cpu else x, shared)
    conv(net, on_cpu(net, first), shared)
    session = compare(net, resolver)
    assert [sorted(ops) for ops in session.taken()] == [["CONV_2D", "DEQUANTIZE"], ["CONV_2D"]]


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
def test_converted_weights_reach_the_cpu_too(resolver):
    net = Net()
    shared = net.op("DEQUANTIZE", [weights(net).astype(np.float16)], dtype=np.float32)
    declared(net, shared, (32, 3, 3, 32))
    first = conv(net, conv(net, net.input(IMAGE), shared), shared)
    conv(net, on_cpu(net, first), shared)
    session = compare(net, resolver, max_delegated_partitions=1)
    assert session.taken() == [["CONV_2D", "CONV_2D"]]
    assert session.left()[0] == ("DEQUANTIZE", "it makes a constant for a node on the CPU")


def test_a_dynamic_tensor_does_not_keep_the_delegate_out():
    net = Net()
    y = conv(net, net.input(IMAGE))
    net.op("WHERE", [net.op("GREATER", [y, np.float32(6)], dtype=bool)], dtype=np.int64)
    assert compare(net).taken() == [["CONV_2D", "GREATER"]]


def test_a_partition_may_follow_a_dynamic_tensor():
    net = Net()
    x = declared(net, net.op("RESHAPE", [net.input(IMAGE), net.feed(np.int32(IMAGE))]))
    conv(net, x)
    session = compare(net)
    assert session.taken() == [["CONV_2D"]]
    assert session.left() == [("RESHAPE", "its shape is known only at run time")]
    feeds = [net.feeds[0], np.int32([2, 12, 96, 32])]
    assert_all_close(session(feeds), Session(net.serialize())(feeds))


def uint32_tensors(net):
    net.op("RESHAPE", [net.input(4, np.uint32), [2, 2]])


def fused_tanh(net):
    net.op("ADD", [net.input(4), net.input(4)], options("Add", fusedActivationFunction=TANH))


def run_time_axes(net):
    net.op("SUM", [net.input((2, 3)), net.feed(np.int32([1]))], options("Reducer"))


def reshape_that_rescales(net):
    x = net.input(4, np.int8, Quantization(0.1))
    net.op("RESHAPE", [x, [2, 2]], quantization=Quantization(0.2))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (uint32_tensors, "uint32 tensors are not supported"),
        (fused_tanh, "only the ReLU kinds are supported as fused activations"),
        (run_time_axes, "its list of axes is known only at run time"),
        (reshape_that_rescales, "its input and output differ in type or quantization"),
    ],
)
def test_a_declined_node_runs_on_the_cpu_with_a_reason(build, reason):
    net = Net()
    build(net)
    session = compare(net)
    assert session.taken() == []
    assert [why for _, why in session.left()] == [reason]


def test_a_custom_operator_is_not_the_builtin_of_its_name():
    net = Net()
    net.custom("TANH", [net.input(4)], b"")
    assert Delegated(net.serialize()).left() == [("TANH", "the operator is not supported")]


@pytest.mark.parametrize("supported", [True, False])
def test_reports_end_with_their_interpreter(supported):
    net = Net()
    x = net.input(IMAGE)
    net.op("RELU", [x]) if supported else on_cpu(net, x)
    session = Delegated(net.serialize())
    (report,) = session.reports()
    assert report["runtime"] == "tflite"
    del session
    gc.collect()
    assert report["id"] not in [live["id"] for live in clpace.reports()]


def test_a_constant_may_be_an_output():
    net = Net()
    net.op("DEQUANTIZE", [net.values(5, np.float16)], dtype=np.float32)
    net.op("RELU", [net.input(3)])
    check(net)
