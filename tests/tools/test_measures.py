import math

import numpy as np
import pytest

from clpace_tools import timing
from clpace_tools.agreement import compare


@pytest.mark.parametrize(
    ("output", "expected", "error"),
    [
        ([1.0, -100.0], [1.5, -100.0], 0.005),
        ([0.0, 0.0], [0.0, 0.0], 0),
        ([1e-9], [0.0], math.inf),
        ([np.nan, 1.0], [1.0, 1.0], math.inf),
        ([1.0, 1.0], [np.nan, 1.0], math.inf),
        ([-np.inf, np.nan, 2.0], [-np.inf, np.nan, 4.0], 0.5),
        ([[1.0, 1.0]], [1.0, 1.0], math.inf),
        (np.uint8([0, 100]), np.uint8([1, 100]), 0.01),
    ],
)
def test_error_is_relative_to_the_largest_output(output, expected, error):
    agreement = compare([np.asarray(output)], [np.asarray(expected)], half=False)
    assert agreement.error == error
    assert agreement.holds == (error == 0)


def test_a_large_output_does_not_hide_a_wrong_small_one():
    outputs, expected = [np.array([1e6]), np.array([1.0])], [np.array([1e6]), np.array([2.0])]
    assert compare(outputs, expected, half=False).error == 0.5


def test_half_precision_is_judged_as_a_whole():
    agreement = compare([np.array([3.0, 4.04])], [np.array([3.0, 4.0])], half=True)
    assert agreement.error == pytest.approx(0.008)
    assert agreement.holds


def test_samplers_take_turns_and_rotate():
    turns = []

    def sampler(name):
        return lambda runs: turns.append(f"{name}{runs}") or [1.0] * runs

    samples = timing.interleave({name: sampler(name) for name in "ab"}, runs=5, block_runs=2)
    assert turns == ["a2", "b2", "b2", "a2", "a1", "b1"]
    assert samples == {"a": [1.0] * 5, "b": [1.0] * 5}


def test_timing_gives_median_and_spread():
    assert timing.Timing.of(range(101)) == timing.Timing(50, 10, 90, 101)


@pytest.mark.parametrize(("settles_after", "runs"), [(0, 3), (40, 40), (math.inf, 200)])
def test_warm_up_waits_for_the_flush_model_within_a_limit(monkeypatch, settles_after, runs):
    monkeypatch.setattr(timing, "_WARM_UP_SECONDS", 0)
    calls = []
    timing.warm_up(lambda: calls.append(None), lambda: len(calls) >= settles_after)
    assert len(calls) == runs


@pytest.mark.parametrize(("settles_after", "expected"), [(0, 3), (17, 17), (10**9, 200)])
def test_warming_up_waits_for_the_flush_model_within_a_limit(monkeypatch, settles_after, expected):
    monkeypatch.setattr(timing, "_WARM_UP_SECONDS", 0)
    runs = []
    timing.warm_up(lambda: runs.append(None), lambda: len(runs) >= settles_after)
    assert len(runs) == expected
