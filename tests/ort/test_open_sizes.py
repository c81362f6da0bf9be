"""One program at many sizes: it gives the CPU's answers, and is seldom compiled again."""

import numpy as np
import onnx
import pytest

import clpace
from ort.harness import (
    Net,
    assert_same,
    cpu_session,
    floats,
    integers,
    opencl_session,
    weights,
)

WIDTH = 8
# They meet the models' fixed sizes, and both sides of every alignment.
LENGTHS = [5, 2, 3, 4, 8, 7, 16, 13, 12, 32, 31, 33, 40, 6]
FLOAT, INT32 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32
LAST = np.iinfo(np.int64).max


def size_of(net, x, axis=0):
    return net.add("Gather", net.add("Shape", x), axis)


def listed(net, *sizes):
    parts = [net.add("Unsqueeze", it, [0]) if isinstance(it, str) else [it] for it in sizes]
    return net.add("Concat", *parts, axis=0)


def sizes_as_numbers(net, x):
    length = size_of(net, x)
    third = net.add("Div", net.add("Add", net.add("Mul", length, length), 5), 3)
    mean = net.add("Div", x, net.add("Cast", third, to=FLOAT))
    return mean, listed(net, third, 7, net.add("Mod", net.add("Neg", length), 1), length)


def positions(net, x):
    length = size_of(net, x)
    rows = net.add("Gather", floats(50, WIDTH), net.add("Range", 0, length, 1))
    odd = net.add("Range", length, net.add("Mul", length, 3), 2)
    counts = net.add("Cast", net.add("Unsqueeze", odd, [1]), to=FLOAT)
    return [net.add("Mul", net.add("Add", x, rows), counts)]


def slices_of_constants(net, x):
    end = listed(net, size_of(net, x))
    ids = net.add("Slice", integers(50, low=-20, high=19), [0], end)
    matrix = net.add("Slice", floats(3, 50), [0], end, [1])
    tall = net.add("Slice", floats(50, 3), net.add("Neg", end), [LAST])
    turned = net.add("Transpose", x)
    rows = net.add("Gather", floats(20, WIDTH), ids)
    return net.add("MatMul", matrix, net.add("Add", x, rows)), net.add("MatMul", turned, tall)


def repeated_constants(net, x):
    length = size_of(net, x)
    ones = net.add("Add", net.add("ConstantOfShape", listed(net, length, 3)), [1.0, 2.0, 3.0])
    sums = net.add("MatMul", net.add("Transpose", x), ones)
    kinds = net.add("Expand", [1], listed(net, length))
    return sums, net.add("Concat", ones, net.add("Gather", floats(2, 3), kinds), x, axis=1)


def slices_and_padding(net, x):
    length = size_of(net, x)
    backwards = net.add("Slice", x, [-1], [-LAST], [0], [-1])
    last = net.add("Gather", x, -1)
    padded = net.add("Pad", net.add("Add", backwards, last), listed(net, length, 1, 2, 0))
    return padded, net.add("Tile", net.add("Slice", padded, [1], [LAST], [0], [2]), [2, 1])


def lookups(net, x):
    largest = net.add("ArgMax", x, axis=1)
    return [net.add("GatherElements", x, largest, axis=1)]


def open_channels(net, x):
    scores = net.add("MatMul", x, net.add("Transpose", x))
    shares = net.add("Softmax", net.add("Trilu", scores, -1))
    flat = net.add("Reshape", net.add("Transpose", x), [-1])
    return shares, net.add("ArgMax", scores, axis=0), net.add("ReduceL1", flat)


def images(net, x):
    length = size_of(net, x)
    image = net.add(
        "Expand", net.add("Reshape", x, [1, WIDTH, -1, 1]), listed(net, 1, 1, 1, length)
    )
    y = net.add("Conv", image, weights(8, WIDTH, 3, 3), auto_pad="SAME_UPPER")
    y = net.add("Conv", y, weights(8, 1, 3, 3), group=8, pads=[2, 2, 2, 2], strides=[2, 1])
    y = net.add("MaxPool", y, kernel_shape=[2, 2], pads=[1, 1, 1, 1], strides=[1, 2])
    return net.add("ConvTranspose", y, weights(8, 4, 3, 3), strides=[2, 2]), net.add("ReduceMax", y)


def recurrence(net, x):
    steps = net.add("Unsqueeze", x, [1])
    lengths = net.add("Cast", listed(net, net.add("Sub", size_of(net, x), 1)), to=INT32)
    matrices = weights(2, 12, WIDTH), weights(2, 12, 4)
    operands = steps, *matrices, None, lengths
    return net.add("GRU", *operands, hidden_size=4, direction="bidirectional", outputs=2)


def stretched(build):
    net = Net()
    x = net.input(floats(2, WIDTH), ["length", WIDTH])
    model = net.model(*build(net, x))
    return opencl_session(model, optimize=False, sizes="open"), cpu_session(model)


@pytest.mark.parametrize(
    "build",
    [
        sizes_as_numbers,
        positions,
        slices_of_constants,
        repeated_constants,
        slices_and_padding,
        lookups,
        open_channels,
        images,
        recurrence,
    ],
)
def test_one_program_serves_many_lengths(build):
    session, cpu = stretched(build)
    for length in LENGTHS:
        assert_same(session, cpu, {"input0": floats(length, WIDTH)})
    assert clpace.reports()[-1]["open_programs"] == 1


def test_lengths_of_zero_and_one_get_programs_of_their_own():
    session, cpu = stretched(positions)
    for length in 5, 1, 6, 0, 7, 1, 0, 2:
        assert_same(session, cpu, {"input0": floats(length, WIDTH)})
    assert clpace.reports()[-1]["open_programs"] == 3


