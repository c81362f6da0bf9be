"""The tuner's measurements, as layers with numeric features."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from clpace_tools.documents import read_document
from clpace_tools.errors import BadInput, one_line
from clpace_tools.tuning.store import VERSION

_SHAPE = re.compile(r"\[([\d, ]*)\]")
_WINDOW = re.compile(r"(\d+)x(\d+) stride (\d+)x(\d+)")
_WARP = 32
_MAX_PARAMETER = 1 << 16
_MAX_ELEMENTS = 1 << 30


@dataclass(frozen=True)
class MeasuredLayer:
    signature: str
    shape: str  # what it shares with the same layer at another precision or with another activation
    features: dict[str, float]
    times: dict[str, float]  # in microseconds, by choice

    def fastest(self) -> dict[str, str]:
        """Each variant's fastest choice, the fastest variant first."""
        best: dict[str, str] = {}
        for choice in sorted(self.times, key=self.times.__getitem__):
            best.setdefault(variant_of(choice), choice)
        return best

    def regret(self, choice: str) -> float:
        """How much slower than the fastest choice, as a fraction."""
        return self.times[choice] / min(self.times.values()) - 1


@dataclass(frozen=True)
class Dataset:
    device: str
    compute_units: int
    layers: list[MeasuredLayer]


def read_dataset(path: Path) -> Dataset:
    document = read_document(path, "clpace-measurements", VERSION)
    try:
        layers = [
            _layer(signature, entry["operations"], entry["bytes"], entry["us"])
            for signature, entry in sorted(document["entries"].items())
            if entry["us"]
        ]
        if not isinstance(document["device"], str):
            raise ValueError("its device has no name")
        return Dataset(document["device"], max(1, int(document["compute_units"])), layers)
    except KeyError as error:
        raise BadInput(f"{path} is damaged: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise BadInput(f"{path} is damaged: {one_line(error)}") from error


def variant_of(choice: str) -> str:
    return choice.partition(" ")[0]


def parameters_of(choice: str) -> dict[str, float]:
    pairs = (parameter.split("=") for parameter in choice.split()[1:])
    return {name: int(value) for name, value in pairs}


def launch_features(layer: MeasuredLayer, choice: str, compute_units: int) -> dict[str, float]:
    """How the choice cuts up the layer. Without a tile, an item makes four channels of a pixel."""
    given = {name: max(1, value) for name, value in parameters_of(choice).items()}
    rows, columns, depth = (layer.features[key] for key in ("pixels", "channels", "depth"))
    split = given.get("split", 1)
    tile_rows = given.get("tile_rows", given.get("columns", 1))
    tile_columns = given.get("tile_columns", 4)
    if "tile_rows" in given:
        down = given.get("row_items", given.get("row_warps", 1))
        across = given.get("column_items", given.get("column_warps", 1))
        items_per_tile = _WARP if "row_warps" in given else 1
        group_size = down * across * split * items_per_tile
        groups = math.ceil(rows / tile_rows / down) * math.ceil(columns / tile_columns / across)
        edge = tile_rows * down + tile_columns * across
    else:
        items_per_tile, group_size = 1, given.get("group", 1)
        items = math.ceil(rows / tile_rows) * math.ceil(columns / tile_columns)
        groups = math.ceil(items / group_size)
        edge = group_size * tile_rows
    tile = tile_rows * tile_columns / items_per_tile
    groups_per_unit = math.ceil(groups / compute_units)
    return {
        **given,
        "tile": tile,
        "work-group size": group_size,
        "work groups": groups,
        "occupancy": groups * group_size / compute_units,
        "items on the busiest unit": groups_per_unit * group_size,
        "padding": groups * group_size * tile / split / (rows * columns),
        "steps per item": depth / split,
        "loads per step": (tile_rows + tile_columns) / items_per_tile,
        "loads on the busiest unit": groups_per_unit * edge * depth,
    }


def _layer(
    signature: str, operations: float, traffic: float, times: dict[str, float]
) -> MeasuredLayer:
    for number in (operations, traffic, *times.values()):
        if not isinstance(number, int | float) or number < 0:
            raise ValueError(f"{signature!r} has {number!r} in place of a time or a count")
    for choice in times:
        if not all(0 <= value <= _MAX_PARAMETER for value in parameters_of(choice).values()):
            raise ValueError(f"a parameter of {choice!r} is out of range")
    own, _, feeder = signature.partition(" after ")
    head, _, result = own.partition(" ->")
    sizes = [max(1, int(size)) for size in re.findall(r"\d+", _SHAPE.findall(result)[0])] or [1]
    window = _WINDOW.search(head)
    height, width, stride, _ = map(int, window.groups()) if window else (1, 1, 1, 1)
    if max(math.prod(sizes), height, width, stride) > _MAX_ELEMENTS:
        raise ValueError(f"a size of {signature!r} is out of range")
    features = {
        "operations": operations,
        "bytes": traffic,
        "operations per byte": operations / max(traffic, 1),
        "outputs": math.prod(sizes),
        "pixels": math.prod(sizes[:-1]),
        "channels": sizes[-1],
        "depth": max(1, operations / 2 / math.prod(sizes)),
        "window": height * width,
        "stride": stride,
        "bits": 16 if signature.startswith("fp16") else 32,
        "fused layers": 1 + bool(feeder),
    }
    shape = " ".join([*head.split()[1:2], str((height, width, stride)), *_SHAPE.findall(own)])
    # A timer's tick may be longer than a kernel.
    return MeasuredLayer(
        signature, shape, features, {c: max(times[c], 0.01) for c in sorted(times)}
    )
