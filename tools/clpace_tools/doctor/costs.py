"""What launches, flushes and transfers cost. These functions run in the worker."""

from dataclasses import replace
from typing import Any

from clpace_tools.doctor.attempt import Bench
from clpace_tools.doctor.checks import PROLOGUES
from clpace_tools.sweep import sweep_workload
from clpace_tools.sweep_experiment import best_fixed

_PERIODS = "1,2,4,8,16"
_RUNS = 18


def sweep_chain(bench: Bench, avoided: frozenset[str]) -> dict[str, Any]:
    """The flush experiment on a chain of small convolutions."""
    workload, options = bench.prepare("chain", avoided | {PROLOGUES})
    sweep = sweep_workload(workload, replace(options, storage="buffer"), _PERIODS, _RUNS)
    (report,) = sweep.partitions
    return {
        "launches": sweep.kernels,
        "costs": {k: v for k, v in report["costs"].items() if isinstance(v, int | float)},
        "points": [point.describe() for point in sweep.points],
        "best_fixed": best_fixed(sweep.points).policy,
        "identical_outputs": not sweep.differing,
    }
