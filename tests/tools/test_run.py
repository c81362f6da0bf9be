import json
import os
import subprocess
import sys

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, TfliteWriter, options
from clpace_tools import runner
from clpace_tools.agreement import compare
from tflite.harness import Net


def test_devices(command):
    (default,) = (d for d in command("devices", "--json").json()["devices"] if d["default"])
    assert f"{default['name']} (default)" in command("devices").out


def test_a_file_is_checked_against_the_cpu(command, model_file):
    result = command("run", model_file, "--json").json()
    assert (result["format"], result["version"]) == ("clpace-run", 1)
    assert result["check"]["agrees"]
    assert result["check"]["tolerance"] == 1e-4
    assert len(result["partitions"]) == 1
    assert result["nodes_left"] == []
    assert "matches the CPU runtime" in command("run", model_file).out


@pytest.mark.parametrize(
    ("file_format", "shape"), [("tflite", [2, 32, 32, 3]), ("onnx", [2, 3, 32, 32])]
)
def test_a_built_in_network_takes_flags(command, built_in, file_format, shape):
    flags = ["--format", file_format, "--batch", 2, "--flush", "never", "--json"]
    result = command("run", built_in, *flags).json()
    assert result["inputs"] == [shape]
    assert result["partitions"][0]["schedule"]["policy"] == "never"


def test_dynamic_inputs_need_a_shape_or_an_array(command, dynamic_onnx, tmp_path):
    assert "input x is ?x3x?x?" in command("run", dynamic_onnx).complaint()
    result = command("run", dynamic_onnx, "--shape", "x=2x3x5x7", "--json").json()
    assert result["outputs"] == [[2, 3, 5, 7]]
    np.save(tmp_path / "x.npy", np.ones((1, 3, 4, 6)))
    result = command("run", dynamic_onnx, "--input", tmp_path / "x.npy", "--json").json()
    assert result["outputs"] == [[1, 3, 4, 6]]


def test_a_wrong_answer_fails(command, built_in, monkeypatch):
    open_on_clpace = runner._open_on_clpace

    def open_with_negated_input(*arguments):
        runtime = open_on_clpace(*arguments)
        bind = runtime.bind
        runtime.bind = lambda inputs: bind([-array for array in inputs])
        return runtime

    monkeypatch.setattr(runner, "_open_on_clpace", open_with_negated_input)
    for arguments in (["run"], ["bench", "--runs", 1]):
        assert "differs from the CPU runtime" in command(*arguments, built_in).complaint(1)


def test_each_output_of_a_quantized_model_has_its_own_tolerance():
    expected = [np.float32([100, 50]), np.float32([100, 50])]
    outputs = [np.float32([100, 80]), np.float32([100, 53])]
    assert compare(outputs, expected, half=False, slack=[0.5, 0.04]).holds
    assert not compare(outputs, expected, half=False, slack=[0.5, 0.02]).holds


def test_a_quantized_model_gets_slack(command, tmp_path):
    net = Net()
    x = net.input((4, 64), np.int8, Quantization(0.03, -9))
    net.op("LOGISTIC", [x], quantization=Quantization(1 / 256, -128))
    path = tmp_path / "quantized.tflite"
    path.write_bytes(net.serialize())
    assert command("run", path, "--json").json()["check"]["tolerance"] == 0.02


def test_taking_nothing_fails_and_says_why(command, tmp_path):
    writer = TfliteWriter()
    x = writer.input((4,))
    values, indices = writer.tensor((-1,), name="[red]x\x1b"), writer.tensor((4,), np.int32)
    writer.operator("UNIQUE", [x], [values, indices], options("Unique"))
    path = tmp_path / "unique.tflite"
    path.write_bytes(writer.serialize([values]))

    outcome = command("run", path)
    assert "took no node" in outcome.complaint(1)
    assert "Left to the CPU" in outcome.out
    assert "[red]x\\x1b" in outcome.out
    (node,) = json.loads(command("run", path, "--json").out)["nodes_left"]
    assert node["reason"]
    assert "took no node" in command("bench", path).complaint(1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--precision", "fp8"], "fp16"),
        (["--flush", "sometimes"], "adaptive"),
        (["--device", "no such device"], "no such device"),
        (["--shape", "big"], "not of the form"),
        (["--shape", "other=1x3x8x8"], "one of the inputs: input"),
        (["--shape", "1x7x7x7"], "cannot run"),
        (["--batch", "0"], "at least 1"),
        (["--batch", "two"], "--batch"),
        (["--input", "missing.npy"], "missing.npy"),
        (["--pretrained"], "built-in networks"),
        (["--fast"], "--fast"),
    ],
)
def test_a_wrong_flag_gets_one_line(command, model_file, flags, message):
    assert message in command("run", model_file, *flags).complaint()


def test_a_wrong_file_gets_one_line(command, model_file, tmp_path):
    model_file.write_bytes(model_file.read_bytes()[:300])
    (tmp_path / "notes.txt").write_text("no model")
    for path in (model_file, tmp_path / "notes.txt", tmp_path / "missing.onnx", tmp_path):
        assert str(path) in command("run", path).complaint()


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys; {code}; sys.exit(main())", "devices"]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )


def test_missing_extras_get_one_line():
    result = run_python("sys.modules['typer'] = None; from clpace_tools.__main__ import main")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "typer" in line
    assert "[all]" in line


def test_missing_opencl_gets_one_line(tmp_path):
    library = str(tmp_path / "libOpenCL.so")
    result = run_python("from clpace_tools.__main__ import main", CLPACE_OPENCL_LIBRARY=library)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert library in line


def test_half_sums_have_a_limit_of_their_own(command, built_in):
    flags = ("--precision", "fp16-fast", "--storage", "buffer", "--json")
    result = command("run", built_in, *flags).json()
    assert (result["check"]["tolerance"], result["check"]["agrees"]) == (5e-2, True)
    assert [(it["precision"], it["storage"]) for it in result["partitions"]] == [
        ("fp16-fast", "buffer")
    ]
