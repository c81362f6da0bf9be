"""The flush experiment: one model under many policies, measured in turn and predicted."""

import dataclasses
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from clpace_tools import timing
from clpace_tools.flags import Options
from clpace_tools.runner import ClpaceRunner, Report
from clpace_tools.timing import Timing
from clpace_tools.workload import Workload

# What other engines do, by the value of `flush` that does the same.
ENGINES = {
    "2": "MNN",
    "10": "MNN on Adreno",
    "16": "TFLite on PowerVR",
    "24": "TFLite on Mali",
    "never": "TFLite elsewhere",
    "doubling": "Arm Compute Library",
}

_USUAL_PERIODS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128, 192, 256, 512)
_BLOCK_RUNS = 5
_OVERHEAD_RUNS = 5
_CLEAR_LEAD = 2  # standard errors


@dataclass(frozen=True)
class Point:
    policy: str
    flushes: int
    timing: Timing
    predicted_us: float | None  # None where a partition has a single kernel, and so no model

    @property
    def period(self) -> int | None:
        return int(self.policy) if self.policy.isdigit() else None

    @property
    def is_fixed(self) -> bool:
        return self.period is not None or self.policy == "never"

    @property
    def error(self) -> float | None:
        return None if self.predicted_us is None else self.predicted_us / self.timing.median_us - 1

    def describe(self) -> dict[str, object]:
        return {
            "policy": self.policy,
            "used_by": ENGINES.get(self.policy),
            "flushes": self.flushes,
            **vars(self.timing),
            "predicted_us": self.predicted_us,
        }


def open_runner(workload: Workload, options: Options, policy: str) -> ClpaceRunner:
    return workload.open(dataclasses.replace(options, flush=policy))


def longest_partition(runner: ClpaceRunner) -> int:
    return max(int(report["launches"]) for report in runner.reports())


def usual_periods(kernels: int) -> list[int]:
    return [period for period in _USUAL_PERIODS if period < kernels]


def sample_in_turn(runners: Mapping[str, ClpaceRunner], runs: int) -> dict[str, list[float]]:
    """Returns each policy's times. Those at one index were taken in the same round."""
    samplers = {policy: partial(_time_runs, runner) for policy, runner in runners.items()}
    return timing.interleave(samplers, runs, block_runs=_block_runs(runs))


def summarize(samples: Mapping[str, list[float]]) -> dict[str, Timing]:
    return {policy: Timing.of(times) for policy, times in samples.items()}


def time_in_turn(runners: Mapping[str, ClpaceRunner], runs: int) -> dict[str, Timing]:
    return summarize(sample_in_turn(runners, runs))


def measure(runners: Mapping[str, ClpaceRunner], runs: int) -> list[Point]:
    return with_predictions(runners, time_in_turn(runners, runs))


def with_predictions(
    runners: Mapping[str, ClpaceRunner], timings: Mapping[str, Timing]
) -> list[Point]:
    """The runner named `adaptive` predicts for those that have no model."""
    reports = {policy: runner.reports() for policy, runner in runners.items()}
    outside_us = _time_outside_partitions(runners["adaptive"])
    points = []
    for policy, own in reports.items():
        inside_us = predict(own if policy == "period" else reports["adaptive"], policy)
        predicted_us = None if inside_us is None else inside_us + outside_us
        flushes = sum(len(report["schedule"]["flush_after"]) for report in own)
        points.append(Point(policy, flushes, timings[policy], predicted_us))
    return points


def predict(reports: Iterable[Report], policy: str) -> float | None:
    """Returns the time that the partitions' models predict for them under a policy."""
    models = [report["costs"] for report in reports if report["costs"]]
    return sum(_predict_partition(costs, policy) for costs in models) if models else None


def best_fixed(points: Iterable[Point]) -> Point:
    return min((point for point in points if point.is_fixed), key=lambda p: p.timing.median_us)


def contenders(points: Sequence[Point]) -> list[Point]:
    """Returns the fixed policies that the noise does not tell from the fastest, which is first."""
    best = best_fixed(points)

    def is_level(point: Point) -> bool:
        noise = math.hypot(_median_error(point.timing), _median_error(best.timing))
        return point.timing.median_us - best.timing.median_us <= _CLEAR_LEAD * noise

    # A period as long as the partition is `never` by another name.
    others = [p for p in points if p.is_fixed and p is not best and p.flushes + best.flushes > 0]
    return [best, *filter(is_level, others)]


def mean_error(points: Iterable[Point]) -> float | None:
    errors = [abs(point.error) for point in points if point.error is not None]
    return float(np.mean(errors)) if errors else None


def differing_outputs(runners: Mapping[str, ClpaceRunner], has_state: bool = False) -> list[str]:
    """Returns the policies whose outputs are not, bit for bit, those of `never`."""

    def bits(runner: ClpaceRunner) -> list[bytes]:
        outputs = runner.first_outputs if has_state else runner.infer()
        return [np.asarray(output).tobytes() for output in outputs]

    expected = bits(runners["never"])
    return [policy for policy, runner in runners.items() if bits(runner) != expected]


def _median_error(times: Timing) -> float:
    """The standard error, were the runs of one block all alike and the blocks normal."""
    blocks = times.runs / _block_runs(times.runs)
    return 0.49 * (times.p90_us - times.p10_us) / math.sqrt(blocks) if blocks >= 3 else math.inf


def _block_runs(runs: int) -> int:
    return min(_BLOCK_RUNS, 1 + runs // 6)


def _predict_partition(costs: Report, policy: str) -> float:
    by_period: list[float] = costs["predicted_by_period_us"]
    if policy.isdigit():
        return by_period[min(int(policy), len(by_period)) - 1]
    if policy == "never":
        return by_period[-1]
    return float(costs["predicted_doubling_us" if policy == "doubling" else "predicted_us"])


def _time_outside_partitions(runner: ClpaceRunner) -> float:
    """Measures what no flush changes: Python, the runtime, and nodes left to the CPU."""
    rests = []
    for _ in range(_OVERHEAD_RUNS):
        whole_us = _time_runs(runner, 2)[-1]  # the first one follows a report, on cold caches
        models = [report["costs"] for report in runner.reports() if report["costs"]]
        rests.append(whole_us - sum(costs["last_run_us"] for costs in models))
    return float(np.median(rests))


def _time_runs(runner: ClpaceRunner, runs: int) -> list[float]:
    samples = []
    for _ in range(runs):
        before = time.perf_counter_ns()
        runner.infer()
        samples.append((time.perf_counter_ns() - before) / 1e3)
    return samples
