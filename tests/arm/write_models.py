"""Writes the models that run_models.py runs under an emulator, and their inputs.

They are tiny, since the emulator runs the kernel compiler too. Between them, they make the delegate
read each structure that it shares with the runtime.
"""

import sys
from pathlib import Path

import numpy as np

from clpace_models.tflite_writer import Quantization, options
from tflite.harness import RELU6, VALID, Net


def convolution():
    net = Net()
    steps = options(
        "Conv2D",
        padding=VALID,
        strideH=1,
        strideW=2,
        dilationHFactor=3,
        dilationWFactor=1,
        fusedActivationFunction=RELU6,
    )
    operands = [net.input((1, 9, 8, 4)), net.values((4, 2, 3, 4)) / 8, net.values(4)]
    net.op("CONV_2D", operands, steps)
    return net


def quantized_with_an_open_size():
    net = Net()
    x = net.feed(net.values((3, 8), np.int8), Quantization(0.5, 3), shape=(-1, 8))
    net.op("ADD", [x, net.constant(net.values(8, np.int8), Quantization(0.25, -7))], options("Add"))
    return net


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for build in (convolution, quantized_with_an_open_size):
        net = build()
        (folder / f"{build.__name__}.tflite").write_bytes(net.serialize())
        np.save(folder / f"{build.__name__}.npy", *net.feeds)
