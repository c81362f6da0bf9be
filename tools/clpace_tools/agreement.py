"""Whether two sets of outputs are the same answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clpace_tools.errors import CommandError
from clpace_tools.model import Array

_FULL_TOLERANCE = 1e-4
_HALF_TOLERANCE = 1e-2
# Each addition in half precision rounds the sum so far, and a layer has up to thousands of them.
_HALF_SUMS_TOLERANCE = 5e-2


@dataclass(frozen=True)
class Agreement:
    error: float  # of the worst output; infinite if shapes, infinities or NaNs differ
    tolerance: float
    measure: str

    @property
    def holds(self) -> bool:
        return self.error <= self.tolerance

    def require(self, model_name: str) -> None:
        if not self.holds:
            raise CommandError(f"{model_name} {self}")

    def describe(self) -> dict[str, object]:
        error = self.error if math.isfinite(self.error) else None
        return {**vars(self), "error": error, "agrees": self.holds}

    def __str__(self) -> str:
        verdict = "matches the CPU runtime to" if self.holds else "differs from the CPU runtime by"
        limit = np.format_float_scientific(self.tolerance, precision=1, trim="-")
        return f"{verdict} {self.error:.1e} {self.measure} (limit {limit})"


def compare(
    outputs: Sequence[Array],
    expected: Sequence[Array],
    *,
    half: bool,
    slack: Sequence[float] = (),
    tolerance: float | None = None,
    half_sums: bool = False,
) -> Agreement:
    """Judges fp32 by its worst element, and fp16, which has outliers by nature, as a whole.

    A quantized model has no single right answer: `slack` gives each of its outputs a tolerance.
    `tolerance` replaces every limit, and leaves the measure of the error as it is.
    """
    if not slack and (half or any(np.asarray(x).dtype == np.float16 for x in expected)):
        usual = _HALF_SUMS_TOLERANCE if half_sums else _HALF_TOLERANCE
        order, measure = 2.0, "relative L2"
    else:
        order, usual, measure = math.inf, _FULL_TOLERANCE, "of the largest output"
    if tolerance is not None:
        usual, slack = tolerance, ()
    if [np.shape(array) for array in outputs] != [np.shape(array) for array in expected]:
        return Agreement(math.inf, usual, measure)
    limits = slack or [usual] * len(expected)
    each = [
        Agreement(_relative_error(output, wanted, order), limit, measure)
        for output, wanted, limit in zip(outputs, expected, limits, strict=True)
    ]
    return max(each, key=lambda x: x.error / x.tolerance, default=Agreement(0, usual, measure))


def _relative_error(output: Array, expected: Array, order: float) -> float:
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
