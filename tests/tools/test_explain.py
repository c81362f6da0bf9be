"""The measurements here follow a planted law, which the models have to find."""

import json
import math
from itertools import product

import pytest

from clpace_tools.explaining.dataset import launch_features, read_dataset
from clpace_tools.tuning.store import TuningStore

UNITS = 4


def planted_entry(side, depth, columns):
    """One variant starts quickly but pays for each step; the other wins past a depth of 100."""
    times = {}
    for split in (1, 2):
        tiling = f"tile_rows=4 tile_columns=4 row_items=8 column_items=4 split={split}"
        times[f"direct {tiling}"] = 2 + 0.2 * depth / split
        times[f"tiled {tiling}"] = 10 + 0.04 * depth / split
    pixels = f"1,{side},{side}"
    signature = (
        f"fp32 conv 1x1 stride 1x1 float32[{pixels},{depth}] constant[1,1,{depth},{columns}] "
        f"-> float32[{pixels},{columns}]"
    )
    operations, traffic = 2 * side**2 * depth * columns, 4 * side**2 * (depth + columns)
    return signature, {"operations": operations, "bytes": traffic, "us": times, "rejected": {}}


@pytest.fixture
def document():
    # The widths are far apart, so that operations per byte cannot stand in for the depth.
    shapes = product((7, 14, 28), (16, 32, 64, 256, 512), (8, 64))
    return {
        "format": "clpace-measurements",
        "version": 1,
        "device": "a board",
        "compute_units": UNITS,
        "entries": dict(planted_entry(*shape) for shape in shapes),
    }


@pytest.fixture
def save(tmp_path):
    def write(document):
        (tmp_path / "board.json").write_text(json.dumps(document))
        return tmp_path / "board.json"

    return write


def test_the_planted_law_is_found(command, document, save):
    result = command("explain", "--measurements", save(document), "--json").json()
    assert result["rules"] == [
        "direct if depth ≤ 160 (18 layers)",
        "tiled if depth > 160 (12 layers)",
    ]
    held_out = result["held_out"]
    assert held_out["close_picks"] == {"time model": 1, "rule": 1, "usual winner": 0.6}
    assert held_out["time_error"]["costs and trees"] < 0.01
    assert held_out["time_error"]["roofline"] > 0.3

    deepest = result["layers"][0]
    assert deepest["choice"].startswith("tiled")
    assert deepest["reasons_us"]["starting the kernel"] == pytest.approx(10, rel=0.02)
    assert sum(deepest["rival_pays_us"].values()) == pytest.approx(0.16 * 512 / 2, rel=0.02)


def test_a_shape_is_one_group_whatever_its_precision_and_activation(document, save):
    signature, entry = planted_entry(7, 16, 64)
    twin = signature.replace("fp32", "fp16").replace("float32", "float16") + " max"
    document["entries"][twin] = entry
    layers = read_dataset(save(document)).layers
    assert (len(layers), len({layer.shape for layer in layers})) == (31, 30)


def test_features_follow_the_tiling(document, save):
    document["entries"] = dict([planted_entry(7, 16, 32)])
    (layer,) = read_dataset(save(document)).layers
    features = launch_features(layer, max(layer.times), UNITS)
    groups = math.ceil(49 / 32) * 2
    assert (features["work groups"], features["work-group size"]) == (groups, 64)
    assert (features["occupancy"], features["steps per item"]) == (groups * 64 / UNITS, 8)


def test_a_models_own_layers_are_explained(command, built_in, document, tmp_path):
    cache = ("--cache-dir", tmp_path)
    assert f"run `clpace tune {built_in}`" in command("explain", built_in, *cache).complaint()

    path = TuningStore({"cache_dir": str(tmp_path)}).measurements_path
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))
    assert f"no layer of {built_in}" in command("explain", built_in, *cache).complaint()

    kernel = command("run", built_in, *cache, "--json").json()["partitions"][0]["kernels"][0]
    document["entries"][kernel["signature"]] = {**kernel, "us": {kernel["variant"]: 12.5}}
    path.write_text(json.dumps(document))
    outcome = command("explain", built_in, *cache)
    assert kernel["nodes"][0] in outcome.out
    assert outcome.out.count(" takes ") == 1
    assert "takes 12.5 µs" in outcome.out

    # Faster alone, but not in the tuning file: the whole model did not gain from it.
    document["entries"][kernel["signature"]]["us"]["unkept group=8"] = 11
    path.write_text(json.dumps(document))
    (layer,) = command("explain", built_in, *cache, "--json").json()["layers"]
    assert (layer["choice"], layer["in_use"], layer["rival_us"]) == (*[kernel["variant"]] * 2, 11)
    assert "did not confirm the gain" in command("explain", built_in, *cache).out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer clpace"),
        ({"format": "clpace-tuning"}, "not a clpace-measurements file"),
        ({"entries": {"map": {"us": {"map group=8": 1}}}}, "lacks 'operations'"),
        ({"entries": []}, "damaged"),
        ({"entries": {"map": {"operations": "n/a", "bytes": 1, "us": {"a": 1}}}}, "has 'n/a' in"),
        ({"device": None}, "its device has no name"),
        ({"entries": dict([planted_entry(7, 16, 32)])}, "1 layer shapes, and 5 are needed"),
    ],
)
def test_a_bad_file_gets_one_line(command, document, save, change, cause):
    path = save(document | change)
    line = command("explain", "--measurements", path).complaint()
    assert str(path) in line
    assert cause in line
