import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from clpace_models.tflite_writer import TfliteWriter, options
from clpace_tools.flags import Options
from clpace_tools.inspecting.dot import to_dot
from clpace_tools.inspecting.partition import compiled_partitions
from clpace_tools.model import Model
from clpace_tools.output import printable
from clpace_tools.runner import ClpaceRunner

HOSTILE_NAMES = ['a" ]; x -> y [label="\\', "\\N\\l&amp;<b>{|}", "*/\n#error\x1b[2J[red]", "名前"]


@pytest.fixture
def program(unavailable):
    """Runs an installed program, which must succeed without a warning, and returns its output."""

    def run(name, *arguments):
        if shutil.which(name) is None:
            unavailable(f"{name} is not installed")
        result = subprocess.run([name, *arguments], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.fixture
def hostile_model(tmp_path):
    """Two partitions of two convolutions each."""
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 32, 32, 32])
        for name in "xy"
    )
    weight = numpy_helper.from_array(np.full((32, 32, 3, 3), 0.01, np.float32), "weight")
    nodes = [
        helper.make_node("Conv", [source, "weight"], [result], name, pads=[1] * 4)
        for source, result, name in zip("xacd", "abdy", HOSTILE_NAMES, strict=True)
    ]
    nodes.insert(2, helper.make_node("RandomUniformLike", ["b"], ["c"], "left"))
    graph = helper.make_graph(nodes, "hostile", [x], [y], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "hostile.onnx")
    return tmp_path / "hostile.onnx"


def texts_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_launches_are_those_that_run(command, model_file):
    result = command("inspect", model_file, "--json").json()
    assert (result["format"], result["version"]) == ("clpace-inspect", 1)
    (partition,) = result["partitions"]
    (report,) = command("run", model_file, "--json").json()["partitions"]
    assert [(x["signature"], x["choice"], x["nodes"]) for x in partition["launches"]] == [
        (x["signature"], x["variant"], x["nodes"]) for x in report["kernels"]
    ]

    graph = {operation["value"]: operation for operation in partition["graph"]}
    assert all(operand in graph for each in graph.values() for operand in each["operands"])
    (conv,) = (each for each in graph.values() if each["operation"] == "conv")
    assert (conv["type"], conv["shape"]) == ("float32", [1, 32, 32, 8])
    (index,) = (i for i, x in enumerate(partition["launches"]) if conv["value"] in x["values"])
    assert any(index in launch["after"] for launch in partition["launches"])


def test_the_text_has_the_graph_and_the_launches(command, model_file):
    outcome = command("inspect", model_file)
    assert outcome.status == 0
    for part in ("= conv 3x3 stride 1x1", "launches\n  0: ", "groups of", "estimate"):
        assert part in outcome.out


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_each_kernel_compiles_alone(command, program, model_file, tmp_path, precision):
    folder = tmp_path / "new" / "kernels"
    result = command("inspect", model_file, "--source", folder, "--precision", precision, "--json")
    (partition,) = result.json()["partitions"]
    assert sorted(path.name for path in folder.iterdir()) == sorted(partition["kernels"])
    assert {x["kernel"] for x in partition["launches"]} == set(range(len(partition["kernels"])))
    for path in folder.iterdir():
        has_ptx = "__asm__" in program("clang", "-x", "cl", "-w", "-E", path)
        target = ["-target", "nvptx64", "-Xclang", "-cl-ext=+cl_khr_fp16"] if has_ptx else []
        assert "run" in program("clang", "-x", "cl", *target, "-w", "-S", "-o", "-", path)


def test_graphviz_draws_a_box_for_each_launch(command, program, model_file, tmp_path):
    result = command("inspect", model_file, "--dot", tmp_path / "graph.dot", "--json").json()
    texts = texts_in(program("dot", "-Tsvg", tmp_path / "graph.dot"))
    (partition,) = result["partitions"]
    for index, launch in enumerate(partition["launches"]):
        assert (f"launch {index}: {launch['variant']}" in texts) == bool(launch["values"])
    assert any("conv 3x3" in text for text in texts)


def test_names_stay_text(command, program, hostile_model, tmp_path):
    files = ["--dot", tmp_path / "out" / "graph.dot", "--source", tmp_path / "out"]
    outcome = command("inspect", hostile_model, *files)
    assert "Partition 1" in outcome.out
    texts = texts_in(program("dot", "-Tsvg", tmp_path / "out" / "graph.dot"))
    for name in HOSTILE_NAMES:
        assert printable(name) in outcome.out
        assert printable(name) in texts
        assert all(name not in path.read_text() for path in tmp_path.glob("out/*.cl"))

    result = command("inspect", hostile_model, "--json").json()
    launches = [launch for partition in result["partitions"] for launch in partition["launches"]]
    assert {name for launch in launches for name in launch["nodes"]} == set(HOSTILE_NAMES)
    assert [node["name"] for node in result["nodes_left"]] == ["left"]


def test_a_name_need_not_be_utf8(tmp_path):
    writer = TfliteWriter()
    x, middle = writer.input((4, 64)), writer.tensor((4, 64), name="caf?")
    y = writer.tensor((4, 64))
    writer.operator("ADD", [x, x], [middle], options("Add"))
    writer.operator("MUL", [middle, x], [y], options("Mul"))
    path = tmp_path / "latin1.tflite"
    path.write_bytes(writer.serialize([y]).replace(b"caf?", b"caf\xe9"))
    runner = ClpaceRunner(Model(str(path), "tflite"), [np.ones((4, 64), np.float32)], Options())
    (partition,) = compiled_partitions(runner)
    assert "caf\ufffd" in to_dot([partition])
    assert "caf\\ufffd" in json.dumps(partition.describe())


def test_a_place_that_cannot_be_written_gets_one_line(command, model_file, tmp_path):
    for flag, path in [
        ("--source", model_file / "kernels"),
        ("--dot", tmp_path / "missing" / "graph.dot"),
        ("--dot", tmp_path),
    ]:
        assert str(path) in command("inspect", model_file, flag, path).complaint()
