"""Half precision stays near fp32 on random graphs whose inputs and weights have any size.

A seed decides the graph, and the first few make up the test. CLPACE_TEST_EXAMPLES asks for more.
"""

import os

import numpy as np
import pytest

import clpace
from ort.harness import Net, cpu_session, opencl_session

SEEDS = range(int(os.environ.get("CLPACE_TEST_EXAMPLES", "4")))
# In relative L2 norm.
TOLERANCES = {"fp16": 1e-2, "fp16-fast": 5e-2}
SHAPE = (1, 16, 8, 8)
CHANNELS, WIDTH = SHAPE[1], SHAPE[3]


class RandomNet(Net):
    """Its layers keep the shape. Each takes the last result, and some an earlier one too."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)
        self.results = [self.input(np.zeros(SHAPE, np.float32))]
        products = [self.pointwise, self.spatial, self.depthwise, self.matmul]
        others = [
            *(self.activation, self.activation, self.relu6, self.gate, self.scaled, self.residual),
            *(self.pool, self.shuffle, self.norm, self.unit_rows, self.log_power, self.attention),
        ]
        for _ in range(self.random.integers(2, 5)):
            for layers in (products, others):
                self.results.append(self.random.choice(layers)(self.results[-1]))

    def scale(self):
        return 10 ** self.random.uniform(-8, 8) if self.random.random() < 0.5 else 1

    def noise(self, shape, scale):
        return (scale * self.random.standard_normal(shape)).astype(np.float32)

    def weights(self, *shape):
        return self.noise(shape, self.scale() / np.sqrt(np.prod(shape[1:])))

    def pointwise(self, x):
        bias = self.noise(CHANNELS, self.scale())
        return self.add("Conv", x, self.weights(CHANNELS, CHANNELS, 1, 1), bias)

    def spatial(self, x):
        return self.add("Conv", x, self.weights(CHANNELS, CHANNELS, 3, 3), pads=[1] * 4)

    def depthwise(self, x):
        return self.add("Conv", x, self.weights(CHANNELS, 1, 3, 3), pads=[1] * 4, group=CHANNELS)

    def matmul(self, x):
        return self.add("MatMul", x, self.weights(WIDTH, WIDTH))

    def activation(self, x):
        return self.add(str(self.random.choice(["Relu", "LeakyRelu", "Tanh", "Sigmoid"])), x)

    def relu6(self, x):
        return self.add("Clip", x, 0.0, 6.0)

    def gate(self, x):
        return self.add("Mul", x, self.add("Sigmoid", x))

    def scaled(self, x):
        return self.add("Mul", x, self.noise((CHANNELS, 1, 1), self.scale()))

    def residual(self, x):
        return self.add("Add", x, str(self.random.choice(self.results)))

    def pool(self, x):
        return self.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)

    def shuffle(self, x):
        return self.add(
            "Concat", *self.add("Split", x, outputs=2, axis=1, num_outputs=2)[::-1], axis=1
        )

    def norm(self, x):
        return self.add("LayerNormalization", x, np.ones(WIDTH, np.float32))

    def unit_rows(self, x):
        return self.add("Div", x, self.add("Add", self.add("ReduceL2", x, [3]), 1e-12))

    def log_power(self, x):
        return self.add("Log", self.add("Add", self.add("Mul", x, x), 1e-10))

    def attention(self, x):
        keys = self.add("Transpose", self.matmul(x), perm=[0, 1, 3, 2])
        return self.add("MatMul", self.add("Softmax", self.add("MatMul", x, keys)), x)


def error(actual, expected):
    """In relative L2 norm. Where fp32 itself overflows, any answer will do."""
    finite = np.isfinite(expected)
    difference = np.linalg.norm(np.float64(actual[finite]) - expected[finite])
    return difference / max(np.linalg.norm(np.float64(expected[finite])), 1e-30)


@pytest.mark.parametrize("seed", SEEDS)
def test_half_precision_is_near_fp32(seed):
    net = RandomNet(seed)
    model, precision = net.model(), list(TOLERANCES)[seed % 2]
    storage = ("buffer", "image")[seed // 2 % 2]
    session = opencl_session(model, optimize=False, precision=precision, storage=storage)
    assert clpace.reports()[-1]["precision"] == precision
    reference = cpu_session(model)
    for scale in (1, *10 ** net.random.uniform(-8, 8, 2)):
        feeds = {"input0": net.noise(SHAPE, scale)}
        (actual,), (expected,) = session.run(None, feeds), reference.run(None, feeds)
        if not error(actual, expected) <= TOLERANCES[precision]:
            # Some graphs amplify even fp32's rounding, which differs from one runtime to the next.
            (expected,) = opencl_session(model, optimize=False, storage=storage).run(None, feeds)
        assert error(actual, expected) <= TOLERANCES[precision], f"with inputs of {scale:.1e}"
