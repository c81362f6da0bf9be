"""Measures the device itself, through pyopencl, so that no kernel of clpace's is involved."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from clpace_tools.errors import one_line
from clpace_tools.output import remarks

_SOURCE = """
kernel void nothing(global float4* data) {}

kernel void copy(global float4* data) {
  data[get_global_size(0) + get_global_id(0)] = data[get_global_id(0)];
}

kernel void multiply_add(global float16* data, int rounds) {
  float16 a = data[get_global_id(0) % 64], b = a + 1, c = a + 2, d = a + 3;
  const float16 scale = a.s0 + 0.5f;
  for (int i = 0; i < rounds; ++i) {
    a = a * scale + scale, b = b * scale + scale, c = c * scale + scale, d = d * scale + scale;
  }
  if ((a + b + c + d).s0 < 0) data[0] = a + b + c + d;
}
"""
_VENDORS = "OCL_ICD_VENDORS"
_LAUNCHES = 100
_ROUNDS = 2048
_OPERATIONS_PER_ROUND = 2 * 4 * 16


@dataclass(frozen=True)
class Ceilings:
    launch_us: float
    flush_us: float
    round_trip_us: float
    bandwidth_gb_s: float
    gflop_s: float
    upload_gb_s: float
    download_gb_s: float

    def __str__(self) -> str:
        return (
            f"launch {self.launch_us:.1f} µs, flush {self.flush_us:.1f} µs, round trip "
            f"{self.round_trip_us:.0f} µs; {self.gflop_s:,.0f} GFLOP/s; memory "
            f"{self.bandwidth_gb_s:,.0f} GB/s, upload {self.upload_gb_s:.1f}, download "
            f"{self.download_gb_s:.1f}"
        )

    def floor_us(self, operations: float, traffic_bytes: float) -> float:
        """The least that one launch in a chain can take."""
        arithmetic = operations / self.gflop_s / 1e3
        return max(self.launch_us, arithmetic, traffic_bytes / self.bandwidth_gb_s / 1e3)


def probe(device: Mapping[str, Any], reports: Iterable[Mapping[str, Any]]) -> Ceilings | None:
    """Returns None, after saying why, if pyopencl cannot measure the device.

    pyopencl makes an event for each launch, and Python adds its own time. Where the partitions'
    `reports` have learned a lower cost, that is the launch's.
    """
    learned = [report["costs"]["enqueue_us"] for report in reports if report.get("costs")]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the compiler's remarks
            ceilings = _measure(*find_in_pyopencl(device))
        return replace(ceilings, launch_us=min([ceilings.launch_us, *learned]))
    except Exception as error:  # the ceilings are an extra, and pyopencl may not even import
        remarks.print(f"The device's ceilings were not measured: {one_line(error)}")
        return None


def find_in_pyopencl(device: Mapping[str, Any]) -> tuple[Any, Any]:
    """The module, and its handle for one of `clpace.devices()`."""
    import pyopencl as cl

    with _listing(device["library"]):
        found = [d for platform in cl.get_platforms() for d in platform.get_devices()]
    same = [d for d in found if d.name.strip() == device["name"]]
    if not same:
        raise LookupError(f"pyopencl lists only {', '.join(d.name for d in found)}")
    return cl, min(same, key=lambda d: d.driver_version.strip() != device["driver"])


@contextmanager
def _listing(library: str) -> Iterator[None]:
    """Shows pyopencl's own loader the drivers that clpace found without an ICD file."""
    through_loader = Path(library).name.startswith("libOpenCL")
    drivers = os.environ.get("OCL_ICD_FILENAMES", "") if through_loader else library
    if not drivers:
        yield
        return
    earlier = os.environ.get(_VENDORS)
    with tempfile.TemporaryDirectory() as folder:
        for index, driver in enumerate(drivers.split(":")):
            Path(folder, f"{index}.icd").write_text(driver + "\n")
        os.environ[_VENDORS] = folder
        try:
            yield
        finally:
            del os.environ[_VENDORS]
            if earlier is not None:
                os.environ[_VENDORS] = earlier


def _measure(cl: Any, device: Any) -> Ceilings:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, _SOURCE).build()
    size = min(device.max_mem_alloc_size, device.global_mem_size // 16, 1 << 29) // 4096 * 4096
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
    cl.enqueue_fill_buffer(queue, data, np.float32(0.25), 0, size)
    host = np.full(min(size, 1 << 22) // 4, 0.25, np.float32)

    def chain(name: str, items: int, count: int, *scalars: Any, flush: bool = False) -> float:
        kernel = cl.Kernel(program, name)
        kernel.set_args(data, *scalars)

        def run() -> None:
            for _ in range(count):
                event = cl.enqueue_nd_range_kernel(queue, kernel, (items,), None)
                if flush:
                    queue.flush()
            event.wait()

        return _best_us(run) / count

    launch = chain("nothing", 1, _LAUNCHES)
    items = device.max_compute_units * (256 if device.type & cl.device_type.CPU else 2048)
    arithmetic = chain("multiply_add", items, 4, np.int32(_ROUNDS))
    return Ceilings(
        launch_us=launch,
        flush_us=max(0, chain("nothing", 1, _LAUNCHES, flush=True) - launch),
        round_trip_us=chain("nothing", 1, 1),
        bandwidth_gb_s=size / chain("copy", size // 32, 2) / 1e3,
        gflop_s=items * _ROUNDS * _OPERATIONS_PER_ROUND / arithmetic / 1e3,
        upload_gb_s=host.nbytes / _best_us(lambda: cl.enqueue_copy(queue, data, host)) / 1e3,
        download_gb_s=host.nbytes / _best_us(lambda: cl.enqueue_copy(queue, host, data)) / 1e3,
    )


def _best_us(run: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e6)
    return min(times)
