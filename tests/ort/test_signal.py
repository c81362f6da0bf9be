"""Fourier transforms against NumPy's, since ONNX Runtime's lose digits as they grow."""

import numpy as np
import pytest

import clpace
import forced_variant
from ort.harness import Net, floats, opencl_session


def as_numbers(x):
    return x[..., 0].astype(complex) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def assert_transforms(net, expected):
    tolerance, options = forced_variant.adjusted(1e-5, {})
    session = opencl_session(net.model(), **options)
    (actual,) = session.run(None, net.feeds)
    assert actual.shape == (*expected.shape, 2 if np.iscomplexobj(expected) else 1)
    assert np.abs(as_numbers(actual) - expected).max() <= tolerance * np.abs(expected).max()
    forced_variant.note()


@pytest.mark.parametrize(
    ("shape", "length", "axis", "attributes", "reference"),
    [
        ((2, 9, 3, 2), 12, 1, {"inverse": 1}, np.fft.ifft),
        ((2, 9, 3, 1), 7, -3, {"onesided": 1}, np.fft.rfft),
        ((2, 1000, 2), 1024, -2, {}, np.fft.fft),
        ((2, 521, 2), None, -2, {"inverse": 1}, np.fft.ifft),
    ],
    ids=["padded", "cut", "factored", "prime"],
)
def test_dft(shape, length, axis, attributes, reference):
    net, x = Net(20), floats(*shape)
    net.add("DFT", net.input(x), length, axis, **attributes)
    numbers = as_numbers(x) if shape[-1] == 2 else x[..., 0]
    assert_transforms(net, reference(numbers, length, axis % x.ndim))


@pytest.mark.parametrize(("length", "step"), [(400, 160), (2048, 500)])
def test_stft(length, step):
    net, x, window = Net(), floats(2, 4000, 1), np.hanning(length).astype(np.float32)
    net.add("STFT", net.input(x), step, window)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::step]
    assert_transforms(net, np.fft.rfft(frames.astype(float) * window))


def test_tables_of_a_size_that_is_an_input():
    net = Net(17)
    size = net.input(np.int64(50))
    windows = [
        net.add(name, size, periodic=periodic)
        for name in ("HannWindow", "HammingWindow", "BlackmanWindow")
        for periodic in (0, 1)
    ]
    net.check(*windows, net.add("MelWeightMatrix", 12, size, 16000, 125.0, 7500.0))


def test_a_transform_that_is_too_long_is_declined():
    net = Net()
    net.add("DFT", net.input(floats(1, 4, 1)), 2**30)
    with pytest.raises(clpace.Error, match="length 1073741824 of the transform"):
        clpace.create_session(net.model())
