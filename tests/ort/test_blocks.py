"""Several layers in one launch. A CPU driver never picks that by itself, so these force it."""

import numpy as np
import pytest

import clpace
from forced_variant import HALF_TOLERANCE
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, weights


def conv(net, x, inputs, outputs, window=(1, 1), **attributes):
    filters = weights(outputs, inputs // attributes.get("group", 1), *window)
    return net.add("Conv", x, filters, floats(outputs, low=-0.5, high=0.5), **attributes)


def relu6(net, x):
    return net.add("Clip", x, 0.0, 6.0)


def silu(net, x):
    return net.add("Mul", x, net.add("Sigmoid", x))


def image(net, *shape):
    """Channels last in memory, as the tensors inside a network are."""
    return net.add("Transpose", net.input(floats(*shape)), perm=[0, 3, 1, 2])


def result(net, x):
    return net.add("Transpose", x, perm=[0, 2, 3, 1])


def inverted_residual(net, x, inputs, hidden, outputs, *, shortcut=False, **window):
    y = relu6(net, conv(net, x, inputs, hidden))
    y = relu6(net, conv(net, y, hidden, hidden, (3, 3), group=hidden, **{"pads": [1] * 4} | window))
    y = conv(net, y, hidden, outputs)
    return net.add("Add", x, y) if shortcut else y


def gated(net, x, channels, squeezed):
    gate = silu(net, conv(net, net.add("GlobalAveragePool", x), channels, squeezed))
    return net.add("Mul", net.add("Sigmoid", conv(net, gate, squeezed, channels)), x)


def classifier(net, x, channels, classes):
    pooled = net.add("Flatten", net.add("GlobalAveragePool", x))
    return net.add("Gemm", pooled, weights(classes, channels), floats(classes), transB=1)


def fire(net, x, inputs, squeezed):
    x = net.add("Relu", conv(net, x, inputs, squeezed))
    halves = [conv(net, x, squeezed, 16), conv(net, x, squeezed, 20, (3, 3), pads=[1] * 4)]
    return net.add("Concat", *(net.add("Relu", half) for half in halves), axis=1)


@pytest.fixture
def launches(monkeypatch):
    """Checks a model with blocks of so many slices, and returns the report of each launch."""

    def run(net, *outputs, slices, precision="fp32"):
        monkeypatch.setenv("CLPACE_FORCE_VARIANT", f"block,slices={slices}")
        tolerance = 1e-5 if precision == "fp32" else HALF_TOLERANCE
        report = net.check(
            *outputs, optimize=False, tolerance=tolerance, precision=precision, storage="buffer"
        )
        return report["kernels"]

    return run


def names(kernels):
    return [kernel["name"] for kernel in kernels]


@pytest.mark.parametrize(("slices", "precision"), [(1, "fp32"), (3, "fp32"), (2, "fp16")])
def test_inverted_residuals(launches, slices, precision):
    net = Net()
    x = inverted_residual(net, image(net, 2, 19, 23, 8), 8, 28, 12, strides=[2, 1])
    x = inverted_residual(net, x, 12, 44, 12, shortcut=True)
    x = inverted_residual(net, x, 12, 20, 12, shortcut=True, pads=[0, 3, 2, 1], dilations=[1, 2])
    x = inverted_residual(net, x, 12, 52, 20, strides=[3, 2], pads=[4, 0, 0, 5])
    result(net, inverted_residual(net, x, 20, 36, 20, shortcut=True))
    kernels = launches(net, slices=slices, precision=precision)
    assert names(kernels) == ["block"] * 5 + ["map"] * (slices > 1)
    assert all(f"block of {slices} slices" in kernel["signature"] for kernel in kernels[:5])
    shortcuts = ["with shortcut" in kernel["signature"] for kernel in kernels[:5]]
    assert shortcuts == [False, True, True, False, True]


def test_planes_are_added_up_for_other_readers(launches):
    net = Net()
    tapped = inverted_residual(net, image(net, 1, 5, 3, 8), 8, 24, 8, shortcut=True)
    outputs = result(net, inverted_residual(net, tapped, 8, 24, 4)), result(net, tapped)
    assert names(launches(net, *outputs, slices=2)) == ["block", "map"] * 2


def test_channels_first_and_not_in_quads(launches):
    net = Net()
    x = net.input(floats(2, 3, 6, 9))
    inverted_residual(net, x, 3, 20, 3, shortcut=True)
    assert names(launches(net, slices=1)) == ["block"]


@pytest.mark.parametrize("slices", [1, 3])
def test_squeeze_and_excite(launches, slices):
    net = Net()
    x = image(net, 2, 17, 22, 8)
    for hidden, squeezed, stride in [(28, 6, 2), (20, 3, 1), (44, 10, 1)]:
        y = silu(net, conv(net, x, 8, hidden))
        window = {"pads": [2, 1, 2, 1], "strides": [stride] * 2, "group": hidden}
        y = gated(net, silu(net, conv(net, y, hidden, hidden, (5, 3), **window)), hidden, squeezed)
        y = conv(net, y, hidden, 8)
        x = net.add("Add", y, x) if stride == 1 else y
    classifier(net, relu6(net, conv(net, x, 8, 36)), 36, 21)
    assert names(launches(net, slices=slices)) == ["block"] * 8


def test_gate_and_classifier_on_their_own(launches):
    net = Net()
    x = image(net, 3, 9, 5, 20)
    outputs = result(net, gated(net, x, 20, 8)), classifier(net, image(net, 3, 7, 11, 24), 24, 9)
    assert names(launches(net, *outputs, slices=2)) == ["block"] * 3


def test_fire_modules(launches):
    """A squeeze ends a block, and the next one applies its activation to the sum of the planes."""
    net = Net()
    x = net.add("Relu", conv(net, net.input(floats(2, 3, 33, 38)), 3, 24, (3, 2), strides=[2, 2]))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 0, 1], "ceil_mode": 1}
    x = fire(net, net.add("MaxPool", net.add("Sub", x, 1.0), **window), 24, 8)
    result(net, fire(net, fire(net, x, 36, 12), 36, 4))
    kernels = launches(net, slices=3)
    assert names(kernels) == ["block"] * 4
    assert all("from 3 planes" in kernel["signature"] for kernel in kernels[1:])


