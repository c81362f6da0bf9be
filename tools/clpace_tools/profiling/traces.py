"""One pass through a partition, with the host's calls and the device's kernels on one clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clpace import _core
from clpace_tools.model import Array
from clpace_tools.profiling.record import Span


@dataclass(frozen=True)
class Batch:
    kernels: slice
    start: float
    enqueued: float
    flushed: float


class Trace:
    """Times are in microseconds on the host's monotonic clock."""

    def __init__(self, recorded: Mapping[str, Any], first_kernel: int) -> None:
        self.first_kernel = first_kernel
        self.start: float = recorded["start_us"]
        self.uploaded: float = self.start + recorded["upload_us"]
        self.batches: list[Batch] = []
        begin, now = 0, self.uploaded
        for end, enqueue_us, flush_us in recorded["batches"]:
            enqueued = now + enqueue_us
            self.batches.append(Batch(slice(begin, end), now, enqueued, enqueued + flush_us))
            begin, now = end, enqueued + flush_us
        self.submitted = now
        self.end: float = now + recorded["download_us"]
        self.has_stamps = bool(recorded["stamps"])
        self.stamps = self._aligned(recorded["stamps"]) if self.has_stamps else self._waits()

    @classmethod
    def of(cls, trace: _core.Trace, first_kernel: int) -> "Trace":
        times = {
            "start_us": trace.start_us,
            "upload_us": trace.upload_us,
            "download_us": trace.download_us,
        }
        return cls(times | {"batches": trace.batches, "stamps": trace.stamps}, first_kernel)

    def enqueue_us(self) -> float:
        return sum(batch.enqueued - batch.start for batch in self.batches)

    def flush_us(self) -> float:
        return sum(batch.flushed - batch.enqueued for batch in self.batches)

    def kernel_us(self) -> Array:
        return self.stamps[:, 2] - self.stamps[:, 1]

    def split(self, whole_upload_us: float) -> dict[str, float]:
        """Gives each instant to one phase: a kernel if one runs, or else what holds the next up.

        An upload goes on after its call returns, for up to `whole_upload_us` in all.
        """
        queued, starts, ends = self.stamps.T
        uploaded = max(self.uploaded, min(self.start + whole_upload_us, starts[0]))
        gap_starts = np.append(uploaded, ends[:-1])
        # The host is to blame for a gap only until it has handed the next kernel over.
        handed_over = np.empty_like(starts)
        for batch in self.batches:
            handed_over[batch.kernels] = batch.flushed
        if any(starts[batch.kernels.start] < batch.enqueued for batch in self.batches):
            handed_over = np.append(queued[1:], self.submitted)  # this driver needs no flush
        gap_ends = np.minimum(starts, handed_over)

        def exposed(begin: float, end: float) -> float:
            return float((np.minimum(gap_ends, end) - np.maximum(gap_starts, begin)).clip(0).sum())

        phases = {
            "upload": uploaded - self.start,
            "enqueue": sum(exposed(batch.start, batch.enqueued) for batch in self.batches),
            "flush": sum(exposed(batch.enqueued, batch.flushed) for batch in self.batches),
            "kernels": float(self.kernel_us().sum()),
            "download": max(0, self.end - max(ends[-1], self.submitted)),
        }
        return phases | {"idle": max(0, self.end - self.start - sum(phases.values()))}

    def spans(self, origin: float) -> list[Span]:
        finished = min(max(self.stamps[-1, 2], self.submitted), self.end)
        calls = [("upload", self.start, self.uploaded)]
        for batch in self.batches:
            calls.append(("enqueue", batch.start, batch.enqueued))
            if not self.has_stamps:
                calls.append(("wait", batch.enqueued, batch.flushed))
            elif batch is not self.batches[-1]:
                calls.append(("flush", batch.enqueued, batch.flushed))
        calls += [("wait", self.submitted, finished), ("download", finished, self.end)]
        return [Span("host", phase, start - origin, end - start) for phase, start, end in calls] + [
            Span("device", "kernels", start - origin, end - start, self.first_kernel + index)
            for index, (_, start, end) in enumerate(self.stamps.tolist())
        ]

    def _aligned(self, stamps: list[list[float]]) -> Array:
        """The first kernel was queued as the upload returned, and none ends after the download."""
        times = np.array(stamps, float)
        times += min(self.uploaded - times[0, 0], self.end - times[-1, 2])
        times[:-1, 2] = np.minimum(times[:-1, 2], times[1:, 1])  # some drivers' kernels overlap
        return times

    def _waits(self) -> Array:
        """Stands in for timestamps, where each batch is one kernel that the host waited for."""
        return np.array([(batch.start, batch.enqueued, batch.flushed) for batch in self.batches])
