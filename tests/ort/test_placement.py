"""Which nodes run where."""

import random

import numpy as np
import onnx
import pytest

import clpace
from ort.harness import Net, assert_same, cpu_session, floats, mixed_session, names, weights

SHAPE = (1, 32, 24, 24)


def heavy(net, x):
    return net.add("Conv", x, weights(32, 32, 3, 3), pads=[1, 1, 1, 1])


def unsupported(net, x):
    return net.add("Trilu", x, domain="com.microsoft")


def placed(net, *outputs, **options):
    """Checks the answers. Returns each partition's nodes, and the reasons for the rest."""
    model = net.model(*outputs)
    session, reports = mixed_session(model, **options)
    assert_same(session, cpu_session(model), net.feeds)
    reasons = {node["name"]: node["reason"] for node in reports[-1]["nodes_left"]}
    return [names(report["nodes_taken"]) for report in reports], reasons


@pytest.mark.parametrize("seed", range(12))
def test_random_graph(seed):
    rng = random.Random(seed)
    net = Net()
    stages = {net.input(floats(*SHAPE)): 0}
    on_cpu = set()
    for step in range(10):
        operands = rng.choices(list(stages), k=2)
        if step > 0 and rng.random() < 0.35:
            result = unsupported(net, operands[0])
            leaves_device = operands[0] not in on_cpu | set(net.feeds)
            stages[result] = stages[operands[0]] + leaves_device
            on_cpu.add(result)
        else:
            joined = net.add("Add", *operands)
            stages[joined] = stages[heavy(net, joined)] = max(stages[x] for x in operands)
    nodes = [node.name for node in net.nodes]
    partitions, reasons = placed(net, *nodes)

    expected = {}
    for node in set(nodes) - on_cpu:
        expected.setdefault(stages[node], set()).add(node)
    assert sorted(map(sorted, partitions)) == sorted(map(sorted, expected.values()))
    assert reasons == dict.fromkeys(on_cpu, "the operator is not implemented")


def test_partition_does_not_span_a_cpu_node():
    net = Net()
    first = heavy(net, net.input(floats(*SHAPE)))
    joined = net.add("Add", first, unsupported(net, first))
    last = heavy(net, joined)
    assert placed(net)[0] == [{first}, {joined, last}]


@pytest.mark.parametrize("shape", [None, ["batch", 32, "height", "width"]])
def test_small_island_stays_on_the_cpu(shape):
    net = Net()
    conv = heavy(net, net.input(floats(*SHAPE), shape))
    island = net.add("Relu", unsupported(net, conv))
    partitions, reasons = placed(net)
    assert partitions == [{conv}]
    assert "too small" in reasons[island]


def test_small_model_is_taken_whole():
    net = Net()
    x = net.input(floats(2))
    results = net.add("Relu", x), net.add("Neg", x)
    assert placed(net, *results) == ([set(results)], {})


def test_limit_keeps_the_largest_partition():
    net = Net()
    small = heavy(net, net.input(floats(*SHAPE)))
    middle = heavy(net, unsupported(net, small))
    last = heavy(net, middle)
    partitions, reasons = placed(net, max_delegated_partitions=1)
    assert partitions == [{middle, last}]
    assert "max_delegated_partitions" in reasons[small]


def test_weights_are_dequantized_beside_their_user():
    net = Net()
    first = heavy(net, net.input(floats(*SHAPE)))
    filters = net.add("DequantizeLinear", (floats(32, 32, 3, 3) * 50).astype(np.int8), 0.01)
    last = net.add("Conv", unsupported(net, first), filters)
    assert placed(net)[0] == [{first}, {filters, last}]


def test_shape_computed_from_data_is_left():
    net = Net()
    conv = heavy(net, net.input(floats(*SHAPE)))
    end = net.add("ArgMax", net.add("Reshape", conv, [-1]))
    sliced = net.add("Slice", conv, [0], end, [1])
    assert "computed from data" in placed(net)[1][sliced]


