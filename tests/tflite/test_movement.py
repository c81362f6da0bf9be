"""Operators that only move elements, so even quantized results are exact."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import options
from tflite import harness
from tflite import strategies as some
from tflite.harness import Net

check = partial(harness.check, steps=0)
in_one_model = partial(harness.in_one_model, steps=0)
elements = some.element_types(np.int32)


def margins(limits):
    return st.tuples(*(some.pairs(0, limit) for limit in limits))


@in_one_model()
@given(some.shapes(1), elements, st.data())
def test_pad(net, shape, element, data):
    dtype, quantization = element
    amounts = data.draw(margins([2] * len(shape)))
    x = net.input(shape, *element)
    net.op("PAD", [x, amounts])
    net.op("PADV2", [x, amounts, net.constant(dtype(7), quantization)])


def test_pad_value_may_be_an_input():
    net = Net()
    net.op("PADV2", [net.input((2, 3, 5)), [[0, 1], [2, 0], [1, 1]], net.input(())])
    check(net)


@in_one_model()
@given(some.shapes(1, 4), elements, st.booleans(), st.data())
def test_mirror_pad(net, shape, element, symmetric, data):
    amounts = data.draw(margins([size - 1 + symmetric for size in shape]))
    net.op(
        "MIRROR_PAD",
        [net.input(shape, *element), amounts],
        options("MirrorPad", mode=int(symmetric)),
    )


@in_one_model()
@given(some.shapes(1), elements, st.lists(st.integers(1, 8), min_size=1, max_size=5), st.data())
def test_concatenation(net, shape, element, sizes, data):
    axis = data.draw(some.axis_of(shape))
    parts = []
    for size in sizes:
        shape[axis] = size
        parts.append(net.input(shape, *element))
    net.op("CONCATENATION", [*parts, parts[0]], options("Concatenation", axis=axis))


def test_concatenation_of_computed_constant_and_empty_parts():
    net = Net()
    x = net.input((2, 3, 4))
    nothing = net.op("SLICE", [x, [0, 0, 0], [2, 3, 0]])
    parts = [net.op("TANH", [x]), net.values((2, 3, 3)), nothing, net.op("RELU", [x])]
    joined = net.op("CONCATENATION", parts, options("Concatenation", axis=2))
    outer = net.op("CONCATENATION", [joined, joined], options("Concatenation", axis=1))
    check(net, [parts[0], nothing, joined, outer])


@in_one_model()
@given(some.shapes(1, 4), elements, st.data())
def test_pack_and_unpack(net, shape, element, data):
    axis = data.draw(some.axis_of(shape))
    x, y = net.input(shape, *element), net.input(shape, *element)
    net.op(
        "PACK", [x, y, x], options("Pack", valuesCount=3, axis=data.draw(some.axis_of([1, *shape])))
    )
    net.op("UNPACK", [x], options("Unpack", num=shape[axis], axis=axis), count=shape[axis])


@in_one_model()
@given(some.shapes(1, 4), elements, st.integers(1, 3), st.data())
def test_split(net, shape, element, count, data):
    axis = data.draw(some.axis_of(shape))
    shape[axis] *= 2 * count
    x = net.input(shape, *element)
    net.op("SPLIT", [axis, x], options("Split", numSplits=count), like=1, count=count)
    sizes = data.draw(st.permutations([1, -1]))
    net.op("SPLIT_V", [x, sizes, axis], options("SplitV", numSplits=2), count=2)


@in_one_model()
@given(some.shapes(1), some.element_types(np.int64, bool), st.data())
def test_transpose_and_reverse(net, shape, element, data):
    x = net.input(shape, *element)
    net.op("TRANSPOSE", [x, data.draw(st.permutations(range(len(shape))))])
    if element[1] is None:
        net.op("REVERSE_V2", [x, [data.draw(st.integers(0, len(shape) - 1))]])


@in_one_model()
@given(some.shapes(), elements, st.data())
def test_reshapes(net, shape, element, data):
    x = net.input(shape, *element)
    target = data.draw(st.permutations([-1, *shape[1:]]))
    net.op("RESHAPE", [x, target])
    net.op("RESHAPE", [x], options("Reshape", newShape=target))
    net.op("SQUEEZE", [x], options("Squeeze"))
    axis = data.draw(some.axis_of([1, *shape]))
    expanded = net.op("EXPAND_DIMS", [x, axis])
    net.op("SQUEEZE", [expanded], options("Squeeze", squeezeDims=[axis]))
    net.kept.append(expanded)


@in_one_model()
@given(some.shapes(1), some.element_types(np.int32, bool), st.data())
def test_tile_and_broadcast(net, shape, element, data):
    repeats = [data.draw(st.integers(1, 3)) for _ in shape]
    x = net.input(shape, *element)
    net.op("TILE", [x, repeats])
    target = [size if size > 1 else 3 for size in shape]
    net.op("BROADCAST_TO", [x, [2, *target]])


def test_tile_on_each_of_five_axes():
    net = Net()
    net.op("TILE", [net.input((2, 3, 2, 2, 3)), [2, 2, 3, 2, 2]])
    check(net)


@in_one_model()
@given(some.images(), elements, st.integers(1, 3))
def test_depth_and_space(net, shape, element, block):
    batch, height, width, depth = shape
    wide = net.input((batch, height * block, width * block, depth), *element)
    net.op("SPACE_TO_DEPTH", [wide], options("SpaceToDepth", blockSize=block))
    deep = net.input((batch, height, width, depth * block * block), *element)
    net.op("DEPTH_TO_SPACE", [deep], options("DepthToSpace", blockSize=block))


@in_one_model()
@given(st.lists(st.integers(1, 3), min_size=1, max_size=2), some.channels, elements, st.data())
def test_batch_and_space(net, block, depth, element, data):
    edges = data.draw(margins([2] * len(block)))
    sizes = [5 * size - sum(edge) for size, edge in zip(block, edges, strict=True)]
    net.op("SPACE_TO_BATCH_ND", [net.input((2, *sizes, depth), *element), block, edges])
    batches = net.input((2 * math.prod(block), *[5] * len(block), depth), *element)
    net.op("BATCH_TO_SPACE_ND", [batches, block, edges])


@in_one_model()
@given(some.shapes(1), elements, st.data())
def test_slice(net, shape, element, data):
    starts = [data.draw(st.integers(0, size - 1)) for size in shape]
    sizes = [
        data.draw(st.just(-1) | st.integers(1, size - start))
        for size, start in zip(shape, starts, strict=True)
    ]
    net.op("SLICE", [net.input(shape, *element), starts, sizes])


def strided_slice(net, x, items, offset=False):
    """Adds x[items], for NumPy's basic indices."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "newAxis", "shrinkAxis"], 0)
    bounds = []
    for position, item in enumerate(items):
        span = item if isinstance(item, slice) else slice(0, 0)
        if isinstance(item, int):
            span = slice(item, item + 1)
        flags = [
            span.start is None,
            span.stop is None,
            item is ...,
            item is None,
            isinstance(item, int),
        ]
        for name, flag in zip(list(masks), flags, strict=True):
            masks[name] |= flag << position
        bounds.append((span.start or 0, span.stop or 0, span.step or 1))
    attributes = options(
        "StridedSlice", offset=offset, **{f"{name}Mask": masks[name] for name in masks}
    )
    return net.op("STRIDED_SLICE", [x, *zip(*bounds, strict=True)], attributes)


