"""Attention as exporters spell it out: it becomes one launch, and gives the CPU's answer."""

import os

import numpy as np
import pytest

import clpace
from forced_variant import launches
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, weights

HEADS, DEPTH = 2, 8
WIDTH = HEADS * DEPTH
LOWEST = np.finfo(np.float32).min


def variants(report):
    """Any kernel for attention counts as the portable one."""
    kernels = [kernel for kernel in report["kernels"] if kernel["nodes"]]
    return ["attention" if " attention" in it["signature"] else it["name"] for it in kernels]


def force(monkeypatch, choice):
    """Besides what `--variant` has forced."""
    earlier = os.getenv("CLPACE_FORCE_VARIANT", choice)
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", f"{choice},{earlier}")


def inputs(net, queries=5, keys=11, shared_heads=HEADS):
    """Queries, keys and values."""
    shared = floats(2, 2, shared_heads, keys, DEPTH)
    return net.input(floats(2, HEADS, queries, DEPTH)), *map(net.input, shared)


def scores_of(net, q, k):
    return net.add("MatMul", q, net.add("Transpose", k, perm=[0, 1, 3, 2]))


def mix(net, scores, v):
    return net.add("MatMul", net.add("Softmax", scores, axis=-1), v)


def padding(fill, queries=5, keys=11):
    """Hides the last keys of one batch, and every key from one query of the other."""
    mask = np.zeros((2, 1, queries, keys), np.float32)
    mask[0, ..., keys // 2 + 1 :] = mask[1, :, -1] = fill
    return mask


def bert(net, fill=-1e9):
    q, k, v = inputs(net)
    scaled = net.add("Div", scores_of(net, q, k), DEPTH**0.5)
    mix(net, net.add("Add", scaled, net.input(padding(fill))), v)


def scaled_dot_product_attention(net):
    q, k, v = inputs(net)
    k = net.add("Transpose", net.add("Reshape", k, [-1, 11, DEPTH]), perm=[0, 2, 1])
    k = net.add("Mul", net.add("Reshape", k, [2, HEADS, DEPTH, 11]), DEPTH**-0.25)
    scores = net.add("MatMul", net.add("Mul", q, DEPTH**-0.25), k)
    shares = net.add("Softmax", net.add("Add", scores, net.input(padding(-np.inf))), axis=-1)
    net.add("MatMul", net.add("Where", net.add("IsNaN", shares), 0.0, shares), v)


def flat_batches(net):
    q, k, v = (net.add("Reshape", x, [2 * HEADS, -1, DEPTH]) for x in inputs(net))
    scores = net.add("MatMul", net.add("Mul", 0.3, q), net.add("Transpose", k, perm=[0, 2, 1]))
    scores = net.add("Add", net.input(padding(LOWEST)), net.add("Reshape", scores, [2, -1, 5, 11]))
    mix(net, net.add("Reshape", scores, [-1, 5, 11]), v)


def keys_by_queries(net):
    q, k, v = inputs(net)
    scores = net.add("Einsum", k, net.add("Mul", q, 0.3), equation="bhkd,bhqd->bhqk")
    mix(net, net.add("Add", scores, net.input(padding(-1e9))), v)


def masked_fill(net):
    q, k, v = inputs(net)
    mix(net, net.add("Where", net.input(padding(1) > 0), LOWEST, scores_of(net, q, k)), v)


def gpt2(net):
    q, k, v = inputs(net)
    causal = np.tri(5, 11, 6, dtype=bool)[None, None]
    scores = net.add("Where", causal, net.add("Div", scores_of(net, q, k), 3.0), LOWEST)
    mask = np.zeros((2, 1, 1, 11), np.float32)
    mask[1, ..., :8] = LOWEST  # so the first queries see nothing but padding
    mix(net, net.add("Add", scores, net.input(mask)), v)


def repeated_and_capped(net):
    def repeat(x):
        repeated = net.add("Expand", net.add("Unsqueeze", x, [2]), [2, 1, HEADS, 11, DEPTH])
        return net.add("Reshape", repeated, [2, HEADS, 11, DEPTH])

    q, k, v = inputs(net, shared_heads=1)
    capped = net.add("Tanh", net.add("Div", scores_of(net, q, repeat(k)), 4.0))
    causal = np.where(np.tri(5, 11, 6), np.float32(0), LOWEST)
    mix(net, net.add("Add", net.add("Mul", capped, 3.0), causal), repeat(v))


def almost_causal(net):
    q, k, v = inputs(net)
    table = np.tri(5, 11, 6, dtype=bool)
    table[3, 2] = False
    mix(net, net.add("Where", table, scores_of(net, q, k), -1e4), v)


@pytest.mark.parametrize(
    "form",
    [
        bert,
        scaled_dot_product_attention,
        flat_batches,
        keys_by_queries,
        masked_fill,
        gpt2,
        repeated_and_capped,
        almost_causal,
    ],
)
def test_form(form):
    net = Net()
    form(net)
    assert variants(net.check(optimize=False)) == ["attention"]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e9])
def test_a_mask_that_hides_every_key(fill, precision):
    """The mask is computed on the device, so fp16 has to keep it from being rounded."""
    net = Net()
    q, k, v = inputs(net)
    mask = net.add("Where", net.input(padding(1) > 0), np.float32(fill), 0.0)
    mix(net, net.add("Add", scores_of(net, q, k), mask), v)
    session = opencl_session(net.model(), precision=precision)
    assert_same(session, cpu_session(net.model()), net.feeds, 4e-3 if precision == "fp16" else 1e-5)
    report = clpace.reports()[-1]
    assert (variants(report), report["repeated_runs"]) == (["map", "attention"], 0)


