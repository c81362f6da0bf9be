"""Python gets typed objects from the library, and they say what the released names said."""

import ast
import json
import math
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import clpace
from clpace import _core
from clpace.library import call
from clpace_tools.explaining.dataset import launch_features, read_dataset
from clpace_tools.tuning import featureless
from clpace_tools.tuning.features import Build
from clpace_tools.tuning.layer import layers_of
from clpace_tools.tuning.store import TuningStore
from compatibility import subject
from tflite.harness import Delegated


@pytest.fixture
def session():
    return Delegated(subject.model())


def test_the_stub_matches_the_module(unavailable, tmp_path):
    if find_spec("mypy") is None:
        unavailable("mypy is not installed")
    command = [sys.executable, "-m", "mypy.stubtest", "clpace._core"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_field_has_the_type_that_the_stub_gives_it(session):
    """stubtest sees only the names of a compiled module's properties."""
    partition = session.reports()[0]["id"]
    _core.log_traces(partition, "events")
    session(subject.feeds())
    program = _core.program(partition)
    samples = [
        _core.select_device({}),
        _core.layers(partition)[0],
        _core.offers(partition, 0)[0],
        *_core.grids(partition, 0, [program.launches[0].choice]),
        *_core.measure(partition, 0, [program.launches[0].choice], 1),
        *_core.log_traces(partition, None),
        program,
        program.graph[-1],
        program.launches[-1],
    ]
    stub = ast.parse(Path(clpace.__file__).with_name("_core.pyi").read_text())
    classes = [node for node in stub.body if isinstance(node, ast.ClassDef)]
    fields = {node.name: node.body for node in classes if not node.name.startswith("_")}
    assert fields.keys() == {type(sample).__name__ for sample in samples}
    for sample in samples:
        for field in fields[type(sample).__name__]:
            declared = eval(ast.unparse(field.returns), dict(vars(_core)))
            adapter = TypeAdapter(declared, config={"arbitrary_types_allowed": True})
            adapter.validate_python(getattr(sample, field.name), strict=True)


def test_a_module_of_another_build_is_refused():
    with pytest.raises(clpace.Error, match="another build"):
        call("interface", build="0")


def test_failures_are_clpace_errors(session):
    partition = session.reports()[0]["id"]
    with pytest.raises(clpace.Error, match="no plan"):
        _core.program(-1)
    with pytest.raises(clpace.Error):
        _core.offers(partition, 1000)
    with pytest.raises(clpace.Error, match="host, events or steps"):
        _core.log_traces(partition, "all")
    with pytest.raises(clpace.Error, match="unknown option"):
        _core.select_device({"speed": "high"})


def test_features_are_those_that_old_files_yield(session):
    layers = layers_of(session.reports())
    assert any(layer.features.has_prologue for layer in layers)
    for layer in layers:
        features = replace(layer.features, epilogue_terms=0, parts=[])
        assert features == featureless.layer_features(layer.signature)
        for name, choice in layer.choices.items():
            assert replace(choice, estimate=None) == featureless.choice_features(name)


def test_a_grid_is_known_before_its_kernel_is_built(session):
    layer = layers_of(session.reports())[0]
    choice = layer.offered[0]
    layer.find_geometries([choice])
    foreseen = layer.choices[choice]
    assert foreseen.build is None
    layer.measure([choice], rounds=1)
    assert layer.choices[choice].geometry == foreseen.geometry


def test_only_a_time_of_the_same_kernel_is_a_repeat(session):
    layer = layers_of(session.reports())[0]
    choice, times = layer.offered[0], []
    for _ in range(5):
        layer.measure([choice], rounds=1)
        times.append(layer.times[choice])
    assert layer.earlier == {choice: times[1:4]}
    layer.choices[choice] = replace(layer.choices[choice], build=Build("an older release's", 0, 0))
    layer.measure([choice], rounds=1)
    assert not layer.earlier


def test_explain_needs_no_name_in_a_new_file(session, tmp_path):
    layers = layers_of(session.reports())
    (launch, *_), layer = _core.program(layers[0].partition).launches, layers[0]
    for _ in range(2):
        layer.measure([launch.choice], rounds=1)
    store = TuningStore({"cache_dir": str(tmp_path)})
    store.write_measurements([layer])

    # A later run, which measures nothing, keeps what was recorded.
    path = store.measurements_path
    written = json.loads(path.read_text())
    resumed = layers_of(session.reports())[:1]
    store.resume(resumed)
    store.write_measurements(resumed)
    assert json.loads(path.read_text()) == written

    path.write_text(path.read_text().replace(layer.signature, "?").replace(launch.choice, "!"))
    (read,) = read_dataset(path).layers
    assert (read.features["window"], read.features["stride"], read.features["channels"]) == (
        9,
        2,
        16,
    )
    assert read.fastest() == {launch.variant: "!"}
    features = launch_features(read, "!", 1)
    assert features["work-group size"] == launch.group_size
    assert features["work groups"] == math.prod(launch.groups)


@pytest.mark.parametrize(
    "change",
    [
        {"features": {"operation": "conv"}},
        {"choices": []},
        {"choices": {"a": {"variant": "map", "parameters": {"group": -1}}}},
        {"choices": {"a": {"variant": "map", "parameters": {}, "geometry": {"groups": 1}}}},
    ],
)
def test_damaged_features_get_one_line(command, tmp_path, change):
    entry = {"operations": 1, "bytes": 1, "us": {"a": 1}} | change
    header = {"format": "clpace-measurements", "version": 1, "device": "", "compute_units": 1}
    path = tmp_path / "measurements.json"
    path.write_text(json.dumps(header | {"entries": {"fp32 map -> float32[4]": entry}}))
    assert f"{path} is damaged" in command("explain", "--measurements", path).complaint()
