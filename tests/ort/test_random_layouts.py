"""Random chains of layout changes, which the core's passes move, merge and cancel."""

import os
import random

import numpy as np
import pytest

from ort.harness import Net, floats, weights

# More make a longer hunt.
SEEDS = int(os.environ.get("CLPACE_TEST_SEEDS", 8))


def transpose(net, rng, x, shape):
    order = rng.sample(range(len(shape)), len(shape))
    return net.add("Transpose", x, perm=order), [shape[axis] for axis in order]


def reshape(net, rng, x, shape):
    axis = rng.randrange(len(shape))
    if len(shape) > 2 and axis > 0:
        target = [*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :]]
    else:
        factor = rng.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
        target = [*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :]]
    return (net.add("Reshape", x, target), target) if len(target) <= 5 else (x, shape)


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def stride(net, rng, x, shape):
    axis, step = rng.randrange(len(shape)), rng.choice([1, 2, -1, -2])
    start, end = rng.randrange(shape[axis]), 1000 * step
    size = len(range(shape[axis])[start:end:step])
    return net.add("Slice", x, [start], [end], [axis], [step]), resized(shape, axis, size)


def pad(net, rng, x, shape):
    amounts = [rng.choice([0, 0, 1, 2]) for _ in range(2 * len(shape))]
    padded = [size + amounts[i] + amounts[len(shape) + i] for i, size in enumerate(shape)]
    return net.add("Pad", x, amounts, rng.choice([0.0, 0.5])), padded


def concat(net, rng, x, shape):
    axis = rng.randrange(len(shape))
    parts = rng.choices([x, net.add("Neg", x), floats(*shape)], k=2)
    return net.add("Concat", x, *parts, axis=axis), resized(shape, axis, 3 * shape[axis])


def combine(net, rng, x, shape):
    other = floats(*[rng.choice([1, size]) for size in shape[rng.randrange(len(shape)) :]])
    operands = rng.sample([x, rng.choice([other, net.input(other)])], 2)
    return net.add(rng.choice(["Add", "Mul"]), *operands), shape


def reduce(net, rng, x, shape):
    axis = rng.randrange(len(shape))
    reduced = net.add(rng.choice(["ReduceMean", "ReduceMax"]), x, [axis])
    if rng.random() < 0.5:
        return net.add("Sub", net.add("Abs", x), reduced), shape
    return reduced, resized(shape, axis, 1)


def softmax(net, rng, x, shape):
    return net.add("Softmax", x, axis=rng.randrange(len(shape))), shape


def layer(net, rng, x, shape):
    width = rng.choice([3, 4])
    if len(shape) != 4:
        return net.add("MatMul", x, floats(shape[-1], width)), [*shape[:-1], width]
    if rng.random() < 0.3:
        return net.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), shape
    conv = net.add("Conv", x, weights(width, shape[1], 3, 3), pads=[1] * 4)
    return conv, resized(shape, 1, width)


STEPS = [
    transpose,
    transpose,
    reshape,
    reshape,
    stride,
    pad,
    concat,
    combine,
    reduce,
    softmax,
    layer,
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_chain(seed):
    rng = random.Random(seed)
    net = Net()
    shape = [rng.choice([1, 2, 3, 4, 6, 8]) for _ in range(rng.choice([2, 3, 4, 4, 4]))]
    x = net.add("Identity", net.input(floats(*shape), [f"size{i}" for i in range(len(shape))]))
    results = []
    while len(results) < 7 and np.prod(shape) < 20_000:
        x, shape = rng.choice(STEPS)(net, rng, x, shape)
        results.append(x)
    net.check(*dict.fromkeys([x, rng.choice(results)]), optimize=False)
