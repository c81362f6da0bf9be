"""Checks the learned flush policies against every fixed period. See docs/flush-measurements.md.

With OPENCL_LAYERS naming a layer that exports `deferred_costs` and `deferred_counts`, it goes
through the cost settings. Without one, it measures the driver as it is.
"""

import ctypes
import json
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from flush_summary import Cell, print_summary

from clpace_tools import sweep_experiment as experiment
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.runner import ClpaceRunner
from clpace_tools.workload import Workload, load_workload

# Per enqueue, per flush and per kernel flushed, in µs. From device-bound to host-bound on a GPU.
DEFAULT_COSTS = ["0,5,0", "2,20,0.5", "5,150,1", "15,60,3", "40,150,10", "80,30,20", "100,400,20"]
BASELINES = ["never", "2", "10", "24", "doubling"]
FINALISTS = 3
MOST_SETTLING_RUNS = 400
RUNS_AFTER_CHANGE = 150


class Layer:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)

    def set_costs(self, setting: str) -> None:
        values = [float(text) for text in setting.split(",")]
        (ctypes.c_double * len(values)).in_dll(self._library, "deferred_costs")[:] = values

    def flushes(self) -> int:
        return int((ctypes.c_int64 * 2).in_dll(self._library, "deferred_counts")[1])


def state(runner: ClpaceRunner) -> list[dict[str, Any]]:
    return [{key: report[key] for key in ("schedule", "costs")} for report in runner.reports()]


def relative_to(base: str, samples: dict[str, list[float]]) -> dict[str, float]:
    """Compares within each round. On a machine with two speeds, a median may land on either."""
    return {
        policy: float(np.median(np.divide(times, samples[base])))
        for policy, times in samples.items()
    }


@dataclass
class Bench:
    """One model. Its fixed policies and one adaptive interpreter live through every setting."""

    workload: Workload
    options: Options
    layer: Layer | None
    every_period: bool

    def __post_init__(self) -> None:
        self.live = self.cold_runner("adaptive")
        self.settle(self.live)
        kernels = experiment.longest_partition(self.live)
        periods = range(1, kernels) if self.every_period else experiment.usual_periods(kernels)
        policies = dict.fromkeys([*map(str, periods), *BASELINES])
        self.fixed = {p: experiment.open_runner(self.workload, self.options, p) for p in policies}
        # How far it lies from the other `never` is the noise.
        self.twin = experiment.open_runner(self.workload, self.options, "never")

    def cold_runner(self, policy: str) -> ClpaceRunner:
        for saved in Path(str(self.options.cache_dir)).glob("flush/*"):
            saved.unlink()
        return experiment.open_runner(self.workload, self.options, policy)

    @staticmethod
    def settle(runner: ClpaceRunner) -> list[float]:
        """Returns the time of each run on the way, but the one that opening a runner makes."""
        times_us: list[float] = []
        while not runner.is_settled() and len(times_us) < MOST_SETTLING_RUNS:
            start = time.perf_counter()
            runner.infer()
            times_us.append(1e6 * (time.perf_counter() - start))
        return times_us

    def follow_change(self) -> int:
        """Returns the last run, since the costs changed, that left the live interpreter moving."""
        last_move = 0
        before = self.live.reports()[0]["schedule"]
        for run in range(1, RUNS_AFTER_CHANGE + 1):
            self.live.infer()
            after = self.live.reports()[0]["schedule"]
            if not before["settled"] or after["flush_after"] != before["flush_after"]:
                last_move = run
            before = after
        return last_move

    def counts_agree(self, runner: ClpaceRunner) -> bool:
        if self.layer is None or not runner.is_settled():
            return True
        planned = sum(len(report["schedule"]["flush_after"]) for report in runner.reports())
        before = self.layer.flushes()
        runner.infer()
        return self.layer.flushes() - before == planned

    def measure(self, setting: str, deadline: float) -> Cell:
        cell: Cell = {"model": Path(self.workload.model.name).stem, "costs": setting}
        if self.layer is not None:
            self.layer.set_costs(setting)
            cell["runs_after_change"] = self.follow_change()
        learners = {policy: self.cold_runner(policy) for policy in ("period", "adaptive")}
        learning_us = [self.settle(runner) for runner in learners.values()]
        cell["cold_runs"] = 1 + max(map(len, learning_us))
        cell["slowest_learning_us"] = max(map(max, learning_us))
        cell["at_settling"] = {policy: state(runner) for policy, runner in learners.items()}

        def runs_within(share: float, policies: int, least: int) -> int:
            run_us = experiment.predict(learners["adaptive"].reports(), "10") or 1e3
            return max(least, int(share * (deadline - time.monotonic()) * 1e6 / run_us / policies))

        # The sweep finds the best periods. They are timed afresh, since the least of many noisy
        # medians is biased low.
        everyone = self.fixed | learners
        samples = experiment.sample_in_turn(everyone, runs_within(0.4, len(everyone), 3))
        points = experiment.with_predictions(everyone, experiment.summarize(samples))
        fixed = [point.policy for point in points if point.is_fixed]
        finalists = sorted(fixed, key=relative_to("adaptive", samples).__getitem__)[:FINALISTS]
        rivals = {policy: self.fixed[policy] for policy in [*finalists, *BASELINES]} | learners
        rivals |= {"live": self.live, "twin": self.twin}
        final = experiment.sample_in_turn(rivals, runs_within(0.9, len(rivals), 9))
        return cell | {
            "device": self.live.reports()[0]["device"],
            "sweep": [point.describe() for point in points],
            "mean_error": experiment.mean_error(points),
            "final": {p: vars(timing) for p, timing in experiment.summarize(final).items()},
            "to_adaptive": relative_to("adaptive", final),
            "at_end": {policy: state(rivals[policy]) for policy in (*learners, "live")},
            "counts_agree": all(map(self.counts_agree, rivals.values())),
            "identical": not experiment.differing_outputs(rivals),
        }


