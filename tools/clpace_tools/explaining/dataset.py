"""The tuner's measurements, as layers with numeric features."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from clpace_tools.documents import read_document
from clpace_tools.errors import BadInput, one_line
from clpace_tools.tuning import featureless
from clpace_tools.tuning.featureless import parameters_of, variant_of
from clpace_tools.tuning.features import (
    Build,
    ChoiceFeatures,
    Estimate,
    Geometry,
    LayerFeatures,
    from_json,
)
from clpace_tools.tuning.store import VERSION, earlier_times, recorded_choices

__all__ = [
    "Dataset",
    "MeasuredLayer",
    "Work",
    "launch_features",
    "measured_layer",
    "parameters_of",
    "read_dataset",
    "variant_of",
]

_WARP = 32
# What a desktop GPU's compute unit holds. Where such waves explain nothing, they get no price.
_ITEMS_PER_UNIT = 2048
_REGISTERS_PER_UNIT = 1 << 16
_LOCAL_BYTES_PER_UNIT = 228 << 10
_SHORTEST_US = 0.01  # a timer's tick may be longer than a kernel


class Work(NamedTuple):
    operations: float
    bytes: float
    features: LayerFeatures


@dataclass(frozen=True)
class MeasuredLayer:
    signature: str
    shape: str  # what it shares with the same layer at another precision or with another activation
    features: dict[str, float]
    times: dict[str, float]  # in microseconds, by choice
    choices: dict[str, ChoiceFeatures] = field(default_factory=dict)
    repeats: dict[str, list[float]] = field(default_factory=dict)  # of those timed more than once

    def __post_init__(self) -> None:
        for choice in self.times.keys() - self.choices.keys():
            self.choices[choice] = featureless.choice_features(choice)

    def variant(self, choice: str) -> str:
        return self.choices[choice].variant

    def fastest(self) -> dict[str, str]:
        """Each variant's fastest choice, the fastest variant first."""
        best: dict[str, str] = {}
        for choice in sorted(self.times, key=self.times.__getitem__):
            best.setdefault(self.variant(choice), choice)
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
        entries = document["entries"]
        layers = [_layer(key, entries) for key, entry in sorted(entries.items()) if entry["us"]]
        if not isinstance(document["device"], str):
            raise ValueError("its device has no name")
        return Dataset(document["device"], max(1, int(document["compute_units"])), layers)
    except KeyError as error:
        raise BadInput(f"{path} is damaged: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise BadInput(f"{path} is damaged: {one_line(error)}") from error


def launch_features(layer: MeasuredLayer, choice: str, compute_units: int) -> dict[str, float]:
    """How the choice cuts up the layer. Without a tile, an item makes four channels of a pixel."""
    features = layer.choices[choice]
    given = {name: max(1, value) for name, value in features.parameters.items()}
    rows, columns, depth = (layer.features[key] for key in ("pixels", "channels", "depth"))
    split = given.get("split", 1)
    tile_rows = given.get("tile_rows", given.get("columns", 1))
    tile_columns = given.get("tile_columns", 4)
    geometry = features.geometry or featureless.geometry(
        given, rows / tile_rows, columns / tile_columns
    )
    group_size, groups = geometry.group_size, geometry.groups
    items_per_tile = _WARP if "row_warps" in given else 1
    if "tile_rows" in given:
        down = given.get("row_items", given.get("row_warps", 1))
        across = given.get("column_items", given.get("column_warps", 1))
        edge = tile_rows * down + tile_columns * across
    else:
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
        "rows per item": tile_rows / items_per_tile,
        **_filling(features, geometry, layer, compute_units),
    }


def _filling(
    choice: ChoiceFeatures, geometry: Geometry, layer: MeasuredLayer, compute_units: int
) -> dict[str, float]:
    """How the groups fill the device. Any variant reports what this takes."""
    estimate, build = choice.estimate or Estimate(0, 0, 0), choice.build or Build("", 0, 0)
    size, groups = geometry.group_size, max(1, geometry.groups)
    per_unit = math.ceil(groups / compute_units)
    room = min(
        _ITEMS_PER_UNIT // max(size, _WARP),
        _REGISTERS_PER_UNIT // max(estimate.registers * size, 1),
        _LOCAL_BYTES_PER_UNIT // max(build.local_bytes, 1),
    )
    resident = min(max(room, 1), per_unit)
    operations, traffic = layer.features["operations"], layer.features["bytes"]
    return {
        "estimate": estimate.cost,
        "registers": estimate.registers,
        "sums": estimate.sums,
        "local bytes": build.local_bytes,
        "private bytes": build.private_bytes,
        "groups down": geometry.grid[0] if geometry.grid else groups,
        "waves": math.ceil(per_unit / resident),
        "resident items": resident * size,
        "share of units at work": groups / (per_unit * compute_units),
        "operations per item": operations / groups / max(size, 1),
        "operations on the busiest unit": operations * per_unit / groups,
        "bytes on the busiest unit": traffic * per_unit / groups,
    }


def measured_layer(
    signature: str,
    work: Work,
    parts: Sequence[Work],
    times: Mapping[str, float],
    choices: dict[str, ChoiceFeatures],
) -> MeasuredLayer:
    """`parts` are those of a fusion."""
    operations, traffic, layer = work
    sizes = layer.output_sizes
    prologue = parts[0].features if parts else None
    product = max((part.operations for part in parts[1:]), default=operations)
    features = {
        "operations": operations,
        "bytes": traffic,
        "operations per byte": operations / max(traffic, 1),
        "outputs": math.prod(sizes),
        "pixels": math.prod(sizes[:-1]),
        "channels": sizes[-1],
        "depth": max(1, product / 2 / math.prod(sizes)),
        "window": math.prod(layer.window),
        "stride": layer.stride[0],
        "bits": layer.bits,
        "fused layers": max(len(parts), 1 + layer.has_prologue),
        "prologue's window": math.prod(prologue.window) if prologue else 0,
        "prologue's stride": prologue.stride[0] if prologue else 0,
        "epilogue's terms": layer.epilogue_terms,
    }
    shapes = [",".join(map(str, shape)) for shape in (*layer.input_shapes, layer.output_shape)]
    return MeasuredLayer(
        signature,
        " ".join([layer.operation, str((*layer.window, layer.stride[0])), *shapes]),
        features,
        {choice: max(times[choice], _SHORTEST_US) for choice in sorted(times)},
        choices,
    )


def _work(signature: str, entry: Mapping[str, Any]) -> Work:
    for number in (entry["operations"], entry["bytes"], *entry["us"].values()):
        if not isinstance(number, int | float) or number < 0:
            raise ValueError(f"{signature!r} has {number!r} in place of a time or a count")
    if "features" in entry:
        features = from_json(LayerFeatures, entry["features"])
    else:
        features = featureless.layer_features(signature)
    return Work(entry["operations"], entry["bytes"], features)


def _layer(signature: str, entries: Mapping[str, Any]) -> MeasuredLayer:
    entry = entries[signature]
    work = _work(signature, entry)
    parts = [_work(part, entries[part]) for part in work.features.parts if part in entries]
    layer = measured_layer(signature, work, parts, entry["us"], recorded_choices(entry))
    repeats = {
        choice: [max(us, _SHORTEST_US) for us in (*earlier, entry["us"][choice])]
        for choice, earlier in earlier_times(entry).items()
        if earlier and choice in layer.times
    }
    return replace(layer, repeats=repeats)
