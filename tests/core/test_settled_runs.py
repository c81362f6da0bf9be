"""Once a plan has settled, clpace's part of a run neither allocates, sleeps nor writes."""

import ctypes
import itertools
import os
from contextlib import contextmanager

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options
from core.child import Child
from core.subjects import OnnxSubject, TfliteSubject
from ort import harness as ort
from ort import test_guard
from tflite import harness as tflite
from tflite.test_state import rnn

SETTLED_RUNS = 100
KINDS = ("allocations", "sleeps", "writes")


def tflite_fixed(**settings):
    subject = TfliteSubject()
    session = subject.open(**settings)
    subject.check(session)
    return session.interpreter.invoke


def tflite_after_a_dynamic_tensor(**settings):
    """The runtime prepares the partition again after each `allocate_tensors`."""
    net, shape = tflite.Net(), (1, 48, 48, 32)
    image = net.op("RESHAPE", [net.input(shape), net.feed(np.int32(shape))])
    net.writer.tensors[image.index].shape = list(shape)
    operands = [image, net.values((32, 1, 1, 32)), net.values(32)]
    net.op("CONV_2D", operands, options("Conv2D", strideH=1, strideW=1))
    session = tflite.Delegated(net.serialize(), **settings)
    session(net.feeds)
    return lambda: session(net.feeds)


def tflite_with_state(**settings):
    net, _ = rnn()
    session = tflite.Delegated(net.serialize(), **settings)
    session(net.feeds)
    return session.interpreter.invoke


def onnx_fixed(**settings):
    subject = OnnxSubject()
    session = subject.open(**settings)
    return lambda: subject.check(session)


def onnx_with_a_guard(**settings):
    session = ort.opencl_session(test_guard.two_layers(), precision="fp16", **settings)
    return lambda: session.run(None, {"input0": test_guard.PIXELS})


def onnx_between_plans(**settings):
    """Two input shapes and two values of a planned input take turns."""
    net = ort.Net()
    x, target = net.input(ort.floats(2, 6), [2, "length"]), net.input(np.int64([-1, 2]))
    net.add("Softmax", net.add("Reshape", x, target))
    session = ort.opencl_session(net.model(), **settings)
    cases = [
        {x: ort.floats(2, length), target: np.int64([-1, width])}
        for length, width in itertools.product((6, 12), (2, 3))
    ]
    # The first case has a plan of its own, and meets an open one only when it comes round again.
    for feeds in cases:
        session.run(None, feeds)
    return lambda: [session.run(None, feeds) for feeds in cases]


@contextmanager
def counted():
    shim, counts = ctypes.CDLL(os.environ["LD_PRELOAD"]), (ctypes.c_int64 * len(KINDS))()
    found = {}
    shim.watch(counts)
    try:
        yield found
    finally:
        shim.watch(None)
        found.update(zip(KINDS, counts, strict=True))


def is_settled():
    (report,) = clpace.reports()
    assert report["launches"] > 0
    return report["schedule"]["settled"]


def count_calls(start, flush, folder):
    """Returns the counts of the start, and of each run that began and ended settled."""
    with counted() as at_start:
        run = start(flush=flush, cache_dir=folder)
        run()
    settled = []
    while len(settled) < SETTLED_RUNS:
        was_settled = is_settled()
        with counted() as in_run:
            run()
        if was_settled and is_settled():
            settled.append(in_run)
    return at_start, settled


@pytest.fixture(scope="module")
def call_counter(build_library):
    return build_library("call_counter")


@pytest.mark.parametrize("flush", ["adaptive", "doubling"])
@pytest.mark.parametrize(
    "start",
    [
        tflite_fixed,
        tflite_after_a_dynamic_tensor,
        tflite_with_state,
        onnx_fixed,
        onnx_with_a_guard,
        onnx_between_plans,
    ],
)
def test_a_settled_run_only_computes(call_counter, start, flush, tmp_path):
    child = Child(count_calls, (start, flush, tmp_path), {"LD_PRELOAD": call_counter})
    at_start, settled = child.result()
    # The counter sees the library: planning allocates, and saves its kernels.
    assert at_start["allocations"] > 0
    assert at_start["writes"] > 0
    assert settled == [dict.fromkeys(KINDS, 0)] * SETTLED_RUNS
