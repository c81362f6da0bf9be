"""A small decision tree that says which variant wins, from a layer's shape alone."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from clpace_tools.explaining.dataset import MeasuredLayer
from clpace_tools.model import Array

_MOST_LEAVES = 8
_LEAST_LAYERS_PER_LEAF = 3
# Beyond this, a variant has simply lost; by how much should not shape the tree.
_WORST_REGRET = 0.1

_Bounds = dict[str, tuple[float, float]]


class VariantRule:
    """Learns each variant's loss against the fastest, so that near ties do not cost it leaves."""

    def __init__(self, layers: Sequence[MeasuredLayer]) -> None:
        self._variants = sorted({variant for layer in layers for variant in layer.fastest()})
        self._names = list(layers[0].features)
        self._tree = DecisionTreeRegressor(
            max_leaf_nodes=_MOST_LEAVES, min_samples_leaf=_LEAST_LAYERS_PER_LEAF, random_state=0
        ).fit([list(x.features.values()) for x in layers], [self._losses(x) for x in layers])

    def pick(self, layer: MeasuredLayer) -> str:
        """The best of the variants that can run the layer."""
        expected = self._tree.predict([list(layer.features.values())]).ravel()
        losses = dict(zip(self._variants, expected, strict=True))
        return min(sorted(layer.fastest()), key=lambda variant: losses.get(variant, math.inf))

    def rules(self) -> list[str]:
        return [
            f"{variant} {_condition(bounds)} ({layers} layers)"
            for variant, bounds, layers in self._branches(0, {})
        ]

    def _losses(self, layer: MeasuredLayer) -> Array:
        regrets = {variant: layer.regret(choice) for variant, choice in layer.fastest().items()}
        return np.minimum([regrets.get(v, math.inf) for v in self._variants], _WORST_REGRET)

    def _branches(self, node: int, bounds: _Bounds) -> Iterator[tuple[str, _Bounds, int]]:
        """Each part of the tree that has one winner."""
        tree = self._tree.tree_
        below: list[tuple[str, _Bounds, int]] = []
        if tree.children_left[node] >= 0:
            name, threshold = self._names[tree.feature[node]], tree.threshold[node]
            low, high = bounds.get(name, (-math.inf, math.inf))
            below += self._branches(tree.children_left[node], bounds | {name: (low, threshold)})
            below += self._branches(tree.children_right[node], bounds | {name: (threshold, high)})
        if len({variant for variant, _, _ in below}) > 1:
            yield from below
        else:
            yield self._variants[tree.value[node].argmin()], bounds, tree.n_node_samples[node]


def _condition(bounds: _Bounds) -> str:
    def number(value: float) -> str:
        return f"{math.floor(value):,}" if value >= 10 else f"{value:.2g}"

    clauses = [
        f"{name} > {number(low)}"
        if high == math.inf
        else f"{f'{number(low)} < ' if low > -math.inf else ''}{name} ≤ {number(high)}"
        for name, (low, high) in bounds.items()
    ]
    return f"if {' and '.join(clauses)}" if clauses else "always"
