"""Models with several subgraphs."""

import flatbuffers
import numpy as np

from clpace_models.tflite_writer import options, schema
from tflite.harness import SAME, Delegated, Net, Session, assert_all_close

IMAGE = (1, 48, 48, 32)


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
    builder = flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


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
