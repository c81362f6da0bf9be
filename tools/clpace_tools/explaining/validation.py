"""How well the models do on layer shapes that they were not fitted to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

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


def contested(layers: Sequence[MeasuredLayer]) -> list[MeasuredLayer]:
    return [layer for layer in layers if len(layer.fastest()) > 1]


def validate(dataset: Dataset) -> Validation:
    """Holds out every layer once, together with all others of its shape."""
    layers = dataset.layers
    shapes = [layer.shape for layer in layers]
    errors: dict[str, list[float]] = {}
    regrets: dict[str, list[float]] = {}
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

        if not (examples := contested(known)):
            continue
        rule = VariantRule(examples)
        wins = Counter(next(iter(layer.fastest())) for layer in examples)
        for layer in contested(unseen):
            fastest = layer.fastest()
            times = model.predict(samples_of([layer]))
            picks = {
                "time model": layer.variant(list(layer.times)[times.argmin()]),
                "rule": rule.pick(layer),
                "usual winner": max(sorted(fastest), key=wins.__getitem__),
            }
            for name, variant in picks.items():
                regrets.setdefault(name, []).append(layer.regret(fastest[variant]))

    def share_within(limit: float) -> dict[str, float]:
        return {name: float(np.less_equal(each, limit).mean()) for name, each in regrets.items()}

    return Validation(
        shapes=len(set(shapes)),
        layers=len(layers),
        contested_layers=len(contested(layers)),
        kernels=len(samples_of(layers)),
        time_error={name: float(np.mean(each)) for name, each in errors.items()},
        close_picks=share_within(CLOSE_ENOUGH),
        exact_picks=share_within(0),
    )
