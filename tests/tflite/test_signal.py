"""The Fourier transform and complex tensors."""

import numpy as np
import pytest

from clpace_models.tflite_writer import options
from tflite.harness import BUILTIN, Delegated, Net, Session, check


def test_spectra_through_moves_and_products():
    net = Net()
    spectra = net.op("RFFT2D", [net.input((2, 5, 7)), [4, 8]], dtype=np.complex64)
    moved = net.op("RESHAPE", [spectra, [8, 5]])
    factors = net.constant(net.values(10).view(np.complex64))
    product = net.op("MUL", [moved, factors], options("Mul"))
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        net.op(name, [product], dtype=np.float32)
    check(net, resolver=BUILTIN)


def test_complex_inputs_and_outputs():
    net = Net()
    given = net.feed(net.values((3, 1, 10)).view(np.complex64))
    spectra = net.op("RFFT2D", [net.input((3, 2, 7)), [1, 8]], dtype=np.complex64)
    net.op("MUL", [spectra, given], options("Mul"))
    session = Delegated(net.serialize())
    session.assert_whole()
    expected = Session(net.serialize())(net.feeds)[0]
    (actual,) = session(net.feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.needs_fp32
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_magnitudes_whose_squares_do_not_fit_a_float(precision):
    numbers = np.array([3e30 - 4e30j, -3e-30 + 4e-30j, 1e38 + 1j, 0, 2j, np.inf], np.complex64)
    net = Net()
    net.op("COMPLEX_ABS", [net.feed(numbers)], dtype=np.float32)
    session = Delegated(net.serialize(), precision=precision)
    session.assert_whole()
    np.testing.assert_allclose(session(net.feeds)[0], np.abs(numbers), rtol=1e-6)


def test_other_arithmetic_on_complex_numbers_is_declined():
    net = Net()
    spectra = net.op("CAST", [net.input(4)], dtype=np.complex64)
    net.op("CAST", [spectra], dtype=np.float32)
    assert ["complex64" in reason for _, reason in Delegated(net.serialize()).left()] == [True] * 2
