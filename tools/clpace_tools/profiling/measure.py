"""Measures a model in rounds, each of which runs it plainly and then with more and more recording.

Timing kernels slows a driver down. So the plain runs give the latency, runs that only read the
host's clock give the length of each pass through a partition, and traced runs divide that up.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from clpace import _core
from clpace_tools import timing
from clpace_tools.errors import CommandError
from clpace_tools.model import Array
from clpace_tools.profiling.calibration import Calibration
from clpace_tools.profiling.record import (
    LAUNCH_PHASES,
    PHASES,
    Kernel,
    Measurement,
    Span,
    middle_mean,
)
from clpace_tools.profiling.traces import Trace
from clpace_tools.runner import ClpaceRunner, Report

_ROUNDS = 12
_LEAST_RUNS, _MOST_RUNS = 3, 200  # of one kind, in one round
_MOST_TRACED_RUNS = 20
_STEPPED_RUNS = 3
_BLOCKS_PER_ROUND = 10


@dataclass(frozen=True)
class _Inference:
    start: float
    end: float
    traces: list[Trace]  # a partition in a loop or a branch has any number

    @property
    def us(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class _Round:
    latency_us: float
    traced: _Inference  # a typical one
    phases_us: dict[str, float]
    launch_us: float
    kernel_us: Array
    calibration_us: dict[str, float]


def measure(
    runner: ClpaceRunner, seconds: float, calibration: Calibration | None = None
) -> Measurement:
    profiler = _Profiler(runner, calibration or {})
    latency = float(np.median(timing.sample(runner.infer, _LEAST_RUNS)))
    runs = int(np.clip(seconds * 1e6 / latency / _ROUNDS / 3, _LEAST_RUNS, _MOST_RUNS))
    rounds = [profiler.round(runs) for _ in range(_ROUNDS)]
    traced = _median_run([each.traced for each in rounds])
    return Measurement(
        runs=runs * _ROUNDS,
        latency_us=[each.latency_us for each in rounds],
        traced_latency_us=[each.traced.us for each in rounds],
        phases_us={phase: [each.phases_us[phase] for each in rounds] for phase in PHASES},
        launch_us=[each.launch_us for each in rounds],
        kernel_clock="device" if all(trace.has_stamps for trace in traced.traces) else "host",
        kernels=_kernels(profiler.reports, np.array([each.kernel_us for each in rounds]).T),
        timeline=_timeline(traced, profiler.outside_phase),
        calibration_us={
            part: [each.calibration_us[part] for each in rounds] for part in calibration or {}
        },
    )


class _Profiler:
    def __init__(self, runner: ClpaceRunner, calibration: Calibration) -> None:
        self._infer = runner.infer
        self._calibration = calibration
        self.reports = [report for report in runner.reports() if report["launches"]]
        *self._first_kernels, self._kernel_count = accumulate(
            (report["launches"] for report in self.reports), initial=0
        )
        # Seen from outside, the runtime's own work and its CPU kernels are one.
        self.outside_phase = "cpu_fallback" if runner.nodes_left() else "runtime"
        self._upload_us = self._whole_uploads()

    def round(self, runs: int) -> _Round:
        plain, clocked = [], []
        fixed: dict[str, list[float]] = {part: [] for part in self._calibration}
        for block in np.array_split(range(runs), min(runs // 2, _BLOCKS_PER_ROUND)):
            plain += [run.us for run in self._record(None, len(block))]
            for part, work in self._calibration.items():
                fixed[part] += [work() for _ in range(3)][1:]  # the first wakes the device
            clocked += self._record("host", len(block))
        traced = self._record("events", min(runs, _MOST_TRACED_RUNS))
        traced = [run for run in traced if all(trace.has_stamps for trace in run.traces)]
        traced = traced or self._record("steps", _STEPPED_RUNS)

        inside, enqueue, flush, launches, total = _typical(clocked, _host_times)
        shares = dict(zip(PHASES, _typical(traced, self._split), strict=True))
        phases = _fit(shares, inside, enqueue, flush) | {self.outside_phase: total - inside}
        return _Round(
            latency_us=float(middle_mean(plain, plain)),
            traced=_median_run(traced),
            phases_us=phases,
            launch_us=(enqueue + flush) / max(launches, 1),
            kernel_us=np.median([self._kernel_us(run) for run in traced], axis=0),
            calibration_us={part: float(middle_mean(us, us)) for part, us in fixed.items()},
        )

    def _whole_uploads(self) -> dict[int, float]:
        """How long each partition's upload takes when it is waited for."""
        times: dict[int, list[float]] = {}
        for run in self._record("steps", _STEPPED_RUNS):
            for trace in run.traces:
                times.setdefault(trace.first_kernel, []).append(trace.uploaded - trace.start)
        if not times:
            raise CommandError("no kernel ran on the device, so there is nothing to profile")
        return {partition: min(each) for partition, each in times.items()}

    def _record(self, detail: str | None, runs: int) -> list[_Inference]:
        self._switch_to(detail)
        inferences = []
        try:
            for _ in range(runs + 1):
                start = time.monotonic_ns()
                self._infer()
                inferences.append(_Inference(start / 1e3, time.monotonic_ns() / 1e3, []))
        finally:
            traces = self._switch_to(None)
        starts = [run.start for run in inferences]
        for trace in sorted(traces, key=lambda trace: trace.start):
            inferences[np.searchsorted(starts, trace.start, "right") - 1].traces.append(trace)
        return inferences[1:]  # the first pays for the switch

    def _switch_to(self, detail: str | None) -> list[Trace]:
        return [
            Trace.of(recorded, first_kernel)
            for report, first_kernel in zip(self.reports, self._first_kernels, strict=True)
            for recorded in _core.log_traces(report["id"], detail)
        ]

    def _split(self, run: _Inference) -> list[float]:
        parts = [trace.split(self._upload_us.get(trace.first_kernel, 0)) for trace in run.traces]
        return [sum(part.get(phase, 0) for part in parts) for phase in PHASES]

    def _kernel_us(self, run: _Inference) -> Array:
        times = np.zeros(self._kernel_count)
        for trace in run.traces:
            times[trace.first_kernel :][: len(trace.stamps)] += trace.kernel_us()
        return times