def test_a_length_that_decides_the_graph_is_compiled_again(capfd):
    net = Net()
    x = net.input(floats(2, WIDTH), ["length", WIDTH])
    net.add("Slice", x, [-6], [LAST])
    session = opencl_session(net.model(), sizes="open", log_level="debug")
    for length in 9, 20, 4, 3, 5, 11:
        assert_same(session, cpu_session(net.model()), {x: floats(length, WIDTH)})
    assert clpace.reports()[-1]["open_programs"] == 2
    assert "it needs -6 + input0.shape[0] >= 0" in capfd.readouterr().err


def test_positions_past_a_table_fail_that_run_only():
    session, cpu = stretched(positions)
    assert_same(session, cpu, {"input0": floats(50, WIDTH)})
    with pytest.raises(Exception, match="out of range"):
        session.run(None, {"input0": floats(51, WIDTH)})
    assert_same(session, cpu, {"input0": floats(49, WIDTH)})


def test_a_size_that_is_an_inputs_value_stays_open():
    net = Net()
    x = net.input(floats(40, WIDTH))
    end = net.input(np.array([2]))
    net.add("Neg", net.add("Slice", x, [1], end))
    session, cpu = opencl_session(net.model(), sizes="open"), cpu_session(net.model())
    for length in 9, 3, 20, 4, 39:
        assert_same(session, cpu, net.feeds | {end: np.array([length])})
    assert clpace.reports()[-1]["open_programs"] == 1


def compared_positions(net, scores, new, total):
    queries = net.add("Range", net.add("Sub", total, new), total, 1)
    is_later = net.add("Greater", net.add("Range", 0, total, 1), net.add("Unsqueeze", queries, [1]))
    return net.add("Add", scores, net.add("Where", is_later, -np.inf, 0.0))


def filled_triangle(net, scores, new, total):
    lowest = onnx.numpy_helper.from_array(np.float32([-1e30]))
    filled = net.add("ConstantOfShape", listed(net, new, total), value=lowest)
    first_hidden = net.add("Add", net.add("Sub", total, new), 1)
    return net.add("Add", scores, net.add("Trilu", filled, first_hidden))


def sliced_triangle(net, scores, new, total):
    table = np.tri(50, dtype=np.uint8)[None]
    starts = listed(net, net.add("Sub", total, new), 0)
    window = net.add("Slice", table, starts, listed(net, total, total), [1, 2])
    return net.add("Where", net.add("Cast", window, to=onnx.TensorProto.BOOL), scores, -1e4)


@pytest.mark.parametrize("mask", [compared_positions, filled_triangle, sliced_triangle])
def test_a_causal_mask_of_open_size_is_never_made(mask):
    net = Net()
    queries = net.input(floats(2, 2, WIDTH), [2, "new", WIDTH])
    keys = net.input(floats(2, 2, WIDTH), [2, "total", WIDTH])
    scores = net.add("MatMul", queries, net.add("Transpose", keys, perm=[0, 2, 1]))
    masked = mask(net, scores, size_of(net, queries, 1), size_of(net, keys, 1))
    net.add("MatMul", net.add("Softmax", masked), keys)
    session, cpu = opencl_session(net.model(), sizes="open"), cpu_session(net.model())
    for new, total in (3, 7), (2, 2), (8, 9), (5, 40), (1, 6), (1, 33), (1, 2):
        feeds = {queries: floats(2, new, WIDTH), keys: floats(2, total, WIDTH)}
        assert_same(session, cpu, feeds)
        (kernel,) = clpace.reports()[-1]["kernels"]
        assert f"causal float32[1,2,{new},{WIDTH}] float32[1,2,{total}," in kernel["signature"]
    assert clpace.reports()[-1]["open_programs"] == 2


def test_a_sum_that_fits_a_half_at_one_length_need_not_at_another():
    net = Net()
    x = net.input(np.zeros((2, 4), np.uint8), ["length", 4])
    counts = net.add("ReduceSum", net.add("Cast", x, to=FLOAT), [0])
    net.add("Concat", net.add("ReduceMax", counts), net.add("ReduceMin", counts), axis=0)
    session = opencl_session(net.model(), sizes="open", precision="fp16")
    for length in 2, 3, 101:
        feeds = {x: integers(length, 4, low=0, high=255, dtype=np.uint8)}
        assert_same(session, cpu_session(net.model()), feeds, 0)


def test_group_query_attention_with_a_growing_cache():
    net = Net()
    x = net.input(floats(1, 1, 128), [1, "new", 128])
    keys, values = (net.input(floats(1, 2, 2, 16), [1, 2, "past", 16]) for _ in range(2))
    last, total = net.input(np.int32([2])), net.input(np.array(3, np.int32))
    operands = x, None, None, keys, values, last, total, *floats(2, 50, 8)
    heads = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    net.add("GroupQueryAttention", *operands, **heads, outputs=3, domain="com.microsoft")
    session, cpu = opencl_session(net.model(), sizes="open"), cpu_session(net.model())
    for new, past in *((1, it) for it in LENGTHS), *((it, 0) for it in LENGTHS):
        cache = dict(zip((keys, values), floats(2, 1, 2, past, 16), strict=True))
        counts = {last: np.int32([past + new - 1]), total: np.array(past + new, np.int32)}
        assert_same(session, cpu, {x: floats(1, new, 128)} | cache | counts)
    assert clpace.reports()[-1]["open_programs"] == 2