def test_scores_that_are_an_output_are_stored():
    net = Net()
    q, k, v = inputs(net)
    shares = net.add("Softmax", scores_of(net, q, k), axis=-1)
    assert "attention" not in variants(net.check(net.add("MatMul", shares, v), shares))


@pytest.mark.parametrize(
    "change",
    [
        lambda net, scores: net.add("Mul", scores, floats(HEADS, 1, 1)),
        lambda net, scores: net.add("Mul", scores, 0.0),
        lambda net, scores: net.add("Mul", net.add("Add", scores, floats(5, 11)), 0.5),
        lambda net, scores: net.add("Sub", floats(5, 11), scores),
        lambda net, scores: net.add("Add", scores, floats(3, 1, 1, 5, 11)),
    ],
    ids=["scale for each head", "zero scale", "scaled mask", "negated", "larger mask"],
)
def test_a_near_miss_stays_apart(change):
    net = Net()
    q, k, v = inputs(net)
    mix(net, change(net, scores_of(net, q, k)), v)
    assert "attention" not in variants(net.check(optimize=False))


def test_constant_keys_for_all_batches_and_a_negative_scale():
    net = Net()
    scores = scores_of(net, net.input(floats(2, HEADS, 5, DEPTH)), floats(1, HEADS, 11, DEPTH))
    mix(net, net.add("Mul", scores, -0.5), floats(11, 6))
    assert variants(net.check(optimize=False)) == ["attention"]


@pytest.mark.needs_fp32
def test_lengths_share_a_kernel_and_one_query_has_another():
    net = Net()
    shapes = [[1, HEADS, "m", DEPTH], *2 * [[1, HEADS, "n", DEPTH]], [1, 1, "m", "n"]]
    q, k, v, mask = names = [net.input(np.float32(0), shape) for shape in shapes]
    mix(net, net.add("Add", scores_of(net, q, k), mask), v)
    # Only the first sizes would be staged in images, and so would have a source of their own.
    session, reference = opencl_session(net.model(), storage="buffer"), cpu_session(net.model())
    sources = {True: set(), False: set()}
    for m, n in [(2, 2), (4, 8), (1, 1), (37, 301), (1, 7), (1, 600), (3, 1), (16, 256)]:
        arrays = floats(1, HEADS, m, DEPTH), *floats(2, 1, HEADS, n, DEPTH), floats(1, 1, m, n)
        assert_same(session, reference, dict(zip(names, arrays, strict=True)))
        program = clpace._core.program(clpace.reports()[-1]["id"])
        sources[m == 1].update(each for each in program.kernels if "queries.cl" in each)
    assert [len(each) for each in sources.values()] == [1, 1]


def block(net, x, width, heads, *, norm_first):
    def dense(x, seed):
        matrix = np.roll(weights(width, width), seed, 0)
        return net.add("Add", net.add("MatMul", x, matrix), np.roll(floats(width), seed))

    def norm(x):
        return net.add("LayerNormalization", x, floats(width, low=0.5), floats(width))

    def project(x, seed, order):
        split = net.add("Reshape", dense(x, seed), [0, 0, heads, width // heads])
        return net.add("Transpose", split, perm=order)

    source = norm(x) if norm_first else x
    q, k = project(source, 1, [0, 2, 1, 3]), project(source, 2, [0, 2, 3, 1])
    scores = net.add("Mul", net.add("MatMul", q, k), (width // heads) ** -0.5)
    mixed = mix(net, scores, project(source, 3, [0, 2, 1, 3]))
    joined = net.add("Reshape", net.add("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])
    total = net.add("Add", dense(joined, 4), x)
    return total if norm_first else norm(total)


def test_a_block_of_a_thousand_tokens():
    net = Net()
    block(net, net.input(floats(1, 1000, 96)), 96, 4, norm_first=True)
    report = net.check()
    assert launches(report) == 4
    assert report["activation_bytes"] < 4e6


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_norm_joins_the_projection_before_it(monkeypatch, precision):
    force(monkeypatch, "product_norm")
    net = Net()
    block(net, net.input(floats(2, 9, WIDTH)), WIDTH, HEADS, norm_first=False)
    report = net.check(precision=precision, tolerance=4e-3 if precision == "fp16" else 1e-5)
    assert variants(report)[1:] == ["attention", "product_norm"]
    assert report["repeated_runs"] == 0


def test_large_scores_in_half_precision_repeat_the_run(tmp_path):
    net = Net()
    x = net.input(floats(1, 9, WIDTH))
    q, k = (net.add("MatMul", x, np.roll(weights(WIDTH, WIDTH), i, 0)) for i in (0, 1))
    mix(net, net.add("MatMul", q, net.add("Transpose", k, perm=[0, 2, 1])), x)
    session = opencl_session(net.model(), precision="fp16", cache_dir=tmp_path, log_level="error")
    assert_same(session, cpu_session(net.model()), {x: 20 + np.round(8 * net.feeds[x]) / 8}, 1e-3)
    report = clpace.reports()[-1]
    assert report["repeated_runs"] == 1
    assert "a run would have amplified its rounding" in {
        entry["reason"] for entry in report["kept_in_fp32"]
    }
