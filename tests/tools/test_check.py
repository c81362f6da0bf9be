"""`clpace run` passes right answers, fails wrong ones, and passes nothing that it did not check."""

import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import clpace
from clpace_models.tflite_writer import options
from clpace_tools import gain
from clpace_tools.agreement import Agreement, compare
from clpace_tools.checking import verdict
from clpace_tools.checking.divergence import Divergence
from clpace_tools.checking.outline import Node
from clpace_tools.timing import Timing
from clpace_tools.workload import Workload
from ort import harness as ort
from tflite import harness as tflite


@pytest.fixture
def save(tmp_path):
    """Writes an ONNX model, and returns its path and the flag that gives it its inputs."""

    def write(net, *outputs):
        (tmp_path / "m.onnx").write_bytes(net.model(*outputs))
        np.savez(tmp_path / "x.npz", **net.feeds)
        return tmp_path / "m.onnx", "--input", tmp_path / "x.npz"

    return write


def relu(example, shape=None):
    net = ort.Net()
    net.add("Relu", net.input(np.float32(example), shape))
    return net


def test_the_limit_follows_the_spread_of_the_cpu_up_to_a_point():
    def holds(error, spread, **more):
        expected = np.float32([1, 0, 0])
        others = [[expected + np.float32([0, spread, 0])]]
        output = expected + np.float32([0, 0, error])
        return compare([output], [expected], half=False, others=others, **more).holds

    assert [holds(1.1e-4, 0), holds(1.1e-4, 5e-5), holds(3e-4, 5e-5)] == [False, True, False]
    assert not holds(0.02, 0.9)
    assert not holds(1.1e-4, 5e-5, tolerance=1e-4)
    assert [holds(error, 0.1, slack=[0.02]) for error in (0.14, 0.16)] == [True, False]


def test_an_index_must_be_exact():
    assert not compare([np.int64([30_001])], [np.int64([30_000])], half=False).holds


@pytest.mark.parametrize("bias", [-12, -30])
def test_scores_near_zero_pass(command, save, bias):
    net = ort.Net()
    net.add("Sigmoid", net.add("Add", net.input(ort.floats(1, 256)), float(bias)))
    assert command("run", *save(net), "--json").json()["check"]["error"] < 1e-5


@pytest.mark.parametrize("example", [np.ones((0, 8)), np.full((1, 8), np.inf)])
def test_outputs_without_a_value_do_not_pass(command, save, example):
    outcome = command("run", *save(relu(example, ["n", 8])), "--json")
    assert outcome.status == 1
    assert not json.loads(outcome.out)["check"]["agrees"]


def test_outputs_of_zeros_are_called_weak(command, save):
    assert "every output is zero" in command("run", *save(relu(-np.ones((1, 8))))).out


def idle_loop():
    """A loop of no steps. Its batch is open, so the convolution in its body is never planned."""
    net = ort.Net()
    x = net.input(ort.floats(1, 16, 32, 32), ["batch", 16, 32, 32])
    weights = net.operand(ort.weights(16, 16, 3, 3))
    convolution = helper.make_node("Conv", [x, weights], ["next"], pads=[1] * 4)
    step, go, last, following = (
        helper.make_tensor_value_info(*port)
        for port in [("step", 7, []), ("go", 9, []), ("last", 1, None), ("next", 1, None)]
    )
    body = helper.make_graph([convolution], "body", [step, go, last], [go, following])
    net.add("Loop", net.input(np.int64(0)), np.bool_(True), x, body=body)
    return net


def test_a_partition_that_never_ran_is_no_evidence(command, save):
    arguments = save(idle_loop())
    outcome = command("run", *arguments, "--json")
    assert "nothing of" in outcome.complaint(1)
    document = json.loads(outcome.out)
    assert not document["check"]["agrees"]
    assert [(it["runs"], it["launches"]) for it in document["partitions"]] == [(0, None)]
    assert "ran on OpenCL" in command("bench", *arguments).complaint(1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["inspect"],
        ["bench", "--runs", 2],
        ["profile", "--quick", "--seconds", 0],
        ["sweep", "--periods", 1, "--runs", 2],
    ],
)
def test_commands_pass_over_a_partition_that_never_ran(command, save, arguments):
    net = idle_loop()
    net.add("Conv", net.nodes[-1].output[0], ort.weights(16, 16, 3, 3), pads=[1] * 4)
    outcome = command(*arguments, *save(net))
    assert outcome.status == 0, outcome.err
    assert "(1 never ran)" in outcome.out or arguments[0] in ("profile", "sweep")


