"""Weights that stay packed on the device, and activations that are quantized as the model runs."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import clpace
from forced_variant import HALF_TOLERANCE, launches
from ort.harness import (
    Net,
    assert_same,
    cpu_session,
    floats,
    integers,
    mixed_session,
    opencl_session,
)

MICROSOFT = {"domain": "com.microsoft"}


def packed(codes, bits):
    """Bytes, with each row starting on one."""
    per_byte = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)]
    fields = np.pad(codes.astype(np.int64) % 2**bits, padding)
    fields = fields.reshape(*codes.shape[:-1], -1, per_byte) << bits * np.arange(per_byte)
    return fields.sum(axis=-1).astype(np.uint8)


def codes(bits, *shape):
    return integers(*shape, low=0, high=2**bits - 1)


def scales(*shape):
    return floats(*shape, low=0.01, high=0.1)


def four_bit(net, element, *shape):
    name = f"constant{len(net.initializers)}"
    data = packed(codes(4, int(np.prod(shape))), 4).tobytes()
    net.initializers.append(helper.make_tensor(name, element, shape, data, raw=True))
    return name


def n_bits(net, x, depth, columns, bits=4, block=32, zeros=None, bias=None, **attributes):
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": packed(codes(bits, columns, blocks), bits).ravel(),
        "float": floats(columns * blocks, low=6, high=9),
    }[zeros]
    weights = packed(codes(bits, columns, blocks, block), bits)
    factors = scales(columns * blocks).astype(net.feeds.get(x, np.float32(0)).dtype)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    operands = [x, weights, factors, zero_points, None, bias]
    return net.add("MatMulNBits", *operands, **sizes, **MICROSOFT, **attributes)


def products(net, rows):
    """One of each form that a kernel unpacks. No size is a multiple of a tile or a block."""
    x = net.input(floats(rows, 150))
    int4 = [
        four_bit(net, TensorProto.INT4, 150, 37),
        scales(7, 37),
        four_bit(net, TensorProto.INT4, 7, 37),
    ]
    by_rows = [integers(37, 150, low=-128, high=127, dtype=np.int8), scales(37)]
    stacked = [codes(8, 2, 150, 21).astype(np.uint8), 0.01, np.uint8(121)]
    return [
        n_bits(net, x, 150, 37, zeros="packed", bias=floats(37)),
        n_bits(net, x, 150, 70, block=16, zeros="float"),
        n_bits(net, x, 150, 37, bits=8, block=64, zeros="packed"),
        net.add("MatMul", x, net.add("DequantizeLinear", *int4, axis=0, block_size=24)),
        net.add("Gemm", x, net.add("DequantizeLinear", *by_rows, axis=0), transB=1),
        net.add("MatMul", x, net.add("DequantizeLinear", *stacked)),
    ]


def product_kernels(report):
    return [kernel for kernel in report["kernels"] if " matmul " in kernel["signature"]]


def bytes_in_file(model):
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer)


@pytest.mark.needs_fp32
@pytest.mark.parametrize(
    ("forced", "rows"),
    [
        ("direct tile_rows=2 tile_columns=8 row_items=4 column_items=4 split=4,direct", 19),
        ("tiled", 19),
        ("matvec tile_rows=1 tile_columns=4 row_items=1 column_items=4 split=16,matvec", 2),
    ],
)
def test_each_kernel_unpacks_each_form(monkeypatch, forced, rows):
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", forced)
    net = Net(21)
    kernels = product_kernels(net.check(*products(net, rows), optimize=False))
    assert ["bit[" in kernel["signature"] for kernel in kernels] == [True] * 6
    variant = forced.split()[0]
    if variant not in {kernel["name"] for kernel in kernels}:
        pytest.skip(f"this device does not offer {variant}")
    assert {kernel["name"] for kernel in kernels} == {variant}


@pytest.mark.product
def test_block_sizes_and_size_on_the_device():
    net = Net()
    x = net.input(floats(1, 3, 512))
    results = [n_bits(net, x, 512, 64, block=block) for block in (16, 32, 64, 128, 256)]
    results += [n_bits(net, x, 512, 64, bits=bits) for bits in (2, 8)]
    report = net.check(*results, optimize=False)
    assert report["weight_bytes"] <= 1.02 * bytes_in_file(onnx.load_from_string(net.model()))


def test_half_precision_models_keep_their_scales_in_halves():
    net = Net()
    n_bits(net, net.input(floats(3, 512).astype(np.float16)), 512, 64, block=16)
    report = net.check(precision="fp16", tolerance=HALF_TOLERANCE)
    assert report["weight_bytes"] <= 1.02 * bytes_in_file(onnx.load_from_string(net.model()))


@pytest.mark.needs_fp32
def test_accuracy_level_does_not_coarsen_the_answer():
    def build(**attributes):
        net = Net()
        n_bits(net, net.input(floats(1, 3, 512)), 512, 64, **attributes)
        return net

    exact = build()
    session = opencl_session(build(accuracy_level=4).model())
    assert_same(session, cpu_session(exact.model()), exact.feeds)


@pytest.mark.needs_fp32
def test_blocks_that_no_kernel_unpacks_are_widened():
    net = Net(21)
    x = net.input(floats(3, 24))
    forms = [
        (scales(24, 3), {"axis": 1, "block_size": 8}),
        (scales(6, 20), {"axis": 0, "block_size": 4}),
        (scales(24), {"axis": 0}),
    ]
    results = []
    for factors, attributes in forms:
        weights = four_bit(net, TensorProto.UINT4, 24, 20)
        results.append(
            net.add("MatMul", x, net.add("DequantizeLinear", weights, factors, **attributes))
        )
    kernels = product_kernels(net.check(*results, optimize=False))
    assert ["bit[" in kernel["signature"] for kernel in kernels] == [False] * 3


@pytest.mark.needs_fp32
def test_embeddings_stay_packed():
    net = Net(21)
    ids = net.input(np.array([[0, 127, -1], [5, 64, 5]]))
    # With an odd number of blocks in a row, ONNX Runtime 1.24 misreads packed zero points.
    blocks = {"block_size": 32, **MICROSOFT}
    in_bytes = [packed(codes(4, 128, 126), 4), ids, scales(128, 4), packed(codes(4, 128, 4), 4)]
    int4 = [four_bit(net, TensorProto.INT4, 128, 126), ids, scales(128, 4)]
    int8 = integers(128, 126, low=-128, high=127, dtype=np.int8)
    by_rows = net.add("DequantizeLinear", int8, scales(128), axis=0)
    results = [
        net.add("GatherBlockQuantized", *in_bytes, **blocks),
        net.add("GatherBlockQuantized", *int4, **blocks),
        net.add("Gather", by_rows, ids),
        net.add("DequantizeLinear", net.add("Gather", int8[::-1], ids), 0.5, np.int8(3)),
    ]
    report = net.check(*results, optimize=False, tolerance=0)
    assert launches(report) == 4
    assert report["weight_bytes"] <= 1.1 * bytes_in_file(onnx.load_from_string(net.model()))


@pytest.mark.needs_fp32
def test_a_tied_embedding_and_every_length_share_one_buffer():
    net = Net(21)
    ids = net.input(integers(2, low=0, high=511), ["length"])
    table = four_bit(net, TensorProto.INT4, 512, 64)
    table = net.add("DequantizeLinear", table, scales(512, 2), axis=1, block_size=32)
    net.add("Gemm", net.add("Gather", table, ids), table, transB=1)
    session, reference = opencl_session(net.model(), optimize=False), cpu_session(net.model())
    for length in (1, 40):
        assert_same(session, reference, {ids: integers(length, low=0, high=511)})
        assert clpace.reports()[-1]["weight_bytes"] == 512 * 64 // 2 + 4 * 512 * 2


def test_what_is_left_to_the_cpu_says_why():
    net = Net()
    x = net.input(floats(3, 32))
    weights, sizes = packed(codes(4, 8, 1, 32), 4), {"K": 32, "N": 8, "block_size": 32}
    groups = np.zeros(32, np.int32)
    results = [
        net.add("MatMulNBits", x, weights, scales(8), None, groups, **sizes, **MICROSOFT),
        net.add("MatMulNBits", x, net.input(weights), scales(8), **sizes, **MICROSOFT),
    ]
    for reason in ("group indices are not implemented", "input1 is not a constant"):
        with pytest.raises(clpace.Error, match=reason):
            mixed_session(net.model(*results))


@pytest.mark.needs_fp32
def test_dynamic_quantization_rounds_as_the_cpu_does():
    net = Net()
    x = net.input(floats(3, 64), ["rows", 64])
    model = net.model(*net.add("DynamicQuantizeLinear", x, outputs=3))
    session, reference = opencl_session(model), cpu_session(model)
    ties = np.float32(np.r_[-100.5, 154.5, np.arange(-95, 95) + 0.5]).reshape(3, 64)
    noise = floats(3, 64)
    equal = np.ones_like(noise)
    for values in (ties, noise, np.abs(noise), -np.abs(noise), 0 * equal, 3 * equal, -3 * equal):
        assert_same(session, reference, {x: values}, tolerance=2e-7)


@pytest.mark.needs_fp32
def test_integer_sums_are_exact_beyond_a_float():
    net = Net()
    left = integers(3, 700, low=250, high=255, dtype=np.uint8)
    right = integers(700, 20, low=250, high=255, dtype=np.uint8)
    zeros = integers(20, low=0, high=3, dtype=np.uint8)
    x, zero = net.input(left), net.input(np.uint8(1))
    results = [net.add("MatMulInteger", x, w, zero, zeros) for w in (right, net.input(right))]
    expected = (left.astype(np.int64) - 1) @ (right.astype(np.int64) - zeros)
    assert expected.min() > 2**25
    for actual in opencl_session(net.model(*results)).run(None, net.feeds):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", HALF_TOLERANCE)])
@pytest.mark.needs_fp32
def test_dynamically_quantized_layers(precision, tolerance):
    net = Net()
    x = net.input(floats(2, 5, 320))
    # With signed weights of more than 7 bits, the runtime's own x86 kernels can saturate.
    weights = integers(320, 48, low=-63, high=63, dtype=np.int8)
    factors, zeros, bias = scales(48), integers(48, dtype=np.int8), floats(48)
    levels, scale, zero = net.add("DynamicQuantizeLinear", x, outputs=3)
    sums = net.add("Cast", net.add("MatMulInteger", levels, weights, zero, zeros), to=1)
    fused = [levels, weights, scale, factors, zero, zeros, bias]
    results = [
        net.add("Mul", sums, net.add("Mul", scale, factors)),
        net.add("MatMulIntegerToFloat", *fused, **MICROSOFT),
        net.add("DynamicQuantizeMatMul", x, weights, factors, zeros, bias, **MICROSOFT),
    ]
    report = net.check(*results, optimize=False, precision=precision, tolerance=tolerance)
    assert [":8bit" in kernel["signature"] for kernel in product_kernels(report)] == [True] * 3
    assert report["weight_bytes"] <= 1.1 * weights.size


@pytest.mark.needs_fp32
def test_scaling_integer_sums_takes_no_launch():
    net = Net()
    levels, scale, zero = net.add("DynamicQuantizeLinear", net.input(floats(2, 5, 320)), outputs=3)
    weights = integers(320, 48, low=-63, high=63, dtype=np.int8)
    results = []
    for factors in (scales(48), 0.03):
        sums = net.add("Cast", net.add("MatMulInteger", levels, weights, zero), to=1)
        results.append(net.add("Mul", sums, net.add("Mul", factors, scale)))
    assert launches(net.check(*results, optimize=False)) == 5 + 2


@pytest.mark.needs_fp32
def test_eight_bit_weights_stay_packed_for_many_rows_in_fp32():
    net = Net()
    x = net.input(floats(40, 150), ["rows", 150])
    weights = integers(150, 37, low=-128, high=127, dtype=np.int8)
    net.add("MatMul", x, net.add("DequantizeLinear", weights, scales(37)))
    session, reference = opencl_session(net.model(), optimize=False), cpu_session(net.model())
    for rows in (40, 41):
        assert_same(session, reference, {x: floats(rows, 150)})
        (kernel,) = product_kernels(clpace.reports()[-1])
        assert ":8bit" in kernel["signature"]


@pytest.mark.needs_fp32
def test_slices_stay_packed_only_where_they_follow_the_blocks():
    net = Net(21)
    parts = [four_bit(net, TensorProto.INT4, 49, 21), scales(4, 21)]
    weights = net.add("DequantizeLinear", *parts, axis=0, block_size=16)
    results = []
    for start, end, step in ((16, 49, 1), (8, 41, 1), (48, 15, -1)):
        rows = net.add("Slice", weights, [start, 3], [end, 20], [0, 1], [step, 1])
        results.append(net.add("MatMul", net.input(floats(1, 33)), rows))
    kernels = product_kernels(net.check(*results, weights, optimize=False))
    assert sorted("bit[" in kernel["signature"] for kernel in kernels) == [False, False, True]


def test_trials_of_packed_and_float_weights_agree():
    """A trial compares each choice with the portable kernel, on made-up tensors and weights."""
    net = Net()
    x = n_bits(net, net.input(floats(1, 150)), 150, 70, zeros="packed")
    net.add("MatMul", x, floats(70, 37))
    session, (report,) = mixed_session(net.model())
    session.run(None, net.feeds)
    for launch, kernel in enumerate(report["kernels"]):
        if " matmul " not in kernel["signature"]:
            continue
        offers = clpace._core.offers(report["id"], launch)
        choices = [offer.choice for offer in offers if offer.variant == "matvec"][:1]
        if not choices:
            pytest.skip("this device does not offer matvec")
        (measurement,) = clpace._core.measure(report["id"], launch, choices, 1)
        assert measurement.error == ""
