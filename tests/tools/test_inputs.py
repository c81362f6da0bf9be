"""The flags that give a model its inputs and its tolerance."""

import numpy as np
import onnx
import pytest
from onnx import helper

from clpace_tools.agreement import Agreement
from clpace_tools.errors import BadInput
from clpace_tools.flags import ModelFlags
from clpace_tools.inputs import make_inputs
from clpace_tools.runner import InputSpec
from clpace_tools.workload import Workload, load_workload


@pytest.fixture
def difference(tmp_path):
    """A model with two inputs, whose order matters."""
    a, b, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "length"])
        for name in ("a", "input:0/b", "y")
    )
    graph = helper.make_graph([helper.make_node("Sub", [a.name, b.name], ["y"])], "g", [a, b], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "difference.onnx")
    return str(tmp_path / "difference.onnx")


def test_named_dimensions_are_given_by_name(command, dynamic_onnx):
    assert "--dim w=SIZE" in command("run", dynamic_onnx, "--dim", "h=5").complaint()
    result = command("run", dynamic_onnx, "--dim", "h=5", "--dim", "w=7", "--dim", "n=2", "--json")
    assert result.json()["outputs"] == [[2, 3, 5, 7]]


def test_a_dimension_is_shared_between_inputs(difference):
    workload = load_workload(difference, ModelFlags(dim=["length=6"]))
    assert [array.shape for array in workload.inputs] == [(1, 6), (1, 6)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dim", "h"], "NAME=SIZE"),
        (["--dim", "h=-1"], "NAME=SIZE"),
        (["--dim", "height=4"], "n, h, w"),
        (["--dim", "h=4", "--input", "x.npz"], "no --shape or --dim"),
        (["--input", "missing.npz"], "missing.npz"),
        (["--tolerance", "0"], "positive"),
        (["--tolerance", "nan"], "positive"),
    ],
)
def test_a_wrong_flag_gets_one_line(command, dynamic_onnx, flags, message):
    assert message in command("run", dynamic_onnx, *flags).complaint()


def test_a_model_without_named_dimensions_says_so(command, model_file, built_in):
    assert "--shape" in command("run", model_file, "--dim", "n=2").complaint()
    assert "--batch" in command("run", built_in, "--dim", "n=2").complaint()


def test_an_archive_is_read_by_name_or_in_order(difference, tmp_path):
    a, b = np.full((1, 3), 5.0), np.full((1, 3), 2.0)
    np.savez_compressed(tmp_path / "named.npz", **{"input:0/b": b, "label": a, "a": a})
    np.savez(tmp_path / "ordered.npz", a, b)
    for name in ("named.npz", "ordered.npz"):
        workload = load_workload(difference, ModelFlags(input=[tmp_path / name]))
        assert workload.expected[0].tolist() == [[3, 3, 3]]


def test_a_wrong_archive_gets_one_line(command, difference, tmp_path):
    path = tmp_path / "inputs.npz"
    np.savez(path, a=np.ones((1, 3)), c=np.ones((1, 3)))
    assert (
        "lacks input:0/b, and holds a, c" in command("run", difference, "--input", path).complaint()
    )
    np.savez(path, np.array([None]), np.array([None]))
    assert str(path) in command("run", difference, "--input", path).complaint()
    path.write_bytes(path.read_bytes()[:100])
    assert str(path) in command("run", difference, "--input", path).complaint()


def test_a_tolerance_replaces_the_usual_one(command, built_in):
    result = command("run", built_in, "--tolerance", 0.25, "--json").json()
    assert result["check"]["tolerance"] == 0.25
    assert "limit 2.5e-01" in command("run", built_in, "--tolerance", 0.25).out


@pytest.mark.parametrize("name", ["run", "bench", "sweep", "tune", "profile", "explain", "inspect"])
def test_every_command_fails_beyond_the_tolerance(command, built_in, name):
    outcome = command(name, built_in, "--precision", "fp16", "--tolerance", 1e-12)
    assert "differs from the CPU runtime" in outcome.complaint(1)


def test_a_batch_is_never_dropped(command, dynamic_onnx, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 4, 6)))
    dims = ["--dim", "n=1", "--dim", "h=4", "--dim", "w=6"]
    for flags in (["--input", tmp_path / "x.npy"], ["--shape", "1x3x4x6"], dims):
        assert "1x3x4x6" in command("run", dynamic_onnx, "--batch", 4, *flags).complaint()
    assert command("run", dynamic_onnx, "--batch", 1, *dims).status == 0


@pytest.mark.parametrize(
    ("given", "dtype", "fits"),
    [
        (np.uint8([127]), "int8", True),
        (np.int64([255]), "uint8", True),
        (np.float64([0.1, np.inf, np.nan]), "float16", True),
        (np.uint8([200]), "int8", False),
        (np.int64([-1]), "uint64", False),
        (np.int64([1 << 40]), "int32", False),
        (np.float64([1e39]), "float32", False),
        (np.int32([70_000]), "float16", False),
        (np.float32([0.5]), "uint8", False),
    ],
)
def test_values_must_fit_the_input(tmp_path, given, dtype, fits):
    np.save(tmp_path / "x.npy", given)
    specs, flags = (
        [InputSpec("x", (None,), np.dtype(dtype))],
        ModelFlags(input=[tmp_path / "x.npy"]),
    )
    if fits:
        np.testing.assert_array_equal(make_inputs(specs, flags)[0], given.astype(dtype))
    else:
        with pytest.raises(BadInput, match=r"x\.npy"):
            make_inputs(specs, flags)


@pytest.mark.parametrize("shape", ["1x5x5x5", "32x32x3"])
def test_an_input_of_the_wrong_shape_is_shown_beside_the_models(command, model_file, shape):
    own = "1x32x32x3" if model_file.suffix == ".tflite" else "1x3x32x32"
    line = command("run", model_file, "--shape", shape).complaint()
    assert f"is {shape}, but the model has {own}" in line


@pytest.mark.parametrize("name", ["run", "bench", "sweep", "tune", "profile", "explain", "inspect"])
def test_every_command_takes_dimensions_and_archives(
    command, dynamic_onnx, tmp_path, monkeypatch, name
):
    """A check that fails ends each command as soon as the model has run."""
    monkeypatch.setattr(Workload, "check", lambda *_, **__: Agreement(1, 0.5, ""))
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).normal(size=(1, 3, 5, 7)))
    for flags in (["--input", tmp_path / "x.npz"], ["--dim", "h=5", "--dim", "w=7"]):
        outcome = command(name, dynamic_onnx, *flags, "--tolerance", 0.5)
        assert "differs from the CPU runtime" in outcome.complaint(1)