@pytest.fixture
def counter(tmp_path):
    """A model whose every call adds to its output."""
    net = tflite.Net()
    weights, bias = np.eye(4, dtype=np.float32), np.full(4, 9, np.float32)
    operands = [net.input((1, 1, 4)), weights, weights, bias, net.variable((1, 4))]
    net.op("UNIDIRECTIONAL_SEQUENCE_RNN", operands, options("SequenceRNN"))
    (tmp_path / "counter.tflite").write_bytes(net.serialize())
    return tmp_path / "counter.tflite"


def test_state_that_is_lost_between_calls_fails(command, counter, monkeypatch):
    assert command("run", counter, "--json").json()["check"]["calls"] == 4
    monkeypatch.setattr(verdict, "last_of", lambda infer, _: infer())
    assert "differs from the CPU runtime" in command("run", counter).complaint(1)


@pytest.mark.parametrize("arguments", [["bench"], ["sweep", "--periods", 1]])
def test_state_that_timing_moved_on_is_no_mismatch(command, counter, arguments):
    outcome = command(*arguments, counter, "--runs", 2)
    assert outcome.status == 0, outcome.err


def test_unsupported_nodes_come_before_those_that_they_strand(command, save):
    net = ort.Net()
    net.add("Det", net.add("Relu", net.input(ort.floats(4, 4))))
    text = command("run", *save(net)).out
    assert text.index("not supported") < text.index("Det") < text.index("stranded")
    assert text.index("stranded") < text.index("Relu")
    left = json.loads(command("run", *save(net), "--json").out)["nodes_left"]
    assert [(node["op"], node["stranded"]) for node in left] == [("Det", False), ("Relu", True)]


def onnx_chain():
    net = ort.Net()
    x = net.input(ort.floats(8, 16))
    x = net.add("Add", x, net.add("Softmax", net.add("Tanh", net.add("Softmax", x))))
    net.add("Softmax", x)
    return net.model(), {"op": "Tanh", "name": "Tanh1"}


def tflite_chain():
    net = tflite.Net()

    def softmax(x):
        return net.op("SOFTMAX", [x], options("Softmax", beta=1))

    x = net.input((8, 16))
    wrong = net.op("TANH", [softmax(x)])
    net.writer.tensors[wrong.index].name = "squashed"
    softmax(net.op("ADD", [x, softmax(wrong)], options("Add")))
    return net.serialize(), {"op": "TANH", "name": "squashed"}


@pytest.mark.parametrize(("suffix", "chain"), [("onnx", onnx_chain), ("tflite", tflite_chain)])
def test_a_wrong_kernel_fails_and_its_node_is_named(corrupting_driver, tmp_path, suffix, chain):
    content, culprit = chain()
    (tmp_path / f"m.{suffix}").write_bytes(content)
    faults = {"CLPACE_OPENCL_LIBRARY": corrupting_driver, "CLPACE_TEST_CORRUPT": " tanh("}
    arguments = ["run", f"m.{suffix}", "--cache-dir", "cache", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "clpace_tools", *arguments],
        cwd=tmp_path,
        env=os.environ | faults,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert culprit.items() <= json.loads(done.stdout)["first_divergence"].items()
    assert done.stderr.endswith("first at {op} '{name}'\n".format_map(culprit))


@pytest.mark.parametrize(("op", "chooses"), [("TOPK_V2", True), ("ArgMax", True), ("Conv", False)])
def test_a_node_that_may_have_met_a_near_tie_fails_with_a_note(
    command, save, monkeypatch, op, chooses
):
    wrong = Agreement(1, 0.5, "")
    monkeypatch.setattr(Workload, "check", lambda *_, **__: wrong)
    found = Divergence(Node("culprit", op, [], []), wrong)
    monkeypatch.setattr(verdict, "first_divergence", lambda *_: found)
    outcome = command("run", *save(relu(np.ones((1, 8)))))
    assert (outcome.status, "near tie" in outcome.out) == (1, chooses)


def test_a_model_in_the_format_of_onnx_runtime(command, tmp_path):
    settings = ort.session_options(optimize=False)
    settings.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(relu(np.ones((1, 8))).model(), settings)
    assert command("run", tmp_path / "m.ort", "--json").json()["check"]["agrees"]


@pytest.mark.parametrize("arguments", [["run"], ["bench", "--runs", 5]])
def test_a_small_model_is_called_so_if_the_cpu_wins(command, save, monkeypatch, arguments):
    def said(cpu_us):
        monkeypatch.setattr(gain, "_time_on_cpu", lambda *_, **__: Timing(*[cpu_us] * 3, 1))
        return command(*arguments, *save(relu(np.ones((1, 8))))).out

    assert "too small to gain from" in said(1e-3)
    assert "too small to gain from" not in said(1e9)


def test_reports_count_the_runs():
    session = ort.opencl_session(relu(np.ones((1, 8))).model())
    assert clpace.reports()[-1]["runs"] == 0
    session.run(None, {"input0": ort.floats(1, 8)})
    assert clpace.reports()[-1]["runs"] == 1
