"""The kernels that a GPU picks for attention and for decoding, each forced on awkward sizes."""

import numpy as np
import pytest

import clpace
from clpace_models import decoder
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, weights
from ort.test_attention import LOWEST, force, mix, padding, scores_of

HALF_TOLERANCE = 4e-3
MANY_QUERIES = [
    ("flash_tiles tile_rows=3 tile_keys=4 row_items=4 key_items=8,flash_tiles", "fp32"),
    ("flash_mma strips=1 keys=16 row_warps=3 split=2,flash_mma", "fp16"),
]
ONE_QUERY = "decoding group=32 lanes=4 keys=2,decoding"


def variants(report):
    return [kernel["name"] for kernel in report["kernels"] if kernel["nodes"]]


def heads(net, count, length, depth, sign=1):
    """Computed on the device, so that they are halves in fp16."""
    return net.add("Add", net.input(sign * floats(2, count, length, depth)), 0.25)


def attend(net, queries, keys, depth, adjust=lambda scores: scores, shared_heads=2):
    def repeat(x):
        shape = [2, shared_heads, 2 // shared_heads, keys, depth]
        repeated = net.add("Expand", net.add("Unsqueeze", x, [2]), shape)
        return x if shared_heads == 2 else net.add("Reshape", repeated, [2, 2, keys, depth])

    q = heads(net, 2, queries, depth)
    k, v = (repeat(heads(net, shared_heads, keys, depth, sign)) for sign in (1, -1))
    return mix(net, adjust(net.add("Mul", scores_of(net, q, k), depth**-0.5)), v)


def check_variant(net, outputs, forced, precision):
    model = net.model(*outputs)
    session = opencl_session(model, precision=precision, storage="buffer")
    assert_same(
        session, cpu_session(model), net.feeds, HALF_TOLERANCE if precision == "fp16" else 1e-5
    )
    report = clpace.reports()[-1]
    require_variant(report, forced.split()[0], len(outputs))
    assert report["repeated_runs"] == 0


def require_variant(report, variant, count):
    """Devices differ in what they offer, but one that offers a variant must have run it."""
    launches = range(report["launches"])
    offers = (offer for i in launches for offer in clpace._core.offers(report["id"], i))
    if all(offer.variant != variant for offer in offers):
        pytest.skip(f"{report['device']} does not offer {variant}")
    assert variants(report).count(variant) == count


@pytest.mark.parametrize(("forced", "precision"), MANY_QUERIES)
def test_many_queries(monkeypatch, forced, precision):
    force(monkeypatch, forced)
    net = Net()
    causal = np.tri(53, 70, 17, dtype=bool)
    outputs = [
        attend(net, 50, 75, 48),
        attend(net, 2, 3, 48),
        attend(net, 19, 67, 32, lambda s: net.add("Add", s, net.input(padding(LOWEST, 19, 67)))),
        attend(net, 19, 33, 32, lambda s: net.add("Add", s, net.input(padding(-np.inf, 19, 33)))),
        attend(net, 53, 70, 16, lambda s: net.add("Where", causal, s, LOWEST), shared_heads=1),
    ]
    check_variant(net, outputs, forced, precision)


def test_tiles_take_any_head(monkeypatch):
    forced, precision = MANY_QUERIES[0]
    force(monkeypatch, forced)
    net = Net()
    check_variant(net, [attend(net, 13, 40, 7)], forced, precision)


def test_one_query(monkeypatch):
    force(monkeypatch, ONE_QUERY)
    net = Net()
    outputs = [
        attend(net, 1, 37, 22, shared_heads=1),
        attend(net, 1, 35, 8, lambda s: net.add("Add", s, net.input(padding(LOWEST, 1, 35)))),
        attend(net, 1, 3, 8, lambda s: net.add("Add", s, net.input(padding(-np.inf, 1, 3)))),
    ]
    check_variant(net, outputs, ONE_QUERY, "fp32")


@pytest.mark.parametrize(
    ("forced", "queries"), [(MANY_QUERIES[0][0], 9), (MANY_QUERIES[1][0], 9), (ONE_QUERY, 1)]
)
def test_large_scores_in_half_precision_repeat_the_run(monkeypatch, tmp_path, forced, queries):
    force(monkeypatch, forced)
    net = Net()
    attend(net, queries, 11, 48)
    options = {"precision": "fp16", "cache_dir": tmp_path, "log_level": "error"}
    session = opencl_session(net.model(), storage="buffer", **options)
    reference = cpu_session(net.model())
    assert_same(session, reference, net.feeds, HALF_TOLERANCE)
    require_variant(clpace.reports()[-1], forced.split()[0], 1)
    assert_same(session, reference, {name: x + 9 for name, x in net.feeds.items()}, 1e-3)
    assert clpace.reports()[-1]["repeated_runs"] == 1


@pytest.mark.needs_fp32
def test_a_token_takes_five_launches_a_layer(monkeypatch):
    force(monkeypatch, f"{ONE_QUERY},matvec")
    sizes = decoder.Sizes(layers=2, heads=2, width=24, vocabulary=50, positions=64)
    model = decoder.decoder(sizes, decoder.seeded_parameters())
    session, reference = opencl_session(model, sizes="open", storage="buffer"), cpu_session(model)
    for past in (15, 16, 37):
        cache = list(floats(4, 1, sizes.heads, past, sizes.head_width))
        feeds = decoder.feeds(sizes, [past], cache)
        feeds["attention_mask"][0, 3] = 0
        assert_same(session, reference, feeds)
    layer = ["matvec", "decoding", "matvec", "matvec", "matvec"]
    report = clpace.reports()[-1]
    require_variant(report, "decoding", sizes.layers)
    assert [name for name in variants(report) if name in layer] == [*2 * layer, "matvec"]
    assert report["launches"] <= 5 + 5 * sizes.layers


def cached(net, fresh):
    return net.add("Concat", net.input(floats(2, 2, 20, 8)), fresh, axis=2)


@pytest.mark.needs_fp32
def test_new_keys_that_are_made_in_place_stay_there(monkeypatch):
    force(monkeypatch, ONE_QUERY)
    net = Net()
    k, v = cached(net, heads(net, 2, 1, 8)), cached(net, net.input(-floats(2, 2, 1, 8)))
    mixed = mix(net, scores_of(net, net.input(floats(2, 2, 1, 8)), k), v)
    assert variants(net.check(mixed, k, v, storage="buffer")) == ["map", "decoding"]


@pytest.mark.needs_fp32
def test_a_cache_is_whole_though_only_its_first_keys_are_read(monkeypatch):
    force(monkeypatch, ONE_QUERY)
    net = Net()
    k, v = (cached(net, net.input(sign * floats(2, 2, 1, 8))) for sign in (1, -1))
    first_k, first_v = (net.add("Slice", each, [0], [6], [2]) for each in (k, v))
    mixed = mix(net, scores_of(net, net.input(floats(2, 2, 1, 8)), first_k), first_v)
    assert "decoding" in variants(net.check(mixed, k, v))


def test_a_cache_that_is_read_earlier_is_copied_earlier(monkeypatch):
    force(monkeypatch, ONE_QUERY)
    net = Net()
    k, v = (cached(net, net.input(sign * floats(2, 2, 1, 8))) for sign in (1, -1))
    q = net.add("ReduceMax", k, [2])
    report = net.check(mix(net, scores_of(net, q, k), v), k, v)
    assert variants(report).count("map") == 4


@pytest.mark.needs_fp32
@pytest.mark.parametrize(
    "choice", ["column_items=1 split=1,matvec", "column_items=2 split=16,matvec"]
)
def test_a_norm_joins_the_product_of_its_row(monkeypatch, choice):
    force(monkeypatch, f"matvec tile_rows=1 tile_columns=4 row_items=1 {choice}")
    net = Net()
    row, gain, bias = floats(1, 1, 148) + 10, floats(148), floats(148, low=0)
    standardized = net.add("LayerNormalization", net.input(row), gain, bias)
    y = net.add("MatMul", standardized, weights(148, 36))
    net.add("MatMul", net.add("SimplifiedLayerNormalization", y, floats(36)), weights(36, 37))
    session = opencl_session(net.model(), optimize=False)
    (actual,) = session.run(None, net.feeds)
    assert variants(clpace.reports()[-1]) == ["matvec", "matvec"]

    # With such a mean, older CPU providers lose too many digits to be the reference.
    centred = np.float64(row) - np.float64(row).mean()
    y = (centred / np.sqrt(centred.var() + 1e-5) * gain + bias) @ weights(148, 36)
    expected = y / np.sqrt(np.mean(y**2) + 1e-5) * floats(36) @ weights(36, 37)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_a_large_mean_in_half_precision_repeats_the_run(monkeypatch, tmp_path):
    force(monkeypatch, "matvec")
    net = Net()
    x = net.add("MatMul", net.input(floats(1, 24) + 300), np.eye(24, dtype=np.float32))
    net.add("MatMul", net.add("LayerNormalization", x, floats(24)), weights(24, 37))
    session = opencl_session(net.model(), precision="fp16", cache_dir=tmp_path, log_level="error")
    assert_same(session, cpu_session(net.model()), net.feeds, HALF_TOLERANCE)
    report = clpace.reports()[-1]
    assert (variants(report), report["repeated_runs"]) == (["matvec", "matvec"], 1)
