"""The measurements here follow a planted law, which the models have to find."""

import json
import math
from itertools import product

import numpy as np
import pytest

from clpace_tools.explaining.dataset import launch_features, read_dataset
from clpace_tools.tuning.features import ChoiceFeatures, Estimate, Geometry, LayerFeatures
from clpace_tools.tuning.guide import Guide
from clpace_tools.tuning.layer import Layer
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
        (
            {"entries": {"fp32 map -> [4]": {**planted_entry(7, 16, 32)[1], "earlier_us": 3}}},
            "earlier times",
        ),
        ({"device": None}, "its device has no name"),
        ({"entries": dict([planted_entry(7, 16, 32)])}, "1 layer shapes, and 5 are needed"),
    ],
)
def test_a_bad_file_gets_one_line(command, document, save, change, cause):
    path = save(document | change)
    line = command("explain", "--measurements", path).complaint()
    assert str(path) in line
    assert cause in line


def test_the_noise_floor_is_the_error_of_a_perfect_model(command, document, save):
    random = np.random.default_rng(0)
    for entry in document["entries"].values():
        entry["earlier_us"] = {
            choice: (us * random.normal(1, 0.04, 3)).tolist() for choice, us in entry["us"].items()
        }
        entry["us"] = {choice: us * random.normal(1, 0.04) for choice, us in entry["us"].items()}
    held_out = command("explain", "--measurements", save(document), "--json").json()["held_out"]
    assert held_out["repeats"] == 3 * 4 * 30
    assert held_out["noise_floor"] == pytest.approx(0.04 * math.sqrt(2 / math.pi), rel=0.1)
    assert held_out["time_error"]["costs and trees"] < 2 * held_out["noise_floor"]


def unknown_variants_layer(channels):
    """A variant with no known parameter, whose time follows its waves of groups."""
    features = LayerFeatures("map", (1, 1), (1, 1), [], [channels], 32, False)
    choices, times = {}, {}
    for knob in range(24):
        groups, registers = channels * (1 + knob * 7 % 8), 64 << knob % 3
        waves = math.ceil(math.ceil(groups / UNITS) / (65536 // (256 * registers)))
        geometry, estimate = Geometry(256, groups), Estimate(24 - knob, registers, 4)
        choices[f"new knob={knob}"] = ChoiceFeatures("new", {"knob": knob}, geometry, estimate)
        times[f"new knob={knob}"] = 3 + waves
    return Layer(
        f"layer {channels}", 0, 0, 1, 1, list(choices), 1, (), times, {}, {}, features, choices
    )


def test_waves_are_found_from_what_any_variant_reports(command, tmp_path):
    store = TuningStore({"cache_dir": str(tmp_path)})
    store.write_measurements([unknown_variants_layer(size) for size in range(9, 60, 5)])
    path = store.measurements_path
    path.write_text(json.dumps(json.loads(path.read_text()) | {"compute_units": UNITS}))
    outcome = command("explain", "--measurements", path)
    assert "waves of work groups" in outcome.out
    assert "unknown, since the file has only one time" in outcome.out
    held_out = command("explain", "--measurements", path, "--json").json()["held_out"]
    assert held_out["time_error"]["costs and trees"] < 0.01
    assert held_out["tries"]["time model"] == 1 < held_out["tries"]["cost model"]


def test_the_search_starts_with_what_the_model_favours():
    *timed, new = (unknown_variants_layer(size) for size in range(9, 60, 5))
    times, new.times = new.times, {}
    assert Guide([*timed[:2], new], UNITS).next_choices(new, 4, []) == new.offered[:4]
    choices = Guide([*timed, new], UNITS).next_choices(new, 4, [])
    assert [times[choice] for choice in choices[:3]] == sorted(times.values())[:3]
    assert choices[3] in new.offered[:4]
    assert len(set(choices)) == 4
