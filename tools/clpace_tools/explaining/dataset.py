"""The tuner's measurements, as layers with numeric features."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clpace_tools.documents import read_document
from clpace_tools.errors import BadInput, one_line
from clpace_tools.tuning import featureless
from clpace_tools.tuning.featureless import parameters_of, variant_of
from clpace_tools.tuning.features import ChoiceFeatures, LayerFeatures, from_json
from clpace_tools.tuning.store import VERSION, recorded_choices

__all__ = [
    "Dataset",
    "MeasuredLayer",
    "launch_features",
    "parameters_of",
    "read_dataset",
    "variant_of",
]

_WARP = 32


@dataclass(frozen=True)
class MeasuredLayer:
    signature: str
    shape: str  # what it shares with the same layer at another precision or with another activation
    features: dict[str, float]
    times: dict[str, float]  # in microseconds, by choice
    choices: dict[str, ChoiceFeatures] = field(default_factory=dict)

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
        layers = [
            _layer(signature, entry)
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
    }


def _layer(signature: str, entry: Mapping[str, Any]) -> MeasuredLayer:
    operations, traffic, times = entry["operations"], entry["bytes"], entry["us"]
    for number in (operations, traffic, *times.values()):
        if not isinstance(number, int | float) or number < 0:
            raise ValueError(f"{signature!r} has {number!r} in place of a time or a count")
    if "features" in entry:
        layer = from_json(LayerFeatures, entry["features"])
    else:
        layer = featureless.layer_features(signature)
    sizes = layer.output_sizes
    features = {
        "operations": operations,
        "bytes": traffic,
        "operations per byte": operations / max(traffic, 1),
        "outputs": math.prod(sizes),
        "pixels": math.prod(sizes[:-1]),
        "channels": sizes[-1],
        "depth": max(1, operations / 2 / math.prod(sizes)),
        "window": math.prod(layer.window),
        "stride": layer.stride[0],
        "bits": layer.bits,
        "fused layers": 1 + layer.has_prologue,
    }
    shapes = [",".join(map(str, shape)) for shape in (*layer.input_shapes, layer.output_shape)]
    return MeasuredLayer(
        signature,
        " ".join([layer.operation, str((*layer.window, layer.stride[0])), *shapes]),
        features,
        # A timer's tick may be longer than a kernel.
        {choice: max(times[choice], 0.01) for choice in sorted(times)},
        recorded_choices(entry),
    )
