"""Models with several subgraphs."""

import flatbuffers
import numpy as np
import pytest
from flatbuffers import flexbuffers

import forced_variant
from clpace_models.tflite_writer import Quantization, options, schema
from tflite.harness import IS_LITERT, SAME, XNNPACK, Delegated, Net, Session, assert_all_close

IMAGE = (1, 48, 48, 32)
ROWS = (3, 8)

needs_composites = pytest.mark.skipif(not IS_LITERT, reason="tflite-runtime has no composites")


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def join(*models):
    """One model whose subgraphs are the given models, in order."""
    whole, *others = (schema.ModelT.InitFromPackedBuf(model) for model in models)
    for other in others:
        (subgraph,) = other.subgraphs
        for tensor in subgraph.tensors:
            tensor.buffer += len(whole.buffers)
        for node in subgraph.operators:
            node.opcodeIndex += len(whole.operatorCodes)
        whole.subgraphs.append(subgraph)
        whole.buffers += other.buffers
        whole.operatorCodes += other.operatorCodes
    return packed(whole)


def test_a_loop_delegates_its_heavy_body_and_not_its_condition():
    main, condition, body = Net(), Net(), Net()
    state = [main.feed(np.float32([0])), main.input(IMAGE)]
    main.op("WHILE", state, options("While", condSubgraphIndex=1, bodySubgraphIndex=2), count=2)

    counter, _ = condition.input(1), condition.input(IMAGE)
    condition.op("LESS", [counter, np.float32(3)], dtype=bool)

    body.op("ADD", [body.input(1), np.float32(1)], options("Add"))
    operands = [body.input(IMAGE), body.values((32, 3, 3, 32)) / 32, body.values(32)]
    body.op("CONV_2D", operands, options("Conv2D", padding=SAME, strideH=1, strideW=1))

    model = join(main.serialize(), condition.serialize(), body.serialize())
    session = Delegated(model)
    assert_all_close(session(main.feeds), Session(model)(main.feeds))
    assert session.taken() == [["ADD", "CONV_2D"]]


def assert_whole_and_right(model, *calls):
    tolerance, settings = forced_variant.adjusted(1e-5, {})
    session = Delegated(model, XNNPACK, **settings)
    session.assert_whole()
    assert len(session.reports()) == 1
    for feeds in calls:
        staged = [forced_variant.as_staged(feed) for feed in feeds]
        assert_all_close(session(staged), Session(model)(staged), tolerance)
    forced_variant.note()


def composite(net, body, operands, **results):
    table = options(
        "StableHLOComposite", name="test.body", decompositionSubgraphIndex=body, version=1
    )
    table.compositeAttributes = list(flexbuffers.Dumps({}))
    return net.op("STABLEHLO_COMPOSITE", operands, table, **results)


def unary(op):
    body = Net()
    body.op(op, [body.input(ROWS)])
    return body.serialize()


def conditional(condition):
    main = Net()
    x = main.op("NEG", [main.input(ROWS)])
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.op("ABS", [main.op("IF", [condition(main, x), x], branches, like=1)])
    return main


@needs_composites
def test_composites_are_inlined_with_their_operands_in_order():
    main, outer = Net(), Net()
    first, second = composite(main, 1, [main.input(ROWS), main.input(ROWS)], count=2)
    composite(main, 1, [second, main.op("NEG", [first])], count=2)

    x, y = outer.input(ROWS), outer.input(ROWS)
    difference = outer.op("SUB", [x, composite(outer, 2, [y])], options("Sub"))
    scaled = outer.op("MUL", [x, outer.values(8)], options("Mul"))
    body = schema.ModelT.InitFromPackedBuf(outer.serialize([scaled, difference]))
    body.subgraphs[0].inputs = body.subgraphs[0].inputs[::-1]
    model = join(main.serialize(), packed(body), unary("ABS"))
    assert_whole_and_right(model, main.feeds, [feed[:2] for feed in main.feeds])


@needs_composites
def test_a_quantized_composite():
    main, body, levels = Net(), Net(), Quantization(0.5, 3)
    composite(main, 1, [main.input(ROWS, np.int8, levels)])
    body.op("REVERSE_V2", [body.input(ROWS, np.int8, levels), [1]])
    assert_whole_and_right(join(main.serialize(), body.serialize()), main.feeds)


@needs_composites
def test_a_composite_that_is_left_names_the_node_at_fault():
    main, body = Net(), Net()
    composite(main, 1, [main.input(ROWS)])
    table = options("ReverseSequence", seqDim=1)
    body.op("REVERSE_SEQUENCE", [body.input(ROWS), [1, 5, 8]], table)
    model = join(main.serialize(), body.serialize())
    session = Delegated(model)
    assert_all_close(session(main.feeds), Session(model)(main.feeds))
    ((_, reason),) = session.left()
    assert reason.startswith("REVERSE_SEQUENCE")


def test_a_condition_given_as_an_input():
    main = conditional(lambda net, _: net.feed([True]))
    model = join(main.serialize(), unary("SQRT"), unary("SQUARE"))
    x = np.abs(main.feeds[0])
    # The root of a negative number is NaN, in a branch that is not chosen.
    assert_whole_and_right(model, [-x, np.array([True])], [x, np.array([False])])


def test_a_condition_on_a_shape_follows_a_resize():
    def has_three_rows(net, x):
        shape = net.op("SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), dtype="i4")
        return net.op("EQUAL", [net.op("SLICE", [shape, [0], [1]]), 3], dtype=bool)

    main = conditional(has_three_rows)
    model = join(main.serialize(), unary("NEG"), unary("SQUARE"))
    assert_whole_and_right(model, main.feeds, [main.feeds[0][:2]])


def test_an_index_does_not_fail_in_a_branch_that_is_not_chosen():
    main, lookup, plain = Net(), Net(), Net()
    operands = [main.feed([False]), main.input(ROWS), main.feed(np.int32([0, 1, 99]))]
    main.op("IF", operands, options("If", thenSubgraphIndex=1, elseSubgraphIndex=2), like=1)
    lookup.op("GATHER", [lookup.input(ROWS), lookup.input([3], np.int32)], options("Gather"))
    plain.op("ADD", [plain.input(ROWS), np.float32(1)], options("Add"))
    plain.input([3], np.int32)
    model = join(main.serialize(), lookup.serialize(), plain.serialize())
    assert_all_close(Delegated(model)(main.feeds), [main.feeds[1] + 1])
