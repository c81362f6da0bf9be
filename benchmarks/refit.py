"""Refits the cost model's prices for one family of GPUs. See docs/cost-model.md.

    python benchmarks/refit.py measure TIMES.json [--precision fp16] [--seconds 300]
    python benchmarks/refit.py fit TIMES.json... [--write]

`measure` adds to the file. `fit` runs no kernel, so a recorded device will do for it.
"""

import argparse
import json
import math
import os
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import clpace
from clpace import _core

Floats = NDArray[np.float64]

FORMAT, VERSION = "clpace-product-times", 1
PRICES = Path(__file__).parents[1] / "csrc/device/prices.cc"
ROW = re.compile(r'    \{"(.*)", "(.*)", \{(.*), \{(.*)\}\}\},\n')
# Where work, traffic and waits begin among the terms of device/prices.h.
LANES = (7, 11, 13)
# What a profiling event adds to a kernel's time, and a network does not pay.
EVENT_US = 0.5
KERNELS_PER_TURN, ROUNDS = 12, 8
# A choice is worth timing if it is estimated to be within this factor of its variant's best.
REACH = 1.6
LEAST_TIMES = 40

# Rows, depth and columns of matrix products, which have a bias and a residual.
PRODUCTS = """
    197x768x2304 197x768x768 197x768x3072 197x3072x768 128x384x1152 128x384x384 128x384x1536
    128x1536x384 1500x384x1152 1500x384x384 1500x384x1536 1500x1536x384 3136x96x384 3136x384x96
    784x192x768 784x768x192 196x384x1536 196x1536x384 49x768x3072 49x3072x768 3136x64x256
    3136x256x64 784x512x128 784x128x512 196x256x1024 196x1024x256 49x2048x512 49x512x2048
    100352x64x256 100352x256x64 25088x128x512 25088x512x128 6272x256x1024 6272x1024x256
    1568x512x2048 1568x2048x512 12544x32x16 3136x24x144 196x64x384 49x960x160 16x768x768
"""
# Images, their side, input and output channels, window and stride of convolutions with a ReLU.
CONVOLUTIONS = """
    1x56x64x64x3x1 1x28x128x128x3x1 1x14x256x256x3x1 1x7x512x512x3x1 1x56x64x128x3x2
    1x56x128x128x3x2 1x28x256x256x3x2 1x14x512x512x3x2 1x14x256x512x3x2 32x56x64x64x3x1
    32x28x128x128x3x1 32x14x256x256x3x1 32x7x512x512x3x1 32x28x256x256x3x2 4x28x128x128x3x1
    1x55x16x64x3x1 1x13x64x256x3x1 1x104x64x64x3x1 1x224x3x64x7x2 8x224x3x64x7x2 32x224x3x64x7x2
"""


