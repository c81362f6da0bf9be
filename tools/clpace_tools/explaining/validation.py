"""How well the models do on layer shapes that they were not fitted to."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from sklearn.model_selection import GroupKFold

from clpace_tools.explaining.dataset import Dataset, MeasuredLayer
from clpace_tools.explaining.time_model import Roofline, TimeModel, samples_of, times_of
from clpace_tools.explaining.variant_rule import VariantRule

FOLDS = 5
CLOSE_ENOUGH = 0.05


@dataclass(frozen=True)
class Validation:
    shapes: int
    layers: int
    contested_layers: int  # those that more than one variant can run
    kernels: int
    time_error: dict[str, float]  # by predictor: the mean of |predicted - measured| / measured
    close_picks: dict[str, float]  # by picker: how often its variant is close enough to the fastest
    exact_picks: dict[str, float]
    noise_floor: float | None = None  # the time error of a perfect model, if times were repeated
    repeats: int = 0
    # By order: the kernels timed, on average, until one is close enough to the fastest.
    tries: dict[str, float] = field(default_factory=dict)


def contested(layers: Sequence[MeasuredLayer]) -> list[MeasuredLayer]:
    return [layer for layer in layers if len(layer.fastest()) > 1]


def noise_of(layers: Sequence[MeasuredLayer]) -> list[float]:
    """For each pair of times of one kernel: how far, as a fraction, one is from the true time.

    Both times are off, so they lie the root of two times as far from each other.
    """
    pairs = (pair for x in layers for times in x.repeats.values() for pair in pairwise(times))
    return [abs(a - b) / ((a + b) / 2) / math.sqrt(2) for a, b in pairs]


def validate(dataset: Dataset) -> Validation:
    """Holds out every layer once, together with all others of its shape."""
    layers = dataset.layers
    shapes = [layer.shape for layer in layers]
    errors: dict[str, list[float]] = {}
    regrets: dict[str, list[float]] = {}
    tries: dict[str, list[int]] = {}
    for fold in GroupKFold(FOLDS).split(layers, groups=shapes):
        known, unseen = ([layers[index] for index in part] for part in fold)
        model = TimeModel(known, dataset.compute_units)
        samples = samples_of(unseen)
        predictions = {
            "costs and trees": model.predict(samples),
            "costs alone": model.costs(samples).sum(axis=1),
            "roofline": Roofline(known).predict(samples),
        }
        for name, predicted in predictions.items():
            errors.setdefault(name, []).extend(abs(predicted / times_of(samples) - 1))
        ends = np.cumsum([len(layer.times) for layer in unseen])
        by_layer = np.split(predictions["costs and trees"], ends[:-1])
        orders = {
            layer.signature: [list(layer.times)[index] for index in times.argsort()]
            for layer, times in zip(unseen, by_layer, strict=True)
        }
        for layer in unseen:
            if estimated := _by_estimate(layer):
                tries.setdefault("time model", []).append(_tries(layer, orders[layer.signature]))
                tries.setdefault("cost model", []).append(_tries(layer, estimated))

        if not (examples := contested(known)):
            continue
        rule = VariantRule(examples)
        wins = Counter(next(iter(layer.fastest())) for layer in examples)
        for layer in contested(unseen):
            fastest = layer.fastest()
            picks = {
                "time model": layer.variant(orders[layer.signature][0]),
                "rule": rule.pick(layer),
                "usual winner": max(sorted(fastest), key=wins.__getitem__),
            }
            for name, variant in picks.items():
                regrets.setdefault(name, []).append(layer.regret(fastest[variant]))

    def share_within(limit: float) -> dict[str, float]:
        return {name: float(np.less_equal(each, limit).mean()) for name, each in regrets.items()}

    noise = noise_of(layers)
    return Validation(
        shapes=len(set(shapes)),
        layers=len(layers),
        contested_layers=len(contested(layers)),
        kernels=len(samples_of(layers)),
        time_error={name: float(np.mean(each)) for name, each in errors.items()},
        close_picks=share_within(CLOSE_ENOUGH),
        exact_picks=share_within(0),
        noise_floor=float(np.mean(noise)) if noise else None,
        repeats=len(noise),
        tries={name: float(np.mean(each)) for name, each in tries.items()},
    )


def _by_estimate(layer: MeasuredLayer) -> list[str]:
    """The choices in the compiler's order. Empty if there is none, or the file does not have it."""
    costs = {c: estimate.cost for c in layer.times if (estimate := layer.choices[c].estimate)}
    return sorted(costs, key=costs.__getitem__) if 1 < len(costs) == len(layer.times) else []


def _tries(layer: MeasuredLayer, order: Sequence[str]) -> int:
    return next(n for n, choice in enumerate(order, 1) if layer.regret(choice) <= CLOSE_ENOUGH)
