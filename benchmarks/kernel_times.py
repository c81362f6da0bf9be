"""Times many kernels of built-in networks in little time, as data for `clpace explain`.

    python benchmarks/kernel_times.py NETWORK[:SIZE]... --cache-dir FOLDER [--seconds 90]

It picks choices as `clpace tune` does, and adds to the same measurements file. But building a
kernel takes longer than timing it, so each is timed on all the layers that can run it, and some are
timed again to show the noise.
"""

import argparse
import itertools
import random
import time
from collections.abc import Sequence

import numpy as np

from clpace_models import catalog
from clpace_tools.flags import Options
from clpace_tools.model import Model
from clpace_tools.runner import ClpaceRunner
from clpace_tools.tuning.layer import Layer, layers_of
from clpace_tools.tuning.store import TuningStore

ROUNDS = 7  # as in the tuner's search
MOST_NEW_KERNELS = 5  # in one visit
PROPOSALS = 8


class Kindred:
    """Layers that differ only in their sizes, and so share their kernels."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.choices: list[str] = []

    def propose(self, dice: random.Random) -> None:
        for _ in range(min(len(self.layers) + 1, MOST_NEW_KERNELS)):
            proposals = dice.choice(self.layers).next_choices(PROPOSALS, [])
            if new := [choice for choice in proposals if choice not in self.choices]:
                self.choices.append(dice.choice(new))

    def measure(self, dice: random.Random, deadline: float) -> None:
        for layer in self.layers:
            untried = set(layer.offered) - layer.times.keys() - layer.rejected.keys()
            new = [choice for choice in dict.fromkeys(self.choices) if choice in untried]
            if new and time.monotonic() < deadline:
                again = dice.sample(sorted(layer.times), min(len(layer.times), 1))
                layer.measure(again + new, ROUNDS)


def open_network(argument: str, options: Options) -> ClpaceRunner:
    name, _, size = argument.partition(":")
    network = catalog.build(name, size=int(size) if size else None)
    inputs = [np.zeros(network.input.shape, network.input.dtype)]
    return ClpaceRunner(Model(name, "onnx", network), inputs, options)


def kindreds_of(layers: Sequence[Layer], in_use: dict[str, str]) -> list[Kindred]:
    by_portable_kernel: dict[str, Kindred] = {}
    for layer in layers:
        if layer.offered:
            kindred = by_portable_kernel.setdefault(layer.kernel_sources([])[0], Kindred())
            kindred.layers.append(layer)
            kindred.choices.append(in_use.get(layer.signature, ""))
    return sorted(by_portable_kernel.values(), key=lambda kindred: -len(kindred.layers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--cache-dir", required=True)
    parser.add_argument("--precision")
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    options = Options(precision=arguments.precision, cache_dir=arguments.cache_dir)
    store, dice = TuningStore(options.given()), random.Random(arguments.seed)

    runners = [open_network(network, options) for network in arguments.networks]
    reports = [report for runner in runners for report in runner.reports()]
    layers = layers_of(reports)
    in_use = {it["signature"]: it["variant"] for report in reports for it in report["kernels"]}
    kindreds = kindreds_of(layers, in_use)
    left = deadline - time.monotonic()
    print(f"{len(layers)} layers of {len(kindreds)} kinds, with {left:.0f} s left", flush=True)
    try:
        for visit, kindred in itertools.product(range(1000), kindreds):
            if time.monotonic() > deadline:
                break
            # A kernel that serves only a layer or two yields less for its build.
            if len(kindred.layers) > 2 or visit % 3 == 0:
                kindred.propose(dice)
                kindred.measure(dice, deadline)
    finally:
        store.write_measurements(layers)
    print(f"{sum(len(layer.times) for layer in layers)} times, in {store.measurements_path}")


if __name__ == "__main__":
    main()