def test_shape_arithmetic_crosses_a_cpu_node():
    net = Net()
    conv = heavy(net, net.input(floats(*SHAPE), ["n", 32, "h", "w"]))
    shape = net.add("Shape", conv)
    pixels = net.add("ReduceProd", net.add("Slice", shape, [2], [4]))
    target = net.add("Concat", [-1], pixels, axis=0)
    on_cpu = unsupported(net, conv)
    net.add("Reshape", heavy(net, on_cpu), target)
    partitions, reasons = placed(net)
    assert (len(partitions), set(reasons)) == (2, {on_cpu})


def test_an_unsupported_node_has_branches_placed_on_their_own():
    net = Net()
    outer = heavy(net, net.input(floats(*SHAPE)))

    def branch(name, op, **attributes):
        nodes = [
            onnx.helper.make_node("Conv", [outer, "constant0"], [name], name, pads=[1] * 4),
            onnx.helper.make_node(op, [name], [op], op, **attributes),
        ]
        return onnx.helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=op)])

    condition = net.input(True)
    declined = branch("b", "Trilu", domain="com.microsoft")
    chosen = net.add("If", condition, then_branch=branch("a", "Relu"), else_branch=declined)
    joined = net.add("Add", outer, chosen)
    last = heavy(net, joined)
    for net.feeds[condition] in (np.array(True), np.array(False)):
        partitions = sorted(map(sorted, placed(net)[0]))
        assert partitions == [[joined, last], [outer], ["Relu", "a"], ["b"]]


def test_work_returns_to_the_device_after_float64():
    net = Net()
    first = heavy(net, net.input(floats(*SHAPE)))
    wide = net.add("Neg", net.add("Cast", first, to=onnx.TensorProto.DOUBLE))
    last = heavy(net, net.add("Cast", wide, to=onnx.TensorProto.FLOAT))
    assert placed(net)[0] == [{first}, {last}]


@pytest.mark.parametrize(("columns", "pays"), [(2, False), (256, True)])
def test_work_returns_after_non_zero_if_it_repays_a_plan(columns, pays):
    net = Net()
    x = net.input(floats(64, 256))
    scores = net.add("MatMul", x, weights(256, 256))
    found = net.add("NonZero", net.add("Greater", net.add("Gather", x, 0, axis=1), 0.0))
    rows = net.add("Gather", scores, net.add("Squeeze", found, [0]))
    last = net.add("MatMul", rows, weights(256, columns))
    session, reports = mixed_session(net.model())
    assert (last in names(reports[-1]["nodes_taken"])) == pays
    for shift in (0, 1, -3):  # which finds none
        assert_same(session, cpu_session(net.model()), {x: net.feeds[x] + np.float32(shift)})


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "reason"),
    [
        ("Conv", [floats(1, 2, 3, 3, 3, 3), floats(2, 2, 2, 2, 2, 2)], {}, "3-D"),
        ("MaxPool", [floats(1, 2, 4, 4)], {"kernel_shape": [2, 2], "outputs": 2}, "indices"),
        (
            "AveragePool",
            [floats(1, 2, 9)],
            {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_UPPER"},
            "disagree",
        ),
        ("Dropout", [floats(2, 3), 0.5, True], {}, "training"),
        ("Neg", [np.ones((2, 3), np.float64)], {}, "not a tensor of float32"),
        ("Einsum", [floats(3, 3)], {"equation": "ii->i"}, "diagonal"),
        ("MatMul", [np.ones((2, 2), np.int32)] * 2, {}, "int32"),
        ("Resize", [np.ones((1, 4), np.uint8), None, [1.0, 2.0]], {"mode": "linear"}, "integers"),
    ],
)
def test_missing_part_is_declined_before_sizes_are_known(op, operands, attributes, reason):
    net = Net()
    x = net.input(operands[0], ["n", *operands[0].shape[1:]])
    net.add(op, x, *operands[1:], **attributes)
    with pytest.raises(clpace.Error, match=reason):
        mixed_session(net.model())


def test_node_that_fits_one_size_only_is_taken():
    net = Net()
    flat = net.add("Flatten", net.input(floats(2, 3, 5, 7), ["n", 3, "h", "w"]))
    net.add("MatMul", flat, floats(105, 4))
    assert net.check()["nodes_left"] == []
