"""Inputs that change shape, and arithmetic on shapes."""

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options, schema
from tflite.harness import BUILTIN, VALID, XNNPACK, Delegated, Net, Session, assert_all_close, check


def conv(net, x, depth=3, outputs=16):
    attributes = options("Conv2D", padding=VALID, strideH=2, strideW=1)
    operands = [x, net.values((outputs, 3, 3, depth)), net.values(outputs)]
    return net.op("CONV_2D", operands, attributes)


def shape_of(net, x):
    return net.op("SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), dtype=np.int32)


def assert_follows(net, shapes, resolver=BUILTIN):
    model = net.serialize()
    session = Delegated(model, resolver)
    for shape in shapes:
        feeds = [net.values(shape)]
        assert_all_close(session(feeds), Session(model)(feeds))
    return session


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
def test_batch_and_size_change_back_and_forth(resolver):
    net = Net()
    net.op("MEAN", [conv(net, net.input((1, 8, 8, 3))), [1]], options("Reducer"))
    shapes = [(1, 8, 8, 3), (3, 8, 8, 3), (1, 21, 5, 3), (1, 8, 8, 3)]
    assert_follows(net, shapes, resolver).assert_whole()


def test_open_sizes_are_not_judged_by_their_placeholders():
    net = Net()
    conv(net, conv(net, net.feed(net.values((1, 1, 1, 3)), shape=(-1, -1, -1, 3))), depth=16)
    assert_follows(net, [(1, 17, 9, 3), (2, 9, 30, 3)]).assert_whole()


@pytest.mark.parametrize(("window", "batch"), [(400, (1,)), (4096, (1,)), (400, ())])
def test_an_open_length_may_have_a_long_window(window, batch):
    net = Net()
    samples = net.feed(net.values((*batch, 1)), shape=(*batch, -1))
    wave = net.op("RESHAPE", [samples, [1, 1, -1, 1]])
    attributes = options("Conv2D", padding=VALID, strideH=1, strideW=160)
    net.op("CONV_2D", [wave, net.values((16, 1, window, 1)), net.values(16)], attributes)
    assert_follows(net, [(*batch, window), (*batch, 5000)]).assert_whole()


def test_allocating_before_open_sizes_are_set_is_harmless():
    net = Net()
    conv(net, net.feed(net.values((1, 1, 1, 3)), shape=(1, -1, -1, 3)))
    session = Delegated(net.serialize())
    session.interpreter.allocate_tensors()
    with pytest.raises(RuntimeError, match="cannot run the model with these input shapes"):
        session.interpreter.invoke()
    feeds = [net.values((1, 7, 9, 3))]
    assert_all_close(session(feeds), Session(net.serialize())(feeds))


def test_shape_arithmetic_splits_nothing():
    net = Net()
    x = net.input((2, 9, 8, 3))
    y = conv(net, x)
    sizes = shape_of(net, y)
    batch = net.op(
        "STRIDED_SLICE", [sizes, [0], [1], [1]], options("StridedSlice", shrinkAxisMask=1)
    )
    area = net.op("GATHER", [sizes, [1, 2]], options("Gather"))
    pixels = net.op("REDUCE_PROD", [area, [0]], options("Reducer"))
    target = net.op("PACK", [batch, pixels, -1], options("Pack", valuesCount=3))
    rows = net.op("RESHAPE", [y, target])
    positions = net.op("CAST", [net.op("RANGE", [0, pixels, 1])], dtype=np.float32)
    net.op("ADD", [rows, net.op("EXPAND_DIMS", [positions, 1])], options("Add"))

    doubled = net.op("MUL", [area, 2], options("Mul"))
    net.op("RESIZE_BILINEAR", [y, doubled], options("ResizeBilinear"))
    both = net.op("BROADCAST_ARGS", [area, [3, 1, 1]])
    net.op("FILL", [both, np.float32(2.5)], like=1)
    net.op("RANK", [x], dtype=np.int32)
    assert_follows(net, [(2, 9, 8, 3), (1, 14, 5, 3)]).assert_whole()


def test_range_of_floats():
    net = Net()
    net.op("ADD", [net.op("RANGE", list(np.float32([2, -1, -0.4]))), net.input(8)], options("Add"))
    check(net)


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
def test_a_shape_is_read_across_partitions(resolver):
    net = Net()
    inner = conv(net, net.input((1, 97, 50, 32)), 32, 32)
    sizes = shape_of(net, inner)
    attributes = options("ReverseSequence", seqDim=1, batchDim=0)
    middle = net.op("REVERSE_SEQUENCE", [net.op("RELU", [inner]), [5]], attributes)
    net.writer.tensors[middle.index].shape = [1, 48, 48, 32]
    conv(net, net.op("RESHAPE", [middle, sizes]), 32, 64)
    session = assert_follows(net, [(1, 97, 50, 32), (1, 81, 70, 32)], resolver)
    assert len(session.taken()) == 2


def test_an_impossible_shape_is_an_error_and_not_the_end():
    net = Net()
    conv(net, net.input((1, 8, 8, 3)))
    session = Delegated(net.serialize())
    with pytest.raises(RuntimeError, match="clpace: cannot run the model with these input shapes"):
        session([net.values((1, 8, 8, 2))])
    assert_all_close(session(net.feeds), Session(net.serialize())(net.feeds))


def test_one_program_serves_lengths_that_shape_arithmetic_reads():
    net = Net()
    x = net.input((2, 3, 8))
    first = options("StridedSlice", shrinkAxisMask=1)
    length = net.op("STRIDED_SLICE", [shape_of(net, x), [1], [2], [1]], first)
    positions = net.op("RANGE", [0, length, 1])
    rows = net.op("GATHER", [net.values((50, 8)), positions], options("Gather"))
    target = net.op("PACK", [-1, length, 4], options("Pack", valuesCount=3))
    net.op("RESHAPE", [net.op("ADD", [x, rows], options("Add")), target])
    # The length of 1 takes a second program, and then the first serves again.
    shapes = [(2, length, 8) for length in (3, 5, 8, 2, 50, 1, 4, 13)]
    session = assert_follows(net, shapes)
    session.assert_whole()
    assert clpace.reports()[-1]["open_programs"] == 2
