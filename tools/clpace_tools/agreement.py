"""Whether two sets of outputs are the same answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clpace_tools.errors import CommandError
from clpace_tools.model import Array

_FULL_TOLERANCE = 1e-4
_HALF_TOLERANCE = 1e-2
# Each addition in half precision rounds the sum so far, and a layer has up to thousands of them.
_HALF_SUMS_TOLERANCE = 5e-2
# The multiple of the CPU's own spread that is allowed, and the most that it may come to. The CPU's
# float paths share the order of most sums, so they are closer together than clpace is to them.
_FLOAT_ALLOWANCE = 4, 1e-2
_QUANTIZED_ALLOWANCE = 1.5, 0.5


@dataclass(frozen=True)
class Agreement:
    error: float  # of the worst output; infinite if shapes, infinities or NaNs differ
    tolerance: float
    measure: str
    spread: float | None = None  # between the CPU's own paths, in that output, if they were run
    is_empty: bool = False  # the CPU's outputs hold no finite value, so nothing was compared

    @property
    def holds(self) -> bool:
        return self.error <= self.tolerance and not self.is_empty

    def require(self, model_name: str) -> None:
        if not self.holds:
            raise CommandError(f"{model_name} {self}")

    def describe(self) -> dict[str, object]:
        error = self.error if math.isfinite(self.error) else None
        return {**vars(self), "error": error, "agrees": self.holds}

    def __str__(self) -> str:
        if self.is_empty:
            return "was not checked: its outputs are empty or not finite. Give --input real data"
        verdict = "matches the CPU runtime to" if self.holds else "differs from the CPU runtime by"
        limit = np.format_float_scientific(self.tolerance, precision=1, trim="-")
        spread = "" if self.spread is None else f"; the CPU's own paths differ by {self.spread:.1e}"
        return f"{verdict} {self.error:.1e} {self.measure} (limit {limit}{spread})"


def compare(
    outputs: Sequence[Array],
    expected: Sequence[Array],
    *,
    half: bool,
    slack: Sequence[float] = (),
    tolerance: float | None = None,
    half_sums: bool = False,
    others: Sequence[Sequence[Array]] = (),
) -> Agreement:
    """Judges fp32 by its worst element, and fp16, which has outliers by nature, as a whole.

    A quantized model has no single right answer: `slack` gives each of its outputs a tolerance.
    `others` are answers as right as `expected`. The error is to the nearest, and the limit grows
    with their spread. `tolerance` replaces every limit, and leaves the error as it is.
    """
    if not slack and (half or any(np.asarray(x).dtype == np.float16 for x in expected)):
        usual = _HALF_SUMS_TOLERANCE if half_sums else _HALF_TOLERANCE
        order, measure = 2.0, "relative L2"
    else:
        order, usual, measure = math.inf, _FULL_TOLERANCE, "of the largest output"
    multiple, most = _QUANTIZED_ALLOWANCE if slack else _FLOAT_ALLOWANCE

    def judge(index: int) -> Agreement:
        wanted, rivals = expected[index], [answer[index] for answer in others]
        error = min(_relative_error(outputs[index], each, order) for each in [wanted, *rivals])
        gaps = (_relative_error(rival, wanted, order) for rival in rivals)
        spread = max(filter(math.isfinite, gaps), default=None)
        least = slack[index] if slack else usual if order == 2 else min(usual, _half_step(wanted))
        limit = max(least, min(multiple * (spread or 0), most))
        return Agreement(error, tolerance or limit, measure, spread)

    blank = Agreement(math.inf, tolerance or usual, measure)
    if len(outputs) != len(expected):
        return blank
    worst = max(map(judge, range(len(expected))), key=lambda x: x.error / x.tolerance, default=None)
    is_empty = not any(np.isfinite(array).any() for array in expected)
    if worst is None or (worst.holds and is_empty):
        return replace(blank, error=0.0, is_empty=True)
    return worst


def _half_step(expected: Array) -> float:
    """An index that is off by one is wrong, however large it is."""
    if np.asarray(expected).dtype.kind not in "iu":
        return math.inf
    return 0.5 / float(np.abs(np.asarray(expected, np.float64)).max(initial=1))


def _relative_error(output: Array, expected: Array, order: float) -> float:
    if np.shape(output) != np.shape(expected):
        return math.inf
    with np.errstate(invalid="ignore"):  # a wrong kernel may leave signalling NaNs
        output, expected = (np.asarray(array, np.float64).ravel() for array in (output, expected))
    finite = np.isfinite(expected)
    if not np.array_equal(output[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = output[finite] - expected[finite]
    if not difference.any():
        return 0.0
    scale = float(np.linalg.norm(expected[finite], order))
    if scale == 0 or not np.isfinite(difference).all():
        return math.inf
    return float(np.linalg.norm(difference, order)) / scale
