"""Fixed work, timed between a model's runs, that tells a slower machine from a slower model.

None of it is clpace's, so a change in clpace does not pass for a change in the machine.
"""

import timeit
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from clpace_tools.profiling.record import Measurement, Run
from clpace_tools.tuning.probe import find_in_pyopencl

# Each does its work once, and returns how many microseconds that took.
Calibration = Mapping[str, Callable[[], float]]

# A matrix product, as most of a model is: loads from the cache, and multiply-adds.
_SOURCE = """
kernel void product(global const float4* matrix, global float4* result) {
  const int row = get_global_id(0) / 16 % 64, column = get_global_id(0) % 16;
  float4 sum = 0;
  for (int i = 0; i < 1024; ++i) sum += matrix[i % 256 * 16 + column] * matrix[row * 64 + i / 16].x;
  result[get_global_id(0)] = sum;
}
"""
_QUADS = 4096
_LEAST_PLAUSIBLE_US = 5  # some drivers hand out a counter in place of a clock
# With any of these changed, the fixed work is no longer the same work.
_MACHINE = ("device", "driver", "compute units", "system", "cores", "python")


def calibration_for(device: Mapping[str, Any]) -> Calibration:
    """Has no work for the device where pyopencl cannot reach it, or cannot time it."""
    parts: dict[str, Callable[[], float]] = {"host": _host_work}
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the compiler's remarks
        work = _device_work(*find_in_pyopencl(device))
        if work() > _LEAST_PLAUSIBLE_US:
            parts["device"] = work
    return parts


def latencies_at_one_speed(a: Run, b: Run) -> tuple[list[float], list[float]] | None:
    """Each round's latency, had the machine always run at its usual speed in `a`.

    None unless both runs were calibrated, on one machine.
    """
    first, second = a.measurement, b.measurement
    parts = first.calibration_us.keys() & second.calibration_us.keys()
    if "host" not in parts or any(a.conditions.get(k) != b.conditions.get(k) for k in _MACHINE):
        return None
    on_device = min(1, first.phases()["kernels"] / first.latency)

    def slowness(run: Measurement, part: str) -> Any:
        if part not in parts:
            return 1
        return np.divide(run.calibration_us[part], np.median(first.calibration_us[part]))

    def steadied(run: Measurement) -> list[float]:
        mixed = on_device * slowness(run, "device") + (1 - on_device) * slowness(run, "host")
        return list(np.divide(run.latency_us, mixed))

    return steadied(first), steadied(second)


def _host_work() -> float:
    return 1e6 * timeit.timeit(lambda: sorted(map(str, range(3000))), number=1)


def _device_work(cl: Any, device: Any) -> Callable[[], float]:
    """On the device's clock, so that a dearer launch does not pass for a slower device."""
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    items = device.max_compute_units * (512 if device.type & cl.device_type.CPU else 8192)
    matrix = np.full((_QUADS, 4), 0.25, np.float32)
    buffers = (
        cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix),
        cl.Buffer(context, cl.mem_flags.WRITE_ONLY, items * matrix[0].nbytes),
    )
    kernel = cl.Program(context, _SOURCE).build().product

    def work() -> float:
        event = kernel(queue, (items,), None, *buffers)
        event.wait()
        return float(event.profile.end - event.profile.start) / 1e3

    return work
