"""Run with the failing driver: fails each OpenCL call of a model's life in turn."""

import ctypes
import gc
import itertools
import os

import numpy as np

import clpace
from clpace_models.tflite_writer import options
from tflite.harness import Delegated, Net, Session, assert_all_close


def main():
    driver = ctypes.CDLL(os.environ["CLPACE_OPENCL_LIBRARY"])
    faults = (ctypes.c_int64 * 2).in_dll(driver, "faults")
    net = Net()
    total = net.op("ADD", [net.input((2, 8)), net.constant(net.values(8))], options("Add"))
    net.op("SOFTMAX", [total], options("Softmax", beta=1))
    model = net.serialize()
    reference = Session(model)
    Delegated(model, flush=1)(net.feeds)  # discovery and compiling happen once

    errors = 0
    for position in itertools.count(1):
        faults[0] = position
        session = None
        for scale in (1, 2, 3):
            feeds = [net.feeds[0] * np.float32(scale)]
            try:
                session = session or Delegated(model, flush=1)
                result = session(feeds)
            except (RuntimeError, ValueError, clpace.Error) as error:
                assert "OpenCL error -5" in str(error), error
                errors += 1
            else:
                assert_all_close(result, reference(feeds))
        assert errors <= position, "one fault spoiled two runs"
        del session
        gc.collect()
        assert faults[1] == 0, f"call {position} leaked {faults[1]} objects"
        if faults[0] > 0:
            print(position, errors)
            return


if __name__ == "__main__":
    main()