def main(
    models: list[str],
    costs: Annotated[list[str], typer.Option(help="A setting; repeat it.")] = DEFAULT_COSTS,
    seconds: Annotated[float, typer.Option(help="About how long to take in all.")] = 300,
    every_period: Annotated[bool, typer.Option(help="Or about a dozen, spread out.")] = True,
    starts: Annotated[int, typer.Option(help="Cold starts at each setting.")] = 1,
    model_format: str | None = None,
    device: str | None = None,
    programs: Annotated[Path | None, typer.Option(help="A cache's programs folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="A JSON file for every detail.")] = None,
) -> None:
    end = time.monotonic() + seconds
    # A layer may only count unless it starts with costs.
    os.environ.setdefault("DEFERRED_COSTS_US", "0,0,0")
    layer = Layer(os.environ["OPENCL_LAYERS"]) if os.environ.get("OPENCL_LAYERS") else None
    settings = starts * (costs if layer else ["unmodified"])
    cells: list[Cell] = []
    with tempfile.TemporaryDirectory() as cache_dir:
        options = Options(device=device, cache_dir=cache_dir, log_level="error")
        if programs:
            shutil.copytree(programs, Path(cache_dir) / "programs")
        for model in models:
            if layer:
                layer.set_costs(settings[-1])
            started = time.monotonic()
            workload = load_workload(model, ModelFlags(format=model_format))
            bench = Bench(workload, options, layer, every_period)
            print(f"{model}: opened in {time.monotonic() - started:.1f} s", flush=True)
            for setting in settings:
                now = time.monotonic()
                share = (end - now) / (len(models) * len(settings) - len(cells))
                cells.append(bench.measure(setting, now + share))
                if out:
                    out.write_text(json.dumps({"version": 1, "cells": cells}))
            del bench
    raise typer.Exit(0 if print_summary(cells) else 1)


if __name__ == "__main__":
    typer.run(main)
