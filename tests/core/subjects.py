"""The same small models for both runtimes, behind one interface, and the test driver's state."""

import ctypes
import os

import numpy as np
import onnxruntime
import pytest

import clpace
from clpace_models.tflite_writer import options
from ort import harness as ort
from tflite import harness as tflite

LONG = bool(os.environ.get("CLPACE_TEST_LONG"))
needs_long = pytest.mark.skipif(not LONG, reason="needs CLPACE_TEST_LONG")

TOLERANCES = {"fp32": 1e-5, "fp16": 4e-3}


def if_long(*cases):
    """For cases that compile too much for every run."""
    return list(cases) if LONG else []


class _Faults(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("countdown", "live_objects", "throws")]


class _Counts(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in ("refusals", "source_programs", "binary_programs", "bytes_moved", "copies")
    ]


def driver_faults():
    return _Faults.in_dll(ctypes.CDLL(os.environ["CLPACE_OPENCL_LIBRARY"]), "faults")


def driver_counts():
    return _Counts.in_dll(ctypes.CDLL(os.environ["CLPACE_OPENCL_LIBRARY"]), "weak_counts")


def settle(run):
    """Runs the newest partition until its flush schedule has settled."""
    for _ in range(2000):
        if clpace.reports()[-1]["schedule"]["settled"]:
            return
        run()
    pytest.fail("the flush schedule does not settle")


def _filter(net, channels, window):
    return net.values((channels, window, window, channels)) / np.float32(2 * window * channels**0.5)


class Subject:
    """A model, its inputs, and the CPU's answer to them.

    "small" is an addition and a softmax: two launches. With "open", their length is left open.
    "layers" is a 3x3 convolution, a mean, and a softmax over 1,001 classes.
    """

    def __init__(self, kind="small", channels=8):
        self.model, self.feeds = self.layers() if kind == "layers" else self.small(kind, channels)
        self.expected = self.run(self.open_on_cpu(), self.feeds)

    def check(self, session, precision="fp32"):
        tflite.assert_all_close(self.run(session, self.feeds), self.expected, TOLERANCES[precision])

    def open_and_report(self, **settings):
        earlier = {report["id"] for report in clpace.reports()}
        session = self.open(**settings)
        self.check(session, settings.get("precision", "fp32"))
        (report,) = (report for report in clpace.reports() if report["id"] not in earlier)
        return session, report

    def check_on_opencl(self, runs=0, **settings):
        """Asserts a right answer with every node on OpenCL, and returns the report."""
        session, report = self.open_and_report(**settings)
        assert report["nodes_left"] == []
        assert report["launches"] > 0
        for _ in range(runs):
            self.check(session, settings.get("precision", "fp32"))
        return report

    def learn(self, **settings):
        """Runs until the flush schedule has settled and is saved, and returns the first report."""
        session, report = self.open_and_report(**settings)
        assert report["nodes_left"] == []
        settle(lambda: self.check(session))
        return report


class TfliteSubject(Subject):
    def small(self, kind, channels):
        net = tflite.Net()
        x = net.feed(net.values((2, channels)), shape=(2, -1) if kind == "open" else None)
        total = net.op("ADD", [x, net.constant(net.values((2, 1)))], options("Add"))
        net.op("SOFTMAX", [total], options("Softmax", beta=1))
        return net.serialize(), net.feeds

    def layers(self):
        net = tflite.Net()
        steps = dict.fromkeys(["strideH", "strideW", "dilationHFactor", "dilationWFactor"], 1)
        operands = [net.input((1, 20, 20, 32)), _filter(net, 32, 3), net.values(32)]
        image = net.op("CONV_2D", operands, options("Conv2D", **steps))
        net.kept.append(image)
        net.op("MEAN", [image, [1, 2]], options("Reducer"))
        net.op("SOFTMAX", [net.input((12, 1001))], options("Softmax", beta=1))
        return net.serialize(), net.feeds

    def open_on_cpu(self):
        return tflite.Session(self.model)

    def open(self, **settings):
        return tflite.Session(self.model, delegates=[clpace.load_delegate(**settings)])

    def run(self, session, feeds):
        return session(feeds)


class OnnxSubject(Subject):
    def small(self, kind, channels):
        net = ort.Net()
        x = net.input(ort.floats(2, channels), [2, "length"] if kind == "open" else None)
        net.add("Softmax", net.add("Add", x, ort.floats(2, 1)))
        return net.model(), list(net.feeds.values())

    def layers(self):
        net = ort.Net()
        x = net.input(ort.floats(1, 32, 20, 20))
        image = net.add("Conv", x, ort.weights(32, 32, 3, 3), ort.floats(32), pads=[1] * 4)
        mean = net.add("GlobalAveragePool", image)
        classes = net.add("Softmax", net.input(ort.floats(12, 1001)))
        return net.model(image, mean, classes), list(net.feeds.values())

    def open_on_cpu(self):
        return ort.cpu_session(self.model)

    def open(self, **settings):
        """With the stock calls: `create_session` refuses a model that is left to the CPU."""
        name = clpace.get_ep_name()
        if all(device.ep_name != name for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(name, clpace.get_library_path())
        device = next(device for device in onnxruntime.get_ep_devices() if device.ep_name == name)
        session_options = ort.session_options(optimize=False)
        session_options.add_provider_for_devices([device], {k: str(v) for k, v in settings.items()})
        return onnxruntime.InferenceSession(self.model, session_options, enable_fallback=False)

    def run(self, session, feeds):
        return session.run(None, {f"input{i}": feed for i, feed in enumerate(feeds)})


SUBJECTS = {"tflite": TfliteSubject, "onnxruntime": OnnxSubject}


def both(*arguments):
    return [subject(*arguments) for subject in SUBJECTS.values()]
