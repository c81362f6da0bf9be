"""A model under the deferring driver. It lives in its own process, as layers load only once."""

import ctypes
import os
from multiprocessing.managers import BaseManager

import numpy as np

import clpace
from clpace import _core

COUNTS = ("launches", "flushes", "waits", "kernel_events")
FAULTS = ("zero_timestamps", "failing_launch")


class Subject:
    def __init__(self, driver, model, cache_dir):
        os.environ["OPENCL_LAYERS"] = driver
        os.environ["CLPACE_TEST_DRIVER_US"] = "40,150,10,100,30,20"
        self._driver = ctypes.CDLL(driver)
        self._model = model
        self._cache_dir = cache_dir

    def open(self, flush):
        from ai_edge_litert.interpreter import Interpreter

        delegate = clpace.load_delegate(flush=flush, cache_dir=self._cache_dir)
        self._interpreter = Interpreter(self._model, experimental_delegates=[delegate])
        self._interpreter.allocate_tensors()

    def infer(self, seed=0):
        """Returns the output's bytes, and what the driver counted meanwhile."""
        (source,) = self._interpreter.get_input_details()
        (result,) = self._interpreter.get_output_details()
        image = np.random.default_rng(seed).random(source["shape"], np.float32)
        self._interpreter.set_tensor(source["index"], image)
        before = self._counts()
        self._interpreter.invoke()
        counts = {name: count - before[name] for name, count in self._counts().items()}
        return self._interpreter.get_tensor(result["index"]).tobytes(), counts

    def report(self):
        return clpace.reports()[-1]

    def break_timestamps(self):
        self._symbol("deferred_faults", FAULTS)[0] = 1

    def count_timestamps(self):
        _core.log_traces(self.report()["id"], "events")
        self.infer()
        (trace,) = _core.log_traces(self.report()["id"], None)
        return len(trace.stamps)

    def fail_launch(self, from_now):
        self._symbol("deferred_faults", FAULTS)[1] = self._counts()["launches"] + from_now

    def process_id(self):
        return os.getpid()

    def _counts(self):
        return dict(zip(COUNTS, self._symbol("deferred_counts", COUNTS), strict=True))

    def _symbol(self, name, fields):
        return (ctypes.c_int64 * len(fields)).in_dll(self._driver, name)


class SubjectProcess(BaseManager):
    pass


SubjectProcess.register("Subject", Subject)