def test_the_guard_sees_what_a_block_stores(monkeypatch, tmp_path):
    """Only the block's output is a half. Its hidden pixels are larger still, and do no harm."""
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", "block,slices=1")
    net = Net()
    x = conv(net, net.add("Relu", conv(net, image(net, 1, 4, 5, 8), 8, 16)), 16, 8)
    result(net, conv(net, x, 8, 6, (2, 2)))
    options = {"precision": "fp16", "storage": "buffer", "cache_dir": tmp_path}
    session = opencl_session(net.model(), optimize=False, **options)
    for scale, repeated in [(1, 0), (3e5, 1)]:
        feeds = {name: feed * np.float32(scale) for name, feed in net.feeds.items()}
        assert_same(session, cpu_session(net.model()), feeds, HALF_TOLERANCE)
        report = clpace.reports()[-1]
        assert names(report["kernels"])[0] == "block"
        assert min(report["repeated_runs"], 1) == repeated


def test_a_trial_reads_planes_and_keeps_pixels(monkeypatch):
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", "block,slices=2")
    net = Net()
    x = inverted_residual(net, image(net, 1, 6, 5, 8), 8, 16, 8)
    result(net, gated(net, conv(net, x, 8, 16), 16, 4))
    session = opencl_session(net.model(), optimize=False, storage="buffer")
    session.run(None, net.feeds)
    report = clpace.reports()[-1]
    assert report["kernels"][1]["signature"].endswith("from 2 planes")
    (measurement,) = clpace._core.measure(report["id"], 1, [report["kernels"][1]["variant"]], 1)
    assert measurement.error == ""
