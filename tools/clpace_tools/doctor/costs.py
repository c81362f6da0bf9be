"""What launches, flushes and transfers cost. These functions run in the worker."""

from dataclasses import replace
from typing import Any

import numpy as np

from clpace_tools import timing
from clpace_tools.doctor.attempt import Bench
from clpace_tools.doctor.checks import BLOCK, PROLOGUES
from clpace_tools.sweep import sweep_workload
from clpace_tools.sweep_experiment import best_fixed

_PERIODS = "1,2,4,8,16"
# On a slow driver the sweep takes fewer runs, and its learning policies may not settle.
_LEAST_RUNS, _MOST_RUNS = 3, 18
_SECONDS_PER_POLICY = 0.5
_SETTLING_SECONDS = 3


def sweep_chain(bench: Bench, avoided: frozenset[str]) -> dict[str, Any]:
    """The flush experiment on a chain of small convolutions."""
    workload, options = bench.prepare("chain", avoided | {PROLOGUES, BLOCK})
    options = replace(options, storage="buffer")
    pilot = workload.open(replace(options, flush="never"))
    affordable = _SECONDS_PER_POLICY * 1e6 / min(timing.sample(pilot.infer, 2))
    runs = int(np.clip(affordable, _LEAST_RUNS, _MOST_RUNS))
    sweep = sweep_workload(workload, options, _PERIODS, runs, _SETTLING_SECONDS)
    (report,) = sweep.partitions
    costs = report["costs"] or {}
    return {
        "launches": sweep.kernels,
        "settled": report["schedule"]["settled"],
        "costs": {key: value for key, value in costs.items() if isinstance(value, int | float)},
        "points": [point.describe() for point in sweep.points],
        "best_fixed": best_fixed(sweep.points).policy,
        "identical_outputs": not sweep.differing,
    }
