"""Predicts a kernel's time: a sum of named costs for each variant, which a forest corrects."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor

from clpace_tools.explaining.dataset import MeasuredLayer, launch_features
from clpace_tools.model import Array

Sample = tuple[MeasuredLayer, str]

COSTS = (
    "starting the kernel",
    "memory traffic",
    "arithmetic on the busiest unit",
    "loads of the items",
    "loads of the work groups",
    "one item's chain of steps",
    "one item's arithmetic",
    "one item's tile",
    "starting items",
    "starting work groups",
    "adding up split sums",
    "traffic of the busiest unit",
    "operations on the busiest unit",
    "loads of the prologue",
    "waves of work groups",
    "each wave's steps",
    "each wave's stages",
    "waiting for loads",
    "waiting for the prologue",
    "each wave's arithmetic",
    "the epilogue",
)
_LEAST_SAMPLES = 8
_PULL_OF_USUAL_PRICES = 0.03
_OUTLIER = 0.05  # as a relative error
_REWEIGHTINGS = 3
_MOST_STEPS = 10_000


def samples_of(layers: Sequence[MeasuredLayer]) -> list[Sample]:
    return [(layer, choice) for layer in layers for choice in layer.times]


def times_of(samples: Sequence[Sample]) -> Array:
    return np.array([layer.times[choice] for layer, choice in samples])


class TimeModel:
    def __init__(self, layers: Sequence[MeasuredLayer], compute_units: int) -> None:
        self._compute_units = compute_units
        samples = samples_of(layers)
        features, times = self._features(samples), times_of(samples)
        amounts = np.array([_amounts(each) for each in features])
        variants = np.array([layer.variant(choice) for layer, choice in samples])
        self._pooled_prices = _prices(amounts, times)
        self._prices = {
            variant: _prices(amounts[chosen], times[chosen], self._pooled_prices)
            for variant in np.unique(variants)
            if (chosen := variants == variant).sum() >= _LEAST_SAMPLES
        }
        self._names = sorted({name for each in features for name in each})
        costs = self._costs(samples, features)
        self._trees = ExtraTreesRegressor(
            n_estimators=60, max_features=0.3, min_samples_leaf=2, random_state=0
        ).fit(self._inputs(features, costs), np.log(times / costs.sum(axis=1)))

    def costs(self, samples: Sequence[Sample]) -> Array:
        """Microseconds for each sample and each of COSTS, before the correction."""
        return self._costs(samples, self._features(samples))

    def predict(self, samples: Sequence[Sample]) -> Array:
        features = self._features(samples)
        costs = self._costs(samples, features)
        correction = np.exp(self._trees.predict(self._inputs(features, costs)))
        return np.asarray(costs.sum(axis=1) * correction)

    def _features(self, samples: Sequence[Sample]) -> list[dict[str, float]]:
        return [
            layer.features
            | launch_features(layer, choice, self._compute_units)
            | {f"is {layer.variant(choice)}": 1}
            for layer, choice in samples
        ]

    def _costs(self, samples: Sequence[Sample], features: Sequence[dict[str, float]]) -> Array:
        prices = [
            self._prices.get(layer.variant(choice), self._pooled_prices)
            for layer, choice in samples
        ]
        return np.maximum(np.multiply(prices, [_amounts(each) for each in features]), 1e-9)

    def _inputs(self, features: Sequence[dict[str, float]], costs: Array) -> Array:
        total = costs.sum(axis=1, keepdims=True)
        plain = [[each.get(name, 0) for name in self._names] for each in features]
        estimates = np.array([[each["estimate"]] for each in features])
        return np.hstack([np.log1p(np.hstack([plain, total, estimates / total])), costs / total])


class Roofline:
    """The baseline: the best launch time, arithmetic rate and bandwidth that any kernel reached."""

    def __init__(self, layers: Sequence[MeasuredLayer]) -> None:
        samples = samples_of(layers)
        self._rates = (self._work(samples) / times_of(samples)[:, None]).max(axis=0)

    def predict(self, samples: Sequence[Sample]) -> Array:
        return np.asarray((self._work(samples) / self._rates.clip(1e-9)).max(axis=1))

    @staticmethod
    def _work(samples: Sequence[Sample]) -> Array:
        return np.array([[1, x.features["operations"], x.features["bytes"]] for x, _ in samples])


def _amounts(features: dict[str, float]) -> list[float]:
    """How much of each of COSTS a kernel incurs."""
    items, steps = features["items on the busiest unit"], features["steps per item"]
    tile, waves, loads = features["tile"], features["waves"], features["loads per step"]
    prologue_loads = steps * features["rows per item"] * features["prologue's window"]
    return [
        1,
        features["bytes"],
        items * steps * tile,
        items * steps * loads,
        features["loads on the busiest unit"],
        steps,
        steps * tile,
        tile,
        items,
        features["work groups"],
        items * tile * (features.get("split", 1) > 1),
        features["bytes on the busiest unit"],
        features["operations on the busiest unit"],
        items * prologue_loads,
        waves,
        waves * steps,
        waves * steps / features.get("stage", features.get("ahead", 1)),
        waves * steps * loads,
        waves * prologue_loads,
        waves * features["operations per item"],
        waves * tile * features["epilogue's terms"],
    ]


def _prices(amounts: Array, times: Array, usual: Array | None = None) -> Array:
    """Microseconds per unit of each cost: none negative, with the least relative error.

    What the times leave open stays near the `usual` prices. Outliers count for less in each round.
    """
    varies = np.ptp(amounts, axis=0) > 0
    varies[0] = True  # the cost of starting stands for all that never vary
    relative = amounts * varies / times[:, None]
    scale = relative.max(axis=0).clip(1e-9)
    pull = np.eye(len(COSTS)) * (0 if usual is None else _PULL_OF_USUAL_PRICES)
    anchors = pull @ (scale if usual is None else usual * scale)
    weights = np.ones(len(times))
    for _ in range(_REWEIGHTINGS):
        rows = np.vstack([relative / scale * weights[:, None], pull])
        prices = nnls(rows, np.concatenate([weights, anchors]), maxiter=_MOST_STEPS)[0] / scale
        weights = np.sqrt(_OUTLIER / np.maximum(abs(relative @ prices - 1), _OUTLIER))
    return np.asarray(prices * varies)
