"""One distinct launch, what has been measured of it, and what is worth measuring next."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from clpace.library import call
from clpace_tools.runner import Report

_FINALISTS = 4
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
    sources: dict[str, str] = field(default_factory=dict)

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
            by_variant.setdefault(_variant(choice), []).append(choice)
        streams = [_in_turn(by_variant.values())]
        # Each variant's best is a starting point, while it is in sight of the overall best.
        leaders = {_variant(choice): choice for choice in reversed(self.ranking())}
        for leader in sorted(leaders.values(), key=self.times.__getitem__):
            if self.times[leader] < 1.3 * min(self.times.values()):
                siblings = by_variant.get(_variant(leader), [])
                streams.append(sorted(siblings, key=partial(_distance, leader)))
        open_choices = set(untried)
        streams.append([choice for choice in favourites if choice in open_choices])
        return list(dict.fromkeys(_in_turn(streams)))[:count]

    def can_run(self, choice: str) -> bool:
        return any(each["choice"] == choice for each in self._call("choices"))

    def kernel_sources(self, choices: Sequence[str]) -> list[str]:
        return list(self._call("sources", choices=choices))

    def measure(self, choices: Sequence[str], rounds: int) -> None:
        for result in self._call("measure", choices=choices, rounds=rounds):
            choice = result["choice"]
            self.sources[choice] = result["source"]
            if "us" in result:
                self.times[choice] = result["us"]
            else:
                self.times.pop(choice, None)
                self.rejected[choice] = result["error"]

    def _call(self, name: str, **arguments: object) -> Any:
        return call(f"launch.{name}", partition=self.partition, launch=self.launch, **arguments)


def layers_of(reports: Iterable[Report]) -> list[Layer]:
    layers: dict[str, Layer] = {}
    for report in reports:
        kernels = report["kernels"] + report["alternatives"]
        for launch, kernel in enumerate(kernels):
            if kernel["signature"] not in layers:
                layers[kernel["signature"]] = _layer(report["id"], launch, kernel)
            layers[kernel["signature"]].uses += 1
        for kernel in kernels:
            layers[kernel["signature"]].replaces = tuple(layers[s] for s in kernel.get("parts", ()))
    return list(layers.values())


def _layer(partition: int, launch: int, kernel: Mapping[str, Any]) -> Layer:
    choices = call("launch.choices", partition=partition, launch=launch)
    offered = [c["choice"] for c in choices if c["cost"] <= _HOPELESS * choices[0]["cost"]]
    return Layer(
        kernel["signature"], partition, launch, kernel["operations"], kernel["bytes"], offered
    )


def _variant(choice: str) -> str:
    return choice.partition(" ")[0]


def _distance(a: str, b: str) -> float:
    """How many doublings of a parameter lead from one choice to another of the same variant."""
    pairs = zip(a.split()[1:], b.split()[1:], strict=True)
    return sum(abs(math.log2(_value(x) / _value(y))) for x, y in pairs)


def _value(parameter: str) -> float:
    return float(parameter.partition("=")[2]) or 0.5


def _in_turn(streams: Iterable[Sequence[str]]) -> list[str]:
    return [choice for choice in chain.from_iterable(zip_longest(*streams)) if choice is not None]
