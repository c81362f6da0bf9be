"""Random shapes and attributes."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from clpace_models.tflite_writer import Quantization
from tflite.harness import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID

# For tests in which each case compiles many kernels, or large ones.
few = settings(max_examples=max(settings().max_examples // 2, 2))

paddings = st.sampled_from([SAME, VALID])
activations = st.sampled_from([NONE, RELU, RELU_N1_TO_1, RELU6])
# On both sides of the vector width and of the usual tiles.
channels = st.sampled_from([5, 1, 2, 3, 4, 8, 12, 17, 32, 45])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def shapes(min_rank=0, max_rank=5):
    sizes = st.sampled_from([3, 1, 2, 4, 5, 8])
    ranks = st.sampled_from(range(max_rank, min_rank - 1, -1))
    return ranks.flatmap(lambda rank: st.lists(sizes, min_size=rank, max_size=rank))


def images(least=(1, 1), depths=channels):
    height, width = (st.integers(size, size + 12) for size in least)
    return st.tuples(st.integers(1, 3), height, width, depths)


def broadcast_shapes(count=2, max_rank=5):
    both = mutually_broadcastable_shapes(num_shapes=count, max_dims=max_rank, max_side=5)
    return both.map(lambda shapes: shapes.input_shapes)


def axis_of(shape):
    return st.integers(-len(shape), len(shape) - 1)


@st.composite
def quantized_types(draw):
    """An 8-bit type, with levels for it."""
    dtype = draw(st.sampled_from([np.int8, np.uint8]))
    zero_point = np.iinfo(dtype).min + draw(st.sampled_from([100, 0, 128, 201]))
    return dtype, Quantization(draw(st.sampled_from([0.047, 0.013])), zero_point)


def element_types(*plain):
    """float32, one of the `plain` types, or a quantized one; each with its quantization."""
    return st.sampled_from([(dtype, None) for dtype in (np.float32, *plain)]) | quantized_types()
