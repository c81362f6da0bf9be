"""Usage: run_models.py LIBRARY FOLDER

Checks that the delegate takes every node of each model, and computes what the CPU does. It needs
only NumPy and tflite-runtime, so it runs under an emulator or on a board.
"""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType, load_delegate


def infer(interpreter, feed):
    (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(x["index"], feed.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(x["index"], feed)
    interpreter.invoke()
    return interpreter.get_tensor(y["index"])


def newest_report(library):
    control = ctypes.CDLL(library).clpace_control
    control.restype = ctypes.c_char_p
    return json.loads(control(b'{"call": "reports"}'))["result"][-1]


def check(library, model):
    settings = {"model_path": str(model), "experimental_op_resolver_type": OpResolverType.BUILTIN}
    on_cpu = Interpreter(**settings)
    delegate = load_delegate(library, {"cache_dir": ""})
    delegated = Interpreter(experimental_delegates=[delegate], **settings)
    feed = np.load(model.with_suffix(".npy"))
    for values in (feed, np.flip(feed)):
        ours, theirs = infer(delegated, values), infer(on_cpu, values)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        tolerance = 1e-4 * np.abs(theirs).max() if theirs.dtype.kind == "f" else 1
        np.testing.assert_allclose(ours.astype(float), theirs, rtol=0, atol=tolerance)

    report = newest_report(library)
    assert report["nodes_left"] == [], report["nodes_left"]
    assert report["nodes_taken"]
    assert report["launches"] > 0
    print(f"{model.stem} is right on {report['device']}")


if __name__ == "__main__":
    models = sorted(Path(sys.argv[2]).glob("*.tflite"))
    assert models
    for path in models:
        check(sys.argv[1], path)