def model_of(shape: str) -> bytes:
    def constant(name: str, *sizes: int) -> TensorProto:
        return numpy_helper.from_array(np.full(sizes, 0.01, np.float32), name)

    node = helper.make_node
    sizes = [int(size) for size in shape.split("x")]
    if len(sizes) == 3:
        rows, depth, columns = sizes
        inputs = {"x": [1, rows, depth], "residual": [1, rows, columns]}
        constants = [constant("w", depth, columns), constant("b", columns)]
        nodes = [node("MatMul", ["x", "w"], ["p"]), node("Add", ["p", "b"], ["q"])]
        nodes.append(node("Add", ["q", "residual"], ["y"]))
    else:
        images, side, depth, columns, window, stride = sizes
        # Only a network's own input has its channels first.
        order = [0, 1, 2, 3] if depth == 3 else [0, 3, 1, 2]
        inputs = {"x": [images, depth, side, side] if depth == 3 else [images, side, side, depth]}
        constants = [constant("w", columns, depth, window, window), constant("b", columns)]
        nodes = [
            node("Transpose", ["x"], ["i"], perm=order),
            node("Conv", ["i", "w", "b"], ["p"], pads=[window // 2] * 4, strides=[stride] * 2),
            node("Relu", ["p"], ["q"]),
            node("Transpose", ["q"], ["y"], perm=[0, 2, 3, 1]),
        ]
    edges = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()]
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, shape, edges, [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)
    return model.SerializeToString()


class Layer:
    """A product whose input and output are in the formats of a network's inner tensors."""

    def __init__(self, shape: str, precision: str) -> None:
        os.environ["CLPACE_FORCE_VARIANT"] = "staged_edges"
        self.name = f"{precision} {shape}"
        as_written = onnxruntime.SessionOptions()
        as_written.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = clpace.create_session(model_of(shape), as_written, precision=precision)
        partition = _core.partition_ids()[-1]
        operations = [layer.operation for layer in _core.layers(partition)]
        self.place = partition, next(i for i, it in enumerate(operations) if it != "map")
        self.offers = _core.offers(*self.place)

    def promising(self) -> dict[str, float]:
        """Each choice's estimate over that of its variant's best, for variants that may win."""
        least = {offer.variant: offer.cost for offer in reversed(self.offers)}
        return {
            offer.choice: offer.cost / least[offer.variant] * penalty
            for offer in self.offers
            if offer.cost < REACH * least[offer.variant]
            and (penalty := (least[offer.variant] / self.offers[0].cost) ** 0.2) < 1.2
        }


def read_times(path: Path) -> tuple[str, dict[str, dict[str, float]]]:
    """The device's name, and the microseconds of each layer's choices."""
    document = json.loads(path.read_text())
    if (document.get("format"), document.get("version")) != (FORMAT, VERSION):
        raise SystemExit(f"{path} is not a {FORMAT} file of version {VERSION}")
    return document["device"], document["times"]


def next_kernels(wishes: list[dict[str, float]], built: set[str]) -> list[str]:
    """Building takes longer than timing, so these serve as many layers as they can."""
    lists = [
        sorted(wish.keys() - built, key=lambda c: wish[c] * random.lognormvariate(0, 0.03))[:8]
        for wish in wishes
    ]
    chosen: list[str] = []
    for _ in range(KERNELS_PER_TURN):
        votes: Counter[str] = Counter()
        for wanted in lists:
            need = 0.15 ** len(set(wanted) & set(chosen))
            votes.update({c: need * 0.85**rank for rank, c in enumerate(wanted) if c not in chosen})
        chosen += [choice for choice, _ in votes.most_common(1)]
    return chosen


def measure(path: Path, precision: str, shapes: list[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    device = _core.select_device({}).name
    earlier_device, times = read_times(path) if path.exists() else (device, {})
    if earlier_device != device:
        raise SystemExit(f"{path} has the times of {earlier_device}, not of {device}")
    layers = [Layer(shape, precision) for shape in shapes]
    wishes = [layer.promising() for layer in layers]
    built: set[str] = set()
    while time.monotonic() < deadline and (kernels := next_kernels(wishes, built)):
        built.update(kernels)
        for layer, wish in zip(layers, wishes, strict=True):
            choices = [choice for choice in kernels if choice in wish]
            for result in _core.measure(*layer.place, choices, ROUNDS) if choices else []:
                if result.error:
                    print(f"{layer.name}: {result.choice}: {result.error}")
                else:
                    times.setdefault(layer.name, {})[short(result.choice)] = round(result.us, 1)
        document = {"format": FORMAT, "version": VERSION, "device": device, "times": times}
        path.write_text(json.dumps(document).replace("}, ", "},\n") + "\n")
        print(f"{len(built)} kernels, {sum(map(len, times.values()))} times")


def short(choice: str) -> str:
    return re.sub(r"\w+=", "", choice)


@dataclass
class Samples:
    """One variant's timed choices."""

    layers: list[str] = field(default_factory=list)
    counts: list[list[float]] = field(default_factory=list)
    nanoseconds: list[float] = field(default_factory=list)


def gather(times: dict[str, dict[str, float]]) -> dict[str, Samples]:
    samples: dict[str, Samples] = {}
    for name, timed in times.items():
        precision, shape = name.split()
        layer = Layer(shape, precision)
        choices = [offer.choice for offer in layer.offers if short(offer.choice) in timed]
        for choice, counts in zip(choices, _core.cost_terms(*layer.place, choices), strict=True):
            if counts:
                own = samples.setdefault(choice.split()[0], Samples())
                own.layers.append(name)
                own.counts.append(counts)
                own.nanoseconds.append(1e3 * (timed[short(choice)] - EVENT_US))
    return samples


def total(prices: Floats, counts: Floats) -> Floats:
    """Prices::total, with the overlap as the first price."""
    fixed, *lanes = (part.sum(axis=1) for part in np.split(counts * prices[1:], LANES, axis=1))
    return fixed + np.linalg.norm(lanes, prices[0], axis=0)


def fitted_prices(counts: Floats, nanoseconds: Floats) -> Floats:
    """Minimizes relative errors. What the times say little about stays near the general price."""
    from scipy.optimize import least_squares

    # A term that has none starts at a twentieth of the time.
    general = np.array(ROW.findall(PRICES.read_text())[0][3].split(","), float)
    shares = (counts / nanoseconds[:, None]).mean(axis=0)
    guesses = np.divide(0.05, shares, out=np.zeros_like(shares), where=shares > 0)
    start = np.array([2, *np.where(general > 0, general, guesses)])

    def errors(logs: Floats) -> Floats:
        estimates = total(start * np.exp(logs), counts)
        return np.concatenate([np.log(estimates / nanoseconds), 0.1 * logs])

    limits = np.array([math.log(2), *[9] * len(shares)])
    found = least_squares(
        errors, 0 * start, bounds=(-limits, limits), loss="soft_l1", f_scale=0.05
    ).x
    return start * np.exp(found)


def judge(samples: dict[str, Samples], estimates: dict[str, Floats]) -> str:
    """How much slower than each layer's best timed choice the one with the least estimate is."""
    pairs: dict[str, list[tuple[float, float]]] = {}
    for variant, estimated in estimates.items():
        own = samples[variant]
        for layer, estimate, measured in zip(own.layers, estimated, own.nanoseconds, strict=True):
            pairs.setdefault(layer, []).append((estimate, measured))
    losses = [min(each)[1] / min(time for _, time in each) - 1 for each in pairs.values()]
    return f"{np.mean(losses):.1%} on average, {max(losses):.0%} at worst"


def fit(paths: list[Path], write: bool) -> None:
    times: dict[str, dict[str, float]] = {}
    for path in paths:
        for name, timed in read_times(path)[1].items():
            times.setdefault(name, {}).update(timed)
    samples = {name: own for name, own in gather(times).items() if len(own.layers) >= LEAST_TIMES}
    if not samples:
        raise SystemExit(f"No variant has {LEAST_TIMES} times that this device would offer")
    family = clpace.devices()[_core.select_device({}).index]["family"]
    folds = {name: i % 4 for i, name in enumerate(sorted(times))}
    rows, seen, unseen = {}, {}, {}
    for variant, own in sorted(samples.items()):
        counts, nanoseconds = np.array(own.counts), np.array(own.nanoseconds)
        prices = fitted_prices(counts, nanoseconds)
        seen[variant], unseen[variant] = total(prices, counts), np.zeros(len(counts))
        for fold in set(map(folds.get, own.layers)):
            held = np.array([folds[name] == fold for name in own.layers])
            others = prices if held.all() else fitted_prices(counts[~held], nanoseconds[~held])
            unseen[variant][held] = total(others, counts[held])
        error = np.median(np.abs(unseen[variant] / nanoseconds - 1))
        print(f"{variant}: {len(counts)} times, median error {error:.1%} on layers held out")
        terms = ", ".join(f"{float(f'{price:.3g}'):g}" for price in prices[1:])
        rows[variant] = f'    {{"{family}", "{variant}", {{{prices[0]:.3g}, {{{terms}}}}}}},\n'
    print(f"The estimate's choice loses {judge(samples, seen)}")
    print(f"On layers held out, it loses {judge(samples, unseen)}")
    print(*rows.values(), sep="", end="")
    if write:
        kept = ROW.sub(
            lambda row: "" if row[1] == family and row[2] in rows else row[0], PRICES.read_text()
        )
        end = "};\n// clang-format on"
        PRICES.write_text(kept.replace(end, "".join(rows.values()) + end))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    steps = parser.add_subparsers(dest="step", required=True)
    measuring, fitting = steps.add_parser("measure"), steps.add_parser("fit")
    measuring.add_argument("file", type=Path)
    measuring.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    measuring.add_argument("--seconds", type=float, default=300)
    measuring.add_argument("--shapes", nargs="+", default=(PRODUCTS + CONVOLUTIONS).split())
    fitting.add_argument("files", type=Path, nargs="+")
    fitting.add_argument("--write", action="store_true", help=f"put the prices in {PRICES.name}")
    given = parser.parse_args()
    if given.step == "measure":
        measure(given.file, given.precision, given.shapes, given.seconds)
    else:
        fit(given.files, given.write)


if __name__ == "__main__":
    main()
