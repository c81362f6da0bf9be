"""Variable tensors and resource variables, from call to call."""

import numpy as np
import pytest

from clpace_models.tflite_writer import options, schema
from tflite.harness import BUILTIN, TANH, XNNPACK, Delegated, Net, Session, assert_all_close
from tflite.test_control_flow import join

WIDTH = 8


def assert_in_step(sessions, net, calls=2, shape=None):
    for _ in range(calls):
        feeds = [net.values(shape or net.feeds[0].shape), *net.feeds[1:]]
        assert_all_close(*(session(feeds) for session in sessions))


def rnn():
    net = Net()
    state = net.variable((1, WIDTH))
    weights = [net.values((WIDTH, WIDTH)) / 8 for _ in range(2)]
    x = net.feed(net.values((1, 1, WIDTH)), shape=(1, -1, WIDTH))
    table = options("SequenceRNN", fusedActivationFunction=TANH)
    net.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *weights, net.values(WIDTH), state], table)
    return net, state


def test_the_application_can_reset_read_and_write_a_variable_tensor():
    net, state = rnn()
    sessions = Delegated(net.serialize()), Session(net.serialize())
    sessions[0].assert_whole()
    assert_in_step(sessions, net)
    assert_all_close(*([each.interpreter.get_tensor(state.index)] for each in sessions))
    for session in sessions:
        session.interpreter.reset_all_variables()
    assert_in_step(sessions, net)
    for session in sessions:
        session.interpreter.set_tensor(state.index, np.full((1, WIDTH), 0.5, np.float32))
    assert_in_step(sessions, net)
    # Allocating again resets it too.
    assert_in_step(sessions, net, shape=(1, 2, WIDTH))


def handle(net, name="past"):
    index = net.writer.tensor(())
    net.writer.tensors[index].type = schema.TensorType.RESOURCE
    net.writer.operator("VAR_HANDLE", [], [index], options("VarHandle", sharedName=name))
    net.names.append("VAR_HANDLE")
    return index


def read(net, variable):
    value = net.op("READ_VARIABLE", [], dtype=np.float32)
    net.writer.operators[-1].inputs = [variable]
    return value


def assign(net, variable, value):
    net.writer.operator("ASSIGN_VARIABLE", [variable, value.index], [])
    net.names.append("ASSIGN_VARIABLE")


def initializer(**values):
    net = Net()
    for name, value in values.items():
        assign(net, handle(net, name), net.constant(value))
    return net.writer.serialize([])


def running_sum(finish=lambda net, total: total, *other_subgraphs):
    """Adds its input's rows to a variable, and returns that times one that never changes."""
    net = Net()
    net.writer.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    past = handle(net)
    rows = net.op("SUM", [net.input((2, WIDTH)), [0]], options("Reducer"))
    assign(net, past, net.op("ADD", [read(net, past), rows], options("Add")))
    total = net.op("MUL", [read(net, past), read(net, handle(net, "gain"))], options("Mul"))
    main = net.serialize([finish(net, total)])
    first = initializer(past=net.values(WIDTH), gain=net.values(WIDTH))
    return net, join(main, first, *other_subgraphs)


@pytest.mark.parametrize("resolver", [BUILTIN, XNNPACK])
def test_a_resource_variable_outlives_a_plan_and_a_reset(resolver):
    net, model = running_sum()
    sessions = Delegated(model, resolver), Session(model)
    sessions[0].assert_whole()
    assert_in_step(sessions, net)
    for rows in 3, 7, 4:
        assert_in_step(sessions, net, shape=(rows, WIDTH))
    for session in sessions:
        session.interpreter.reset_all_variables()
    assert_in_step(sessions, net)


def test_a_failed_call_leaves_the_state_as_it_was():
    net, model = running_sum(
        lambda net, total: net.op("GATHER", [total, net.feed(np.int32([3, 1]))], options("Gather"))
    )
    sessions = Delegated(model), Session(model)
    sessions[0].assert_whole()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="out of range"):
            sessions[0]([net.feeds[0], np.int32([3, WIDTH])])
        assert_in_step(sessions, net)


@pytest.fixture
def unforced(monkeypatch):
    """A forced format would round the state itself."""
    monkeypatch.delenv("CLPACE_FORCE_VARIANT", raising=False)


@pytest.mark.usefixtures("unforced")
def test_a_repeated_run_moves_the_state_once(tmp_path):
    states = []

    def two_layers_and_an_rnn(net, total):
        for _ in range(2):
            operands = [total, net.values((WIDTH, WIDTH)), net.values(WIDTH)]
            total = net.op("FULLY_CONNECTED", operands, options("FullyConnected"))
        states.append(net.variable((1, WIDTH)))
        weights = [net.values(shape) / 8 for shape in [(WIDTH, WIDTH)] * 2 + [WIDTH]]
        operands = [net.input((1, WIDTH)), *weights, *states]
        hidden = net.op("RNN", operands, options("RNN", fusedActivationFunction=TANH))
        return net.op("ADD", [total, hidden], options("Add"))

    net, model = running_sum(two_layers_and_an_rnn)
    ours, cpu = sessions = Delegated(model, precision="fp16", cache_dir=tmp_path), Session(model)
    ours.assert_whole()
    for size, has_repeated in ((1, False), (1, False), (1e6, True), (1e6, True)):
        feeds = [net.values((2, WIDTH)) * np.float32(size), net.values((1, WIDTH))]
        assert_all_close(ours(feeds), cpu(feeds), 4e-3)
        hidden = ([each.interpreter.get_tensor(states[0].index)] for each in sessions)
        assert_all_close(*hidden, 4e-3)
        assert (ours.reports()[0]["repeated_runs"] > 0) == has_repeated


@pytest.mark.usefixtures("unforced")
def test_half_precision_does_not_round_what_a_state_gathers():
    """A half would lose each of these small steps altogether."""
    net = Net()
    net.writer.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    past, x = handle(net), net.feed(np.full(WIDTH, 2e-4, np.float32))
    total = net.op("ADD", [read(net, past), x], options("Add"))
    both = net.op("CONCATENATION", [x, total], options("Concatenation"))
    assign(net, past, net.op("SLICE", [both, [WIDTH], [WIDTH]], options("Slice")))
    y = net.op("MUL", [both, both], options("Mul"))
    model = join(net.serialize([y]), initializer(past=np.ones(WIDTH, np.float32)))
    ours, cpu = Delegated(model, precision="fp16"), Session(model)
    ours.assert_whole()
    for _ in range(100):
        assert_all_close(ours(net.feeds), cpu(net.feeds), 4e-3)


def test_a_variable_that_is_written_first_needs_no_first_value():
    net = Net()
    variable = handle(net)
    assign(net, variable, net.input(WIDTH))
    net.op("MUL", [read(net, variable), net.values(WIDTH)], options("Mul"))
    sessions = Delegated(net.serialize()), Session(net.serialize())
    sessions[0].assert_whole()
    assert_in_step(sessions, net)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([lambda net, total: net.op("MATRIX_DIAG", [total])], "only with the whole model"),
        ([lambda net, total: total, initializer(past=np.ones(WIDTH, "f"))], "another subgraph"),
    ],
)
def test_variables_that_the_cpu_may_touch_stay_there(arguments, reason):
    net, model = running_sum(*arguments)
    sessions = Delegated(model), Session(model)
    assert reason in dict(sessions[0].left())["ASSIGN_VARIABLE"]
    assert_in_step(sessions, net)
