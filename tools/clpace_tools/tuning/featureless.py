"""Recovers features from names, for the measurements of release 0.1.0, which recorded none.

Nothing else reads meaning into a signature or a choice's name.
"""

import math
import re

from clpace_tools.tuning.features import ChoiceFeatures, Geometry, LayerFeatures

_WARP = 32

_SHAPE = re.compile(r"\[([\d, ]*)\]")
_WINDOW = re.compile(r"(\d+)x(\d+) stride (\d+)x(\d+)")


def variant_of(choice: str) -> str:
    return choice.partition(" ")[0]


def parameters_of(choice: str) -> dict[str, int]:
    pairs = (parameter.split("=") for parameter in choice.split()[1:])
    return {name: int(value) for name, value in pairs}


def choice_features(choice: str) -> ChoiceFeatures:
    return ChoiceFeatures(variant_of(choice), parameters_of(choice))


def layer_features(signature: str) -> LayerFeatures:
    own, _, prologue = signature.partition(" after ")
    head, _, result = own.partition(" ->")
    window = _WINDOW.search(head)
    height, width, down, across = map(int, window.groups()) if window else (1, 1, 1, 1)
    return LayerFeatures(
        operation=head.split()[1],
        window=(height, width),
        stride=(down, across),
        input_shapes=_shapes(head),
        output_shape=_shapes(result)[0],
        bits=16 if signature.startswith("fp16") else 32,
        has_prologue=bool(prologue),
    )


def geometry(parameters: dict[str, int], row_tiles: float, column_tiles: float) -> Geometry:
    """Exact for the tiled products, and an estimate for the other variants."""
    if "tile_rows" not in parameters:
        size = parameters.get("group", 1)
        return Geometry(size, math.ceil(math.ceil(row_tiles) * math.ceil(column_tiles) / size))
    down = parameters.get("row_items", parameters.get("row_warps", 1))
    across = parameters.get("column_items", parameters.get("column_warps", 1))
    size = down * across * parameters.get("split", 1) * (_WARP if "row_warps" in parameters else 1)
    return Geometry(size, math.ceil(row_tiles / down) * math.ceil(column_tiles / across))


def _shapes(text: str) -> list[list[int]]:
    return [list(map(int, re.findall(r"\d+", sizes))) for sizes in _SHAPE.findall(text)]
