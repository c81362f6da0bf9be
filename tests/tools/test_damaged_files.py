"""Fuzzes the readers of run, measurement and tuning files: each accepts a file or says why not."""

import copy
import io
import json
import sys
import warnings
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clpace_tools.errors import BadInput
from clpace_tools.explaining.dataset import launch_features, read_dataset
from clpace_tools.tuning.layer import Layer
from clpace_tools.tuning.store import TuningStore

# These compile no kernel, so they can afford more cases than the other tests.
many = settings(
    max_examples=25 * settings().max_examples,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

NUMBERS = st.sampled_from([0, -1, 1e-320, 1e308, -1e308, 10**400, float("inf"), float("nan")])
VALUES = NUMBERS | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)
SPLICES = st.sampled_from(["", "0", "-1", "9" * 400, "=", " ", "[", "[]", "[/]", "\ud800", "\0"])


def damaged(data, document):
    """The document with a value replaced or dropped, or a key or a text edited, once or twice."""
    document = copy.deepcopy(document)
    random = data.draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 2)):
        parent, key = None, None
        child = document
        while isinstance(child, dict | list) and child and (key is None or random.random() < 0.9):
            keys = list(child) if isinstance(child, dict) else list(range(len(child)))
            nested = [key for key in keys if isinstance(child[key], dict | list)]
            parent, key = child, random.choice(keys + 3 * nested)
            child = parent[key]

        def edited(text):
            at = random.randint(0, len(text))
            return text[:at] + data.draw(SPLICES) + text[at + random.randint(0, 2) :]

        kind = random.choice(["drop", "rename", "edit", "edit", "replace", "replace"])
        if kind == "drop":
            del parent[key]
        elif kind == "rename" and isinstance(key, str):
            parent[edited(key)] = parent.pop(key)
        elif kind == "edit" and isinstance(child, str):
            parent[key] = edited(child)
        elif kind == "edit" and isinstance(child, list):
            parent[key] = [data.draw(NUMBERS)] * len(child)
        else:
            parent[key] = data.draw(VALUES)
    text = json.dumps(document)
    return text[: random.randrange(len(text))] if random.random() < 0.05 else text


def refuse_constant(name):
    pytest.fail(f"the output has {name}, which is not JSON")


@many
@given(data=st.data())
def test_run_files(command, saved_run, tmp_path, data):
    if not (intact := tmp_path / "intact.json").exists():
        saved_run().rename(intact)
    (other := tmp_path / "other.json").write_text(damaged(data, json.loads(intact.read_text())))
    as_json = data.draw(st.sampled_from([[], ["--json"]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        outcome = command("compare", *data.draw(st.permutations([intact, other])), *as_json)
    if outcome.status == 2:
        assert str(other) in outcome.err
    elif as_json:
        json.loads(outcome.out, parse_constant=refuse_constant)


SIGNATURE = "fp32 conv 3x3 stride 1x1 float32[1,7,7,8] constant[3,3,8,8] -> float32[1,7,7,8]"
CHOICES = ["direct tile_rows=4 tile_columns=4 row_items=8 column_items=4 split=1", "map group=8"]


def measured_layer():
    times = dict(zip(CHOICES, [3.5, 4], strict=True))
    return Layer(SIGNATURE, 0, 0, 56_448, 5_440, CHOICES, uses=1, times=times)


def store_with_damaged_measurements(folder, data):
    store = TuningStore({"cache_dir": str(folder)})
    store.measurements_path.unlink(missing_ok=True)
    store.write_measurements([measured_layer()])
    path = store.measurements_path
    path.write_text(damaged(data, json.loads(path.read_text())))
    return store


@many
@given(data=st.data())
def test_measurements_as_explain_reads_them(tmp_path, data):
    with suppress(BadInput):
        dataset = read_dataset(store_with_damaged_measurements(tmp_path, data).measurements_path)
        for layer in dataset.layers:
            for choice in layer.times:
                features = layer.features | launch_features(layer, choice, dataset.compute_units)
                # scikit-learn's trees work in single precision.
                assert all(0 <= value < 3e38 for value in features.values())
                assert 0 <= layer.regret(choice) < 3e38


@many
@given(data=st.data())
def test_measurements_as_tune_resumes_from_them(tmp_path, data):
    store, layer = store_with_damaged_measurements(tmp_path, data), measured_layer()
    with suppress(BadInput):
        store.resume([layer])
        assert all(0 <= us < 1e30 for us in layer.times.values())
        assert len(layer.next_choices(5, [])) + len(layer.ranking()) == len(CHOICES)
        store.write_measurements([layer])


@many
@given(data=st.data())
def test_tuning_files(tmp_path, data):
    """What `tune` carries over must stay readable by the runtimes, which drop a file whole."""
    store = TuningStore({"cache_dir": str(tmp_path)})
    store.write_entries({SIGNATURE: {"choice": CHOICES[0], "source": "0f", "us": 3.5}})
    store.path.write_text(damaged(data, json.loads(store.path.read_text())))
    with suppress(BadInput):
        store.write_entries(store.entries())
        written = json.loads(store.path.read_text(), parse_constant=refuse_constant)
        for entry in written["entries"].values():
            assert (type(entry["choice"]), type(entry["source"])) == (str, str)


def test_whole_numbers_may_have_a_point(command, saved_run):
    path = saved_run()
    document = json.loads(path.read_text(), parse_int=float)
    path.write_text(json.dumps(document))
    assert command("compare", path, path, "--json").json()["verdict"] == "same"


def test_a_console_that_knows_only_ascii(command, saved_run, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert command("compare", saved_run(), saved_run()).status == 0
    assert b"Phase (?s)" in console.buffer.getvalue()
