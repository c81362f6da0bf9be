"""Runs the flush experiment on one model, over a range of flush periods."""

import math
from dataclasses import dataclass

from clpace_tools import timing
from clpace_tools.flags import Options
from clpace_tools.moved import former_command
from clpace_tools.runner import ClpaceRunner, Report
from clpace_tools.sweep_experiment import (
    Point,
    differing_outputs,
    longest_partition,
    measure,
    open_runner,
    usual_periods,
)
from clpace_tools.workload import Workload


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    differing: list[str]  # the policies that changed the outputs
    partitions: list[Report]  # under the adaptive policy
    kernels: int  # in the longest partition


def sweep_workload(
    workload: Workload,
    options: Options,
    periods: str | None,
    runs: int,
    settling_seconds: float = math.inf,
) -> Sweep:
    """`periods` is "all", numbers separated by commas, or None for the usual ones."""
    runners = _open_runners(workload, options, periods, settling_seconds)
    points, differing = measure(runners, runs), differing_outputs(runners, workload.has_state)
    adaptive = runners["adaptive"]
    return Sweep(points, differing, adaptive.reports(), longest_partition(adaptive))


def _open_runners(
    workload: Workload, options: Options, periods: str | None, settling_seconds: float
) -> dict[str, ClpaceRunner]:
    learners = {policy: open_runner(workload, options, policy) for policy in ("period", "adaptive")}
    for runner in learners.values():
        timing.warm_up(runner.infer, runner.is_settled, settling_seconds)

    kernels = longest_partition(learners["adaptive"])
    if periods is None:
        chosen = {report["schedule"]["period"] for report in learners["period"].reports()}
        numbers = {*usual_periods(kernels), *(chosen - {None})}
    else:
        numbers = set(range(1, kernels) if periods == "all" else map(int, periods.split(",")))
    policies = [*map(str, sorted(numbers)), "never", "doubling"]
    return {policy: open_runner(workload, options, policy) for policy in policies} | learners


__getattr__ = former_command(__name__)
