"""Keras' MultiHeadAttention, as the converter writes it."""

import numpy as np

from clpace_models.tflite_writer import Quantization, options
from forced_variant import launches
from tflite.harness import Net, check

TOKENS, HEADS, DEPTH = 7, 2, 8
WIDTH = HEADS * DEPTH


def test_projections_and_attention_take_a_launch_each():
    net = Net()
    x = net.input((2, TOKENS, WIDTH))

    def heads(order, factor=None):
        flat = net.op(
            "FULLY_CONNECTED", [x, net.values((WIDTH, WIDTH)) / 8, None], options("FullyConnected")
        )
        split = net.op("RESHAPE", [flat, [2, TOKENS, HEADS, DEPTH]])
        split = net.op("ADD", [split, net.values((HEADS, DEPTH))], options("Add"))
        if factor:
            split = net.op("MUL", [split, np.float32(factor)], options("Mul"))
        return net.op("TRANSPOSE", [split, order])

    def product(a, b):
        return net.op("BATCH_MATMUL", [a, b], options("BatchMatMul"))

    scores = product(heads([0, 2, 1, 3]), heads([0, 2, 3, 1], DEPTH**-0.5))
    scores = net.op("TRANSPOSE", [scores, [0, 1, 3, 2]])
    scores = net.op("ADD", [scores, net.input((2, 1, 1, TOKENS))], options("Add"))
    mixed = product(net.op("SOFTMAX", [scores], options("Softmax", beta=1)), heads([0, 2, 1, 3]))
    net.op("TRANSPOSE", [mixed, [0, 2, 1, 3]])
    (report,) = check(net).reports()
    assert launches(report) == 2
    assert any(" attention" in kernel["signature"] for kernel in report["kernels"])


def test_quantized_scores_are_rounded_as_the_model_says():
    net = Net()
    q, k, v = (net.input((2, DEPTH, DEPTH), np.int8, Quantization(0.01, 0)) for _ in range(3))
    scores = net.op(
        "BATCH_MATMUL", [q, k], options("BatchMatMul"), quantization=Quantization(1.0, 0)
    )
    shares = net.op(
        "SOFTMAX", [scores], options("Softmax", beta=1), quantization=Quantization(1 / 256, -128)
    )
    net.op("BATCH_MATMUL", [shares, v], options("BatchMatMul"), quantization=Quantization(0.02, 0))
    (report,) = check(net).reports()
    assert all(" attention" not in kernel["signature"] for kernel in report["kernels"])
