"""The Fourier transform and complex tensors."""

import numpy as np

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
    np.testing.assert_allclose(session(net.feeds)[0], expected, atol=1e-4, strict=True)


def test_other_arithmetic_on_complex_numbers_is_declined():
    net = Net()
    spectra = net.op("CAST", [net.input(4)], dtype=np.complex64)
    net.op("CAST", [spectra], dtype=np.float32)
    assert ["complex64" in reason for _, reason in Delegated(net.serialize()).left()] == [True] * 2
