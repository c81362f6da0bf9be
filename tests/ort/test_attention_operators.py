"""ONNX's attention operators, and those that ONNX Runtime's transformer optimizer writes."""

import numpy as np
import onnxruntime
import pytest

from ort.harness import Net, check_node, floats, integers, mixed_session, opencl_session, weights
from ort.test_attention import force

RUNTIME = {"domain": "com.microsoft"}
LOWEST = np.finfo(np.float32).min
# Older CPU providers differ from ONNX's definition, or from their successors, at the edges.
recent = pytest.mark.skipif(
    tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32),
    reason="this CPU provider is no reference for it",
)


def node(op, *operands, opset=23, **attributes):
    """Arrays arrive at run time."""
    net = Net(opset)
    fed = [net.input(x) if isinstance(x, np.ndarray) else x for x in operands]
    net.add(op, *fed, **attributes)
    return net


def check(op, *operands, tolerance=1e-5, **attributes):
    return node(op, *operands, **attributes).check(optimize=False, tolerance=tolerance)


def heads(count, length, depth=8):
    """Keys and values."""
    return floats(2, 2, count, length, depth)


@pytest.mark.parametrize("past", [0, 6])
def test_grouped_causal_attention_with_a_past(past):
    q, (k, v) = floats(2, 3, 32), floats(2, 2, 3, 16)
    counts = {"q_num_heads": 4, "kv_num_heads": 2}
    check("Attention", q, k, v, None, *heads(2, past), outputs=3, is_causal=1, **counts)


@recent
@pytest.mark.needs_fp32
@pytest.mark.parametrize("fill", [False, -np.inf, LOWEST, -1e9])
def test_a_query_with_every_key_hidden(fill):
    mask = np.ones((3, 7), bool if fill is False else np.float32)
    mask[0] = mask[1, 2:] = fill
    check("Attention", floats(2, 2, 3, 8), *heads(2, 7), mask, softcap=2.0)


@recent
def test_lengths_and_windows():
    operands = floats(2, 2, 4, 8), *heads(2, 21), None, None, None
    window = {"opset": 25, "is_causal": 1, "left_window_size": 5}
    check("Attention", *operands, np.int64([19, 2]), **window)
    net = node("Attention", *operands, np.int64([22, 2]), **window)
    with pytest.raises(Exception, match="out of range"):
        opencl_session(net.model()).run(None, net.feeds)


@pytest.mark.parametrize(("group", "rows", "queries"), [(32, 4, 7), (8, 1, 1), (1, 1, 1)])
def test_the_choices_of_gpus_on_ragged_heads(monkeypatch, group, rows, queries):
    choice = f"attention group={group} rows={rows}"
    force(monkeypatch, choice)
    q, k, v = floats(1, 3, queries, 10), floats(1, 1, 75, 10), floats(1, 1, 75, 38)
    report = check("Attention", q, k, v, floats(queries, 75))
    assert choice in {kernel["variant"] for kernel in report["kernels"]}


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings(interleaved):
    cosines, sines = floats(2, 9, 4)
    positions = integers(2, 3, low=0, high=8)
    part = {"interleaved": interleaved, "rotary_embedding_dim": 8, "num_heads": 2}
    check("RotaryEmbedding", floats(2, 3, 24), cosines, sines, positions, **part)
    x, start = floats(2, 3, 16), np.int64([4])
    check("RotaryEmbedding", x, start, cosines, sines, interleaved=interleaved, **RUNTIME)


@pytest.mark.parametrize(
    "mask",
    [np.int32([5, 2]), np.int32([7, 5, 0, 1]), integers(2, 7, low=0, high=1, dtype=np.int32)],
    ids=["ends", "ends and starts", "flags"],
)
def test_self_attention(mask):
    operands = floats(2, 3, 12), weights(12, 48), floats(48), mask, heads(2, 4)
    attributes = {"num_heads": 2, "unidirectional": 1, "outputs": 2}
    check("Attention", *operands, **attributes, **RUNTIME)


