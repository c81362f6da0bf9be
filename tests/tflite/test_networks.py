"""Random small networks, for the passes that merge, fuse and reorder layers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import options
from tflite import strategies as some
from tflite.harness import SAME, VALID, in_one_model


class Network:
    """Adds drawn layers. An image is a tensor with its size and depth; all are square."""

    def __init__(self, net, draw):
        self.net, self.draw = net, draw
        size, depth = draw(st.sampled_from([6, 5, 2])), draw(st.sampled_from([8, 3, 4]))
        self.images = [(net.input((draw(st.integers(1, 2)), size, size, depth)), size, depth)]

    def grow(self):
        layers = [self.conv, self.depthwise, self.conv, self.add, self.join, self.pad, self.pool]
        layer = self.draw(st.sampled_from([*layers, self.crop, self.gate]))
        # Mostly a chain, with branches from the last few layers.
        source = self.draw(st.sampled_from([self.images[-1], *self.images[-3:]]))
        self.images.append(layer(*source))
        if self.draw(st.integers(0, 5)) == 5:
            self.net.kept.append(self.images[-1][0])

    def window(self, size):
        """The number of taps, the result's size and the attributes."""
        taps, stride = self.draw(st.sampled_from([(1, 1), (3, 1), (1, 1), (3, 2), (1, 2), (2, 1)]))
        padding = self.draw(some.paddings) if size >= taps else SAME
        positions = size - taps + 1 if padding == VALID else size
        attributes = {"padding": padding, "strideH": stride, "strideW": stride}
        attributes["fusedActivationFunction"] = self.draw(some.activations)
        return taps, -(-positions // stride), attributes

    def conv(self, x, size, depth):
        taps, size, attributes = self.window(size)
        outputs = self.draw(st.sampled_from([8, 4, 6]))
        filters = self.net.values((outputs, taps, taps, depth)) / (taps * depth)
        operands = [x, filters, self.net.values(outputs) / 4]
        return self.net.op("CONV_2D", operands, options("Conv2D", **attributes)), size, outputs

    def depthwise(self, x, size, depth):
        taps, size, attributes = self.window(size)
        operands = [x, self.net.values((1, taps, taps, depth)) / 4, self.net.values(depth) / 4]
        attributes = options("DepthwiseConv2D", depthMultiplier=1, **attributes)
        return self.net.op("DEPTHWISE_CONV_2D", operands, attributes), size, depth

    def pool(self, x, size, depth):
        taps, size, attributes = self.window(size)
        name = self.draw(st.sampled_from(["MAX_POOL_2D", "AVERAGE_POOL_2D"]))
        attributes = options("Pool2D", filterHeight=taps, filterWidth=taps, **attributes)
        return self.net.op(name, [x], attributes), size, depth

    def add(self, x, size, depth):
        other = self.draw(st.sampled_from([y for y, *it in self.images if it == [size, depth]]))
        return self.net.op("ADD", [x, other], options("Add")), size, depth

    def join(self, x, size, depth):
        other, _, more = self.draw(st.sampled_from([it for it in self.images if it[1] == size]))
        joined = self.net.op("CONCATENATION", [other, x], options("Concatenation", axis=3))
        return joined, size, depth + more

    def pad(self, x, size, depth):
        edges, more = self.draw(some.pairs(0, 1)), self.draw(st.sampled_from([0, 4, 1]))
        fill = np.float32(self.draw(st.sampled_from([0, 0, 1])))
        padded = self.net.op("PADV2", [x, [(0, 0), edges, edges, (0, more)], fill])
        return padded, size + sum(edges), depth + more

    def crop(self, x, size, depth):
        rows, channels = size // 3, depth // 2
        cropped = self.net.op("SLICE", [x, [0, rows, 0, channels], [-1, -1, size - rows, -1]])
        return cropped, size - rows, depth - channels

    def gate(self, x, size, depth):
        mean = self.net.op("MEAN", [x, [1, 2]], options("Reducer", keepDims=True))
        return self.net.op("MUL", [x, self.net.op("LOGISTIC", [mean])], options("Mul")), size, depth


@in_one_model()
@some.few
@given(st.data())
def test_random_networks(net, data):
    network = Network(net, data.draw)
    for _ in range(8):
        network.grow()