@in_one_model()
@given(some.shapes(1), elements, st.data())
def test_strided_slice(net, shape, element, data):
    x = net.input(shape, *element)
    for _ in range(3):
        items = [data.draw(st.slices(size) | st.integers(-size, size - 1)) for size in shape]
        strided_slice(net, x, items)


def test_strided_slice_with_ellipses_new_axes_and_offsets():
    net = Net()
    x = net.input((4, 5, 6))
    for items in [
        np.s_[..., ::-2],
        np.s_[1, ..., None, 2:99],
        np.s_[None, -3:, ...],
        np.s_[:, None, 1],
        np.s_[1:3,],
        np.s_[3:1, -99:2],
    ]:
        strided_slice(net, x, items)
    strided_slice(net, x, np.s_[1:2, 2:3, -3:2], offset=True)
    check(net)


@in_one_model()
@given(some.shapes(1, 4), some.shapes(0, 2), elements, st.data())
def test_gather(net, shape, picks, element, data):
    axis = data.draw(st.integers(0, len(shape) - 1))
    shared = data.draw(st.integers(0, axis))
    indices = net.random.integers(0, shape[axis], (*shape[:shared], *picks))
    indices = np.asarray(indices, data.draw(st.sampled_from([np.int32, np.int64])))
    operands = [
        net.input(shape, *element),
        data.draw(st.sampled_from([net.feed, net.constant]))(indices),
    ]
    net.op("GATHER", operands, options("Gather", axis=axis, batchDims=shared))


@in_one_model()
@given(some.shapes(1, 4), some.shapes(0, 2), elements, st.data())
def test_gather_nd(net, shape, picks, element, data):
    depth = data.draw(st.integers(1, len(shape)))
    indices = net.random.integers(0, shape[:depth], (*picks, depth)).astype(np.int32)
    net.op("GATHER_ND", [net.input(shape, *element), net.feed(indices)])


def test_embedding_lookup():
    net = Net()
    net.op("EMBEDDING_LOOKUP", [net.feed(np.int32([4, 0, 8, 4])), net.values((9, 3, 2))], like=1)
    check(net)


@pytest.mark.parametrize("axis", [-1, 0, 1])
def test_one_hot(axis):
    net = Net()
    indices = net.feed(np.int32([[0, 4, -1], [5, 2, 1]]))
    operands = [indices, 5, np.float32(3), np.float32(-1)]
    net.op("ONE_HOT", operands, options("OneHot", axis=axis), like=2)
    check(net)


@in_one_model()
@given(st.data())
def test_chains_of_moves_around_arithmetic(net, data):
    """Passes turn moves into views and slide arithmetic across them."""
    x, shape = net.input((4, 6, 2, 8)), [4, 6, 2, 8]
    for _ in range(6):
        kind = data.draw(
            st.sampled_from(["transpose", "reshape", "reverse", "add", "join", "softmax"])
        )
        axis = data.draw(st.integers(0, 3))
        order = data.draw(st.permutations(range(4)))
        if kind == "transpose":
            x, shape = net.op("TRANSPOSE", [x, order]), [shape[i] for i in order]
        elif kind == "reshape":
            shape = [shape[i] for i in order]
            x = net.op("RESHAPE", [x, shape])
        elif kind == "reverse":
            x = net.op("REVERSE_V2", [x, [axis]])
        elif kind == "add":
            other = data.draw(st.sampled_from([net.input, net.values]))
            x = net.op("ADD", [x, other([shape[axis], *[1] * (3 - axis)])], options("Add"))
        elif kind == "join":
            x = net.op(
                "CONCATENATION", [x, net.op("NEG", [x])], options("Concatenation", axis=axis)
            )
            shape[axis] *= 2
        else:
            x = net.op("SOFTMAX", [x], options("Softmax", beta=1))
        if data.draw(st.integers(0, 3)) == 3:
            net.kept.append(x)