def test_multi_head_attention():
    q, (k, v), flags = floats(2, 3, 16), floats(2, 2, 5, 16), np.int32(np.tri(2, 9, 6))
    operands = q, k, v, floats(48), flags, floats(1, 2, 3, 9), *heads(2, 4)
    check("MultiHeadAttention", *operands, num_heads=2, scale=0.2, outputs=3, **RUNTIME)


def test_the_last_unidirectional_query_sees_every_key():
    operands = floats(2, 3, 16), *floats(2, 2, 5, 16)
    check("MultiHeadAttention", *operands, num_heads=2, unidirectional=1, **RUNTIME)


@pytest.mark.parametrize(
    ("length", "past", "last", "extra"),
    [
        (3, 0, [2, 2], {}),
        pytest.param(3, 0, [2, 0], {}, marks=recent),
        (1, 5, [5, 3], {}),
        (1, 9, [5, 3], {"local_window_size": 3, "softcap": 2.0}),
        (3, 4, [6], {"do_rotary": 1}),
    ],
    ids=["prompt", "padded prompt", "next token", "roomy cache", "further tokens"],
)
def test_group_query_attention(length, past, last, extra):
    batch = len(last)
    x, cache = floats(batch, length, 128), floats(2, batch, 2, past, 16)
    packed = (x, None, None) if extra else np.split(x, [64, 96], 2)
    tables = floats(2, 9, 8) if "do_rotary" in extra else ()
    operands = *packed, *cache, np.int32(last), np.array(max(last) + 1, np.int32), *tables
    counts = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    check("GroupQueryAttention", *operands, **counts, **extra, **RUNTIME)


def test_a_prompt_counts_on_from_its_first_position():
    lengths = np.int32([2, 2]), np.array(3, np.int32)
    rotation = *floats(2, 9, 8), np.int64([[2, 3, 4], [0, 0, 1]])
    operands = floats(2, 3, 128), None, None, *floats(2, 2, 2, 0, 16), *lengths, *rotation
    counts = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    check("GroupQueryAttention", *operands, do_rotary=1, **counts, **RUNTIME)


@pytest.mark.parametrize(
    ("op", "vectors"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
def test_skip_norms(op, vectors):
    operands = floats(2, 3, 16), floats(1, 3, 16), *floats(vectors, 16)
    net = node(op, *operands, outputs=4, **RUNTIME)
    net.nodes[0].output[1] = net.nodes[0].output[2] = ""
    net.check(*filter(None, net.nodes[0].output), optimize=False)


def test_embeddings():
    tokens, segments, mask = (integers(2, 5, low=0, high=n, dtype=np.int32) for n in (19, 1, 1))
    tables = floats(20, 16), floats(8, 16), floats(2, 16)
    operands = tokens, segments, *tables, *floats(2, 16)[::-1], mask
    check("EmbedLayerNormalization", *operands, outputs=3, **RUNTIME)


def test_fused_matmul():
    flags = {"transA": 1, "transBatchA": 1, "transB": 1, "alpha": 0.5}
    check_node("FusedMatMul", floats(8, 2, 3, 5), floats(2, 3, 4, 8), fed=2, **flags, **RUNTIME)


def test_what_is_not_computed_is_declined_with_the_reason():
    net = node("Attention", floats(2, 2, 3, 8), *heads(2, 7), None, *heads(2, 1), outputs=4)
    x = net.input(floats(1, 2, 16))
    lengths = None, None, np.int32([1]), np.int32(2)
    counts = {"num_heads": 1, "kv_num_heads": 1, "outputs": 3}
    smooth, *_ = net.add(
        "GroupQueryAttention", x, x, x, *lengths, smooth_softmax=1, **counts, **RUNTIME
    )
    large = net.add("MatMul", net.input(floats(256, 256)), weights(256, 256))
    _, (report,) = mixed_session(net.model(*net.nodes[0].output, smooth, large))
    assert {each["reason"] for each in report["nodes_left"]} == {
        "the scores are never stored, so they cannot be an output",
        "a smooth softmax is not implemented",
    }
