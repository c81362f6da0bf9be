"""Times a TFLite model from `load_delegate` to its first answer, in new processes.

    python benchmarks/startup.py MODEL.tflite

The first process has empty caches, the drivers' own too. The others find what it left.
"""

import multiprocessing
import os
import sys
import tempfile
import time

WARM_STARTS = 3
CACHE_VARIABLES = ("CLPACE_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")


def start(label: str, model: str) -> None:
    from ai_edge_litert.interpreter import Interpreter

    import clpace

    began = time.perf_counter()
    delegate = clpace.load_delegate(log_level="error")
    opened = time.perf_counter()
    interpreter = Interpreter(model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    interpreter.invoke()
    ready = time.perf_counter()
    (report,) = clpace.reports()
    print(
        f"{label}: {ready - began:.3f} s on {report['device']}, of which {opened - began:.3f} to "
        f"open the driver and {report['compile_us'] / 1e6:.3f} to build and bind the kernels"
    )


def main(model: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({name: f"{folder}/{name}" for name in CACHE_VARIABLES})
        for label in ["cold"] + ["warm"] * WARM_STARTS:
            process = multiprocessing.get_context("spawn").Process(
                target=start, args=(label, model)
            )
            process.start()
            process.join()


if __name__ == "__main__":
    main(sys.argv[1])
