"""Timing that is fair between contenders: warmed up, interleaved in blocks, and with its spread."""

import gc
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from clpace_tools.output import duration

Sampler = Callable[[int], Sequence[float]]  # times that many runs, each in microseconds
_Key = TypeVar("_Key")

_BLOCK_RUNS = 20
_LEAD_IN_SECONDS = 0.02
_WARM_UP_SECONDS = 0.3
_MIN_WARM_UP_RUNS = 3
_MAX_SETTLING_RUNS = 200


@dataclass(frozen=True)
class Timing:
    median_us: float
    p10_us: float
    p90_us: float
    runs: int

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Timing":
        median, p10, p90 = np.percentile(samples, [50, 10, 90]).tolist()
        return cls(median, p10, p90, len(samples))

    def spread(self) -> str:
        return f"{duration(self.p10_us)} to {duration(self.p90_us)}"

    def __str__(self) -> str:
        return f"{duration(self.median_us)} (median of {self.runs}; middle 80%: {self.spread()})"


def warm_up(
    infer: Callable[[], object],
    is_settled: Callable[[], bool] = lambda: True,
    settling_seconds: float = math.inf,
) -> None:
    """Runs until clocks and caches are up and, within a limit, until the flush model is settled."""
    start = time.perf_counter()
    runs = 0
    while (
        runs < _MIN_WARM_UP_RUNS
        or time.perf_counter() - start < _WARM_UP_SECONDS
        or (
            runs < _MAX_SETTLING_RUNS
            and time.perf_counter() - start < settling_seconds
            and not is_settled()
        )
    ):
        infer()
        runs += 1


def settle(infer: Callable[[], object], is_settled: Callable[[], bool], seconds: float) -> None:
    """Runs until the flush model is settled, or for that long."""
    start = time.perf_counter()
    while time.perf_counter() - start < seconds and not is_settled():
        infer()


def sample(infer: Callable[[], object], runs: int) -> list[float]:
    """Times each of `runs` calls, after untimed ones that win the device back from a peer."""
    start = time.perf_counter()
    while time.perf_counter() - start < _LEAD_IN_SECONDS:
        infer()
    samples = []
    gc.disable()
    try:
        for _ in range(runs):
            before = time.perf_counter_ns()
            infer()
            samples.append((time.perf_counter_ns() - before) / 1e3)
    finally:
        gc.enable()
    return samples


def interleave(
    samplers: Mapping[_Key, Sampler], runs: int, block_runs: int = _BLOCK_RUNS
) -> dict[_Key, list[float]]:
    """Lets the samplers take turns, so that a change in clocks or load falls on all alike."""
    samples: dict[_Key, list[float]] = {key: [] for key in samplers}
    order = list(samplers)
    for done in range(0, runs, block_runs):
        for key in order:
            samples[key] += samplers[key](min(block_runs, runs - done))
        order = order[1:] + order[:1]
    return samples
