"""Loops on other projects' OpenCL engines, timed with and without `clpace pace`.

With the name of one, runs it and prints a checksum and its median time in microseconds.
"""

import ctypes
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

PASSES = 240
ROUNDS = 3
SIZE = 32
START = np.random.default_rng(0).random((SIZE, SIZE), np.float32) / SIZE

Loop = Callable[[], np.ndarray]


def pyopencl_loop() -> Loop:
    """Array arithmetic: 60 elementwise kernels."""
    import pyopencl
    from pyopencl import array, clmath

    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    start = array.to_device(queue, START)

    def run() -> np.ndarray:
        x = start
        for _ in range(20):
            x = clmath.fabs(x * start - start)
        return x.get()

    return run


def tinygrad_loop() -> Loop:
    """A perceptron of 24 layers, under tinygrad's JIT."""
    os.environ["DEV"] = "CL"
    from tinygrad import Tensor, TinyJit

    weights, start = Tensor(2 * START).realize(), Tensor(START).realize()

    @TinyJit
    def layers(x: Tensor) -> Tensor:
        for _ in range(24):
            x = (x @ weights).relu()
        return x.realize()

    return lambda: layers(start).numpy()


def clblast_loop() -> Loop:
    """A chain of 40 matrix-vector products."""
    import pyopencl
    from pyopencl import array

    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    matrix = array.to_device(queue, START / START.sum(axis=1, keepdims=True))
    start, *vectors = (array.to_device(queue, START[0]) for _ in range(3))
    product = ctypes.CDLL("libclblast.so.1").CLBlastSgemv
    size, number, handle = ctypes.c_size_t, ctypes.c_float, ctypes.c_void_p
    operand = [handle, size, size]
    product.argtypes = [size] * 4 + [number, *operand, *operand, number, *operand, handle, handle]
    row_major, not_transposed = 101, 111
    last = (ctypes.byref(handle(queue.int_ptr)), None)

    def run() -> np.ndarray:
        first = (row_major, not_transposed, SIZE, SIZE, 1, matrix.data.int_ptr, 0, SIZE)
        x = start
        for y in vectors * 20:
            if status := product(*first, x.data.int_ptr, 0, 1, 0, y.data.int_ptr, 0, 1, *last):
                raise RuntimeError(f"CLBlast's status is {status}")
            x = y
        return x.get()

    return run


LOOPS = {"pyopencl": pyopencl_loop, "tinygrad": tinygrad_loop, "clblast": clblast_loop}


def time_loop(run: Loop) -> None:
    checksum, times_us = hashlib.sha256(), []
    for _ in range(PASSES):
        start = time.perf_counter()
        checksum.update(run().tobytes())
        times_us.append(1e6 * (time.perf_counter() - start))
    print(checksum.hexdigest(), statistics.median(times_us[-PASSES // 3 :]))


def compare(name: str, report: Path) -> None:
    plain = [sys.executable, __file__, name]
    paced = [sys.executable, "-m", "clpace_tools", "pace", "--report", str(report), "--", *plain]
    times_us: dict[str, list[float]] = {"plain": [], "paced": []}
    checksums, flushes = set(), []
    for _ in range(ROUNDS):
        for times, command in zip(times_us.values(), (plain, paced), strict=True):
            checksum, median_us = subprocess.check_output(command).split()
            checksums.add(checksum)
            times.append(float(median_us))
        (process,) = json.loads(report.read_text())["processes"].values()
        sequences = [sequence for queue in process["queues"] for sequence in queue["sequences"]]
        flushes.append([len(sequence["schedule"]["flush_after"]) for sequence in sequences])
    print(
        f"{name}: {'the same' if len(checksums) == 1 else 'DIFFERENT'} answers, flushes {flushes}"
    )
    for label, times in times_us.items():
        print(
            f"  {label} {statistics.median(times):,.0f} µs ({min(times):,.0f} to {max(times):,.0f})"
        )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        time_loop(LOOPS[sys.argv[1]]())
    else:
        with tempfile.TemporaryDirectory() as folder:
            for name in LOOPS:
                compare(name, Path(folder, "report.json"))
