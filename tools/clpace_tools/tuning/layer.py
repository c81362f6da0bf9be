"""One distinct launch, what has been measured of it, and what is worth measuring next."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, zip_longest

from clpace import _core
from clpace_tools.runner import Report
from clpace_tools.tuning import featureless
from clpace_tools.tuning.features import (
    MAX_COST,
    Build,
    ChoiceFeatures,
    Estimate,
    Geometry,
    LayerFeatures,
)

_FINALISTS = 4
_EARLIER_TIMES_KEPT = 3
# Choices estimated this many times slower than the best are not worth compiling.
_HOPELESS = 4


@dataclass
class Layer:
    signature: str
    partition: int
    launch: int
    operations: float
    bytes: float
    offered: list[str]  # the most promising first
    uses: int = 0
    replaces: tuple["Layer", ...] = ()  # for a fusion: the launches whose work it does
    times: dict[str, float] = field(default_factory=dict)  # in microseconds
    rejected: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the digest of each choice's kernel
    features: LayerFeatures | None = None
    choices: dict[str, ChoiceFeatures] = field(default_factory=dict)  # the hopeless ones too
    earlier: dict[str, list[float]] = field(default_factory=dict)  # times of the same kernels

    def __post_init__(self) -> None:
        for choice in set(self.offered) - self.choices.keys():
            self.choices[choice] = featureless.choice_features(choice)

    def ranking(self) -> list[str]:
        return sorted(self.times, key=self.times.__getitem__)

    def weight(self) -> float:
        """Its share of an inference, as far as that is known."""
        return self.uses * min(self.times.values(), default=math.inf)

    def pays(self, launch_us: float) -> bool:
        """False for a fusion that loses to its parts. No launch is shorter than its enqueue."""

        def time(layer: Layer) -> float:
            return max(launch_us, min(layer.times.values(), default=math.inf))

        return not self.replaces or time(self) < sum(map(time, self.replaces))

    def finalists(self) -> list[str]:
        return self.ranking()[:_FINALISTS]

    def next_choices(self, count: int, favourites: Sequence[str]) -> list[str]:
        """Draws in turn on the estimate, on neighbours of the best, and on others' winners."""
        untried = [c for c in self.offered if c not in self.times and c not in self.rejected]
        by_variant: dict[str, list[str]] = {}
        for choice in untried:
            by_variant.setdefault(self.choices[choice].variant, []).append(choice)
        streams = [_in_turn(by_variant.values())]
        # Each variant's best is a starting point, while it is in sight of the overall best.
        leaders = {self.choices[choice].variant: choice for choice in reversed(self.ranking())}
        for leader in sorted(leaders.values(), key=self.times.__getitem__):
            if self.times[leader] < 1.3 * min(self.times.values()):
                siblings = by_variant.get(self.choices[leader].variant, [])
                streams.append(sorted(siblings, key=partial(self._distance, leader)))
        open_choices = set(untried)
        streams.append([choice for choice in favourites if choice in open_choices])
        return list(dict.fromkeys(_in_turn(streams)))[:count]

    def kernel_sources(self, choices: Sequence[str]) -> list[str]:
        return _core.trial_sources(self.partition, self.launch, choices)

    def measure(self, choices: Sequence[str], rounds: int) -> None:
        for result in _core.measure(self.partition, self.launch, choices, rounds):
            self.sources[result.choice] = result.source
            if result.error:
                self.times.pop(result.choice, None)
                self.rejected[result.choice] = result.error
            else:
                self._record(result)

    def find_geometries(self, choices: Sequence[str]) -> None:
        """Builds nothing."""
        if new := [choice for choice in choices if self.choices[choice].geometry is None]:
            grids = _core.grids(self.partition, self.launch, new)
            for choice, grid in zip(new, grids, strict=True):
                self.choices[choice] = replace(self.choices[choice], geometry=_geometry(grid))

    def _record(self, result: _core.Measurement) -> None:
        choice, known = result.choice, self.choices[result.choice]
        earlier = self.earlier.pop(choice, [])
        if choice in self.times and known.build and known.build.source == result.source:
            self.earlier[choice] = [*earlier, self.times[choice]][-_EARLIER_TIMES_KEPT:]
        self.times[choice] = result.us
        build = Build(result.source, result.local_bytes, result.private_bytes)
        self.choices[choice] = replace(known, geometry=_geometry(result), build=build)

    def _distance(self, a: str, b: str) -> float:
        return self.choices[a].distance(self.choices[b])


def layers_of(reports: Iterable[Report], avoided: Collection[str] = ()) -> list[Layer]:
    """Nothing that is `avoided` is offered, so a layer can be left with no choice."""
    layers: dict[str, Layer] = {}
    for report in reports:
        listed = _core.layers(report["id"]) if report["launches"] else []
        for launch, each in enumerate(listed):
            if each.signature not in layers:
                layers[each.signature] = _layer(report["id"], launch, each, avoided)
            layers[each.signature].uses += 1
        for each in listed:
            layers[each.signature].replaces = tuple(layers[part] for part in each.parts)
    return list(layers.values())


def _layer(partition: int, launch: int, layer: _core.Layer, avoided: Collection[str]) -> Layer:
    choices = [each for each in _core.offers(partition, launch) if each.variant not in avoided]
    if layer.parts and "prologues" in avoided:
        choices = []
    return Layer(
        layer.signature,
        partition,
        launch,
        layer.operations,
        layer.bytes,
        offered=[each.choice for each in choices if each.cost <= _HOPELESS * choices[0].cost],
        features=LayerFeatures(
            operation=layer.operation,
            window=layer.window,
            stride=layer.stride,
            input_shapes=layer.input_shapes,
            output_shape=layer.output_shape,
            bits=16 if layer.half else 32,
            has_prologue=bool(layer.parts),
            epilogue_terms=layer.epilogue_terms,
            parts=layer.parts,
        ),
        choices={each.choice: _features(each) for each in choices},
    )


def _features(offer: _core.Offer) -> ChoiceFeatures:
    estimate = Estimate(min(offer.cost, MAX_COST), offer.registers, offer.sums)
    return ChoiceFeatures(offer.variant, offer.parameters, estimate=estimate)


def _geometry(launch: _core.Grid | _core.Measurement) -> Geometry:
    down, across, deep = launch.groups
    return Geometry(launch.group_size, down * across * deep, (down, across, deep))


def _in_turn(streams: Iterable[Sequence[str]]) -> list[str]:
    return [choice for choice in chain.from_iterable(zip_longest(*streams)) if choice is not None]
