"""If, whose chosen branch becomes part of the enclosing partition."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import clpace
from ort.harness import Net, assert_same, cpu_session, floats, mixed_session, names, opencl_session

TAKES_IF = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 27)
needs_if = pytest.mark.skipif(not TAKES_IF, reason="this runtime loses the inputs of branches")


def branch(*nodes, outputs=None, **weights):
    """Each node is an operator, its inputs and its output, and then perhaps its attributes."""
    made = [
        helper.make_node(op, inputs, [output], output, **dict(*attributes))
        for op, inputs, output, *attributes in nodes
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs or made[-1].output]
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    return helper.make_graph(made, "branch", [], results, stored)


def either(yes, no):
    return {"then_branch": yes, "else_branch": no}


def quarters(*shape):
    """Sums of these are exact in any precision."""
    return np.round(floats(*shape) * 4) / 4


@needs_if
@pytest.mark.parametrize("optimize", [False, True])
def test_condition_given_as_an_input(optimize):
    net = Net()
    flag, x = net.input(True), net.input(quarters(2, 8), ["n", 8])
    shared, outer = net.operand(quarters(8)), net.add("Neg", x)
    yes = branch(("Add", [outer, shared], "a"), ("Abs", [x], "b"), outputs=["a", "b"])
    no = branch(
        ("Add", [x, "own"], "b"),
        ("Reshape", [outer, "flat"], "a"),
        outputs=["b", "a"],
        own=quarters(1, 8),
        flat=[-1],
    )
    first, second = net.add("If", flag, outputs=2, **either(yes, no))
    model = net.model(net.add("Neg", first), second)
    session, reference = opencl_session(model, optimize=optimize), cpu_session(model)
    assert len(clpace.reports()[-1]["nodes_taken"]) == 3
    for value, rows in [(True, 2), (False, 2), (True, 3), (False, 2)]:
        assert_same(session, reference, {flag: np.array(value), x: quarters(rows, 8)})


@needs_if
def test_nested_conditions_on_a_shape():
    net = Net()
    x = net.input(quarters(1, 8), ["n", 8])
    inner = either(branch(("Squeeze", [x, "zero"], "vector")), branch(("Neg", [x], "matrix")))
    outer = branch(
        ("Shape", [x], "rows", {"end": 1}),
        ("Equal", ["rows", "one"], "single"),
        ("If", ["single"], "inner", inner),
        zero=[0],
        one=[1],
    )
    flag = net.input(True)
    net.add("If", flag, **either(outer, branch(("Abs", [x], "other"))))
    session, reference = opencl_session(net.model()), cpu_session(net.model())
    for value, rows in [(True, 1), (True, 2), (False, 1)]:
        assert_same(session, reference, {flag: np.array(value), x: quarters(rows, 8)})


@needs_if
@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_values_on_one_side_of_a_threshold_share_a_plan(dtype):
    net = Net()
    step, x = net.input(dtype(0)), net.input(quarters(2, 8))
    sides = either(branch(("Neg", [x], "a")), branch(("Abs", [x], "b")))
    net.add("If", net.add("Greater", step, dtype(2)), **sides)
    session, reference = opencl_session(net.model()), cpu_session(net.model())
    assert len(clpace.reports()[-1]["nodes_taken"]) == 2
    plans = set()
    for value in range(-3, 9):
        assert_same(session, reference, net.feeds | {step: np.array(value, dtype)})
        plans.add(clpace.reports()[-1]["compile_us"])  # which tells plans apart
    assert len(plans) <= 3


@pytest.mark.skipif(TAKES_IF, reason="this runtime hands over the inputs of branches")
def test_an_old_runtime_keeps_the_if():
    net = Net()
    flag, x = net.input(True), net.input(quarters(2, 8))
    net.add("If", flag, **either(branch(("Neg", [x], "a")), branch(("Abs", [x], "b"))))
    with pytest.raises(clpace.Error, match=r"If: taking it needs ONNX Runtime 1\.27"):
        mixed_session(net.model())


@needs_if
def test_condition_computed_from_data_starts_a_partition():
    net = Net()
    x = net.input(quarters(2, 8))
    test = net.add("Greater", net.add("ReduceSum", x, keepdims=0), 0.0)
    chosen = net.add("If", test, **either(branch(("Neg", [x], "a")), branch(("Abs", [x], "b"))))
    session, reports = mixed_session(net.model())
    assert [chosen in names(report["nodes_taken"]) for report in reports] == [False, True]
    for sign in (1, -1):
        assert_same(session, cpu_session(net.model()), {x: sign * np.abs(net.feeds[x])})