def _fit(traced: dict[str, float], inside: float, enqueue: float, flush: float) -> dict[str, float]:
    """Takes out of a traced run's phases what tracing added, so that they fill `inside`.

    Most of that lies between the kernels. `enqueue` and `flush` are the host's untraced times.
    """
    work = ("upload", "kernels", "download")
    working = sum(traced[phase] for phase in work)
    phases = {phase: us * min(1, inside / (working or 1)) for phase, us in traced.items()}
    between = max(0, inside - working)
    scale = between / (sum(traced[phase] for phase in LAUNCH_PHASES) or 1)
    phases["enqueue"] = min(traced["enqueue"] * scale, enqueue)
    phases["flush"] = min(traced["flush"] * scale, flush)
    phases["idle"] = max(0, between - phases["enqueue"] - phases["flush"])
    return phases


def _host_times(run: _Inference) -> list[float]:
    return [
        sum(trace.end - trace.start for trace in run.traces),
        sum(trace.enqueue_us() for trace in run.traces),
        sum(trace.flush_us() for trace in run.traces),
        sum(trace.batches[-1].kernels.stop for trace in run.traces),
        run.us,
    ]


def _typical(runs: Sequence[_Inference], parts: Callable[[_Inference], list[float]]) -> list[float]:
    return list(middle_mean([parts(run) for run in runs], [run.us for run in runs]).tolist())


def _median_run(runs: Sequence[_Inference]) -> _Inference:
    return sorted(runs, key=lambda run: run.us)[len(runs) // 2]


def _kernels(reports: Sequence[Report], rounds_us: Array) -> list[Kernel]:
    operators = {node["name"]: node["op"] for report in reports for node in report["nodes_taken"]}
    launches = [kernel for report in reports for kernel in report["kernels"]]
    return [
        Kernel(
            nodes=kernel["nodes"],
            operator=operators[kernel["nodes"][0]] if kernel["nodes"] else kernel["name"],
            variant=kernel["variant"],
            tuned=kernel["tuned"],
            signature=kernel["signature"],
            operations=kernel["operations"],
            bytes=kernel["bytes"],
            rounds_us=times.round(3).tolist(),
        )
        for kernel, times in zip(launches, rounds_us, strict=True)
    ]


def _timeline(run: _Inference, outside_phase: str) -> list[Span]:
    spans, now = [], run.start
    for trace in run.traces:
        spans.append(Span("host", outside_phase, now - run.start, max(0, trace.start - now)))
        spans += trace.spans(run.start)
        now = trace.end
    return [*spans, Span("host", outside_phase, now - run.start, run.end - now)]
