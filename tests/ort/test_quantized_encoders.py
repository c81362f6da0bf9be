"""A real sentence encoder runs whole in its quantized forms."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import clpace
from ort.harness import assert_same, cpu_session, opencl_session
from ort.test_quantized_weights import MICROSOFT, bytes_in_file, packed


def sentence():
    ids = np.array([[101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102]])
    return {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}


def in_four_bits(model):
    """As ONNX Runtime's quantizer rounds them, in symmetric blocks of 32."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type != "MatMul" or node.input[1] not in tensors:
            continue
        weights = numpy_helper.to_array(tensors[node.input[1]])
        depth, columns = weights.shape
        blocks = weights.T.reshape(columns, -1, 32)
        factors = np.abs(blocks).max(axis=-1, keepdims=True) / 7
        levels = packed(np.rint(blocks / factors) + 8, 4)
        tensors[node.input[1]].CopyFrom(numpy_helper.from_array(levels, node.input[1]))
        node.input.append(f"{node.input[1]}_scales")
        model.graph.initializer.append(numpy_helper.from_array(factors.ravel(), node.input[2]))
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 32}
        fused = helper.make_node("MatMulNBits", node.input, node.output, **sizes, **MICROSOFT)
        node.CopyFrom(fused)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


@pytest.mark.needs_fp32
def test_a_sentence_encoder_in_four_bits(real_model):
    model = in_four_bits(onnx.load(real_model("all-MiniLM-L6-v2.onnx")))
    content = model.SerializeToString()
    session = opencl_session(content)
    assert_same(session, cpu_session(content), sentence(), 1e-4)
    assert clpace.reports()[-1]["weight_bytes"] <= 1.02 * bytes_in_file(model)


@pytest.mark.needs_fp32
def test_a_dynamically_quantized_sentence_encoder(real_model):
    path = real_model("all-MiniLM-L6-v2-int8.onnx")
    session, feeds = opencl_session(path), sentence()
    (actual,), (expected,) = session.run(None, feeds), cpu_session(path).run(None, feeds)
    assert clpace.reports()[-1]["weight_bytes"] <= 1.02 * path.stat().st_size
    # One rounding that tips changes many later ones, so the limit is what quantization costs.
    (unquantized,) = cpu_session(real_model("all-MiniLM-L6-v2.onnx")).run(None, feeds)
    assert np.linalg.norm(actual - expected) <= np.linalg.norm(unquantized - expected)
