"""Sizes that change on every call: right answers, with no compiling and no new OpenCL object."""

import time

import numpy as np
import pytest

import clpace
from clpace_models import decoder
from clpace_models.tflite_writer import options
from core.subjects import SUBJECTS, driver_counts, driver_faults
from ort import harness as ort
from ort.test_quantized_weights import n_bits
from tflite import harness as tflite

SMALL = decoder.Sizes(layers=2, heads=2, width=32, vocabulary=101, positions=64)
# All of these fill whole quads, and most of the new ones do not.
WARM_UPS = [8, 16, 32]
NEW_LENGTHS = [2, 3, 200, *range(131, 33, -3), 5, 6, 7, 12]
assert len(set(NEW_LENGTHS) - set(WARM_UPS)) == 40


def builds():
    counts = driver_counts()
    return counts.source_programs + counts.binary_programs


def assert_builds_nothing(check, warm_ups, further, most_programs=1):
    """Returns how many more OpenCL objects there are than after the warm-ups."""
    for size in warm_ups:
        check(size)
    before, objects = builds(), driver_faults().live_objects
    assert before > 0
    for size in further:
        check(size)
        assert builds() == before, size
    report = clpace.reports()[-1]
    assert report["open_sizes"]
    assert report["open_programs"] <= most_programs
    assert report["nodes_left"] == []
    return driver_faults().live_objects - objects


def onnx_attention():
    model = decoder.attention_block(SMALL, decoder.seeded_parameters())
    session, cpu = ort.opencl_session(model), ort.cpu_session(model)
    return lambda length: ort.assert_same(session, cpu, {"x": ort.floats(1, length, SMALL.width)})


def tflite_attention(shows_weights=False):
    net, width = tflite.Net(), SMALL.width
    x = net.feed(net.values((1, 1, width)), shape=(1, -1, width))

    def dense(operand):
        operands = [operand, net.values((width, width)) / 16, net.values(width)]
        return net.op("FULLY_CONNECTED", operands, options("FullyConnected", keepNumDims=True))

    def by_head(operand):
        heads = net.op("RESHAPE", [operand, [1, -1, SMALL.heads, SMALL.head_width]])
        return net.op("TRANSPOSE", [heads, [0, 2, 1, 3]])

    queries, keys, values = (by_head(dense(x)) for _ in range(3))
    scores = net.op("BATCH_MATMUL", [queries, keys], options("BatchMatMul", adjY=True))
    weights = net.op("SOFTMAX", [scores], options("Softmax", beta=0.25))
    mixed = net.op("BATCH_MATMUL", [weights, values], options("BatchMatMul"))
    mixed = net.op("RESHAPE", [net.op("TRANSPOSE", [mixed, [0, 2, 1, 3]]), [1, -1, width]])
    net.op("ADD", [x, dense(mixed)], options("Add"))
    net.kept += [weights] if shows_weights else []
    model = net.serialize()
    session = tflite.Delegated(model)

    def check(length):
        feeds = [net.values((1, length, width))]
        tflite.assert_all_close(session(feeds), tflite.Session(model)(feeds))

    return check


def unfused_attention():
    """Its scores are stored, in rows as long as the text."""
    return tflite_attention(shows_weights=True)


def attend(start):
    return assert_builds_nothing(start(), WARM_UPS, NEW_LENGTHS + WARM_UPS[1:])


@pytest.mark.parametrize("start", [onnx_attention, tflite_attention, unfused_attention])
def test_attention_at_new_lengths_builds_nothing(on_test_driver, start):
    assert on_test_driver(attend, start) <= 0


def decode(precision, tolerance):
    model = decoder.decoder(SMALL, decoder.seeded_parameters())
    session, cpu = ort.opencl_session(model, precision=precision), ort.cpu_session(model)
    cache = []

    def check(tokens):
        feeds = decoder.feeds(SMALL, tokens, cache)
        ort.assert_same(session, cpu, feeds, tolerance)
        cache[:] = cpu.run(None, feeds)[1:]

    # A cache of one token has a program of its own.
    assert_builds_nothing(check, [[1], [2], [3]], [[token] for token in range(40)], most_programs=2)


@pytest.mark.parametrize(
    ("weaknesses", "precision", "tolerance"), [([], "fp32", 1e-5), (["gpu"], "fp16", 4e-3)]
)
def test_a_growing_cache_builds_nothing(on_test_driver, weaknesses, precision, tolerance):
    on_test_driver(decode, precision, tolerance, weaknesses=weaknesses)


def embed(path):
    session, cpu = ort.opencl_session(path), ort.cpu_session(path)

    def check(length):
        words = ort.integers(1, length, low=0, high=30000)
        feeds = {"input_ids": words, "attention_mask": 1 + 0 * words, "token_type_ids": 0 * words}
        ort.assert_same(session, cpu, feeds, 1e-4)

    further = [length for length in range(2, 45) if length not in WARM_UPS]
    assert_builds_nothing(check, WARM_UPS, further)


def test_minilm_at_new_lengths_builds_nothing(on_test_driver, real_model):
    on_test_driver(embed, real_model("all-MiniLM-L6-v2.onnx"))


def go_to_extremes(runtime):
    subject = SUBJECTS[runtime]("open")
    session = subject.open()
    limit = clpace.library.call("select_device", options={})["max_allocation_bytes"]

    def check(length):
        feeds = [ort.floats(2, length)]
        expected = subject.run(subject.open_on_cpu(), feeds)
        tflite.assert_all_close(subject.run(session, feeds), expected)

    for length in 8, 9:
        check(length)
        with pytest.raises(Exception, match=f"needs {limit + 8} bytes.* allocates at most {limit}"):
            subject.run(session, [np.zeros((2, limit // 8 + 1), np.float32)])
        check(length)
        assert [y.shape for y in subject.run(session, [ort.floats(2, 0)])] == [(2, 0)]
        check(length + 2)
    assert clpace.reports()[-1]["launches"] > 0


@pytest.mark.parametrize("runtime", SUBJECTS)
def test_no_length_and_too_much_leave_the_session_working(on_test_driver, runtime):
    on_test_driver(go_to_extremes, runtime, weaknesses=["small_allocations"])


def fail_each_call(runtime):
    """Returns how many of the runs failed."""
    subject = SUBJECTS[runtime]("open")
    faults = driver_faults()

    def check(length):
        feeds = [ort.floats(2, length)]
        expected = subject.run(subject.open_on_cpu(), feeds)
        tflite.assert_all_close(subject.run(session, feeds), expected)

    failures = 0
    for call in range(1, 25):
        session = subject.open(log_level="error", sizes="open")
        check(9)
        faults.countdown = call
        try:
            check(1001)  # its buffers must grow
        except AssertionError:
            raise
        except Exception as error:
            assert "OpenCL error -5" in str(error)
            failures += 1
        faults.countdown = 0
        check(9)
        check(1001)
    return failures


@pytest.mark.parametrize("runtime", SUBJECTS)
def test_a_driver_fault_at_one_length_spoils_no_other(on_test_driver, runtime):
    assert on_test_driver(fail_each_call, runtime, weaknesses=["gpu"]) > 10


def test_an_overflow_found_at_one_length_is_avoided_at_others(tmp_path):
    net = ort.Net()
    x = net.input(ort.floats(2, 8), ["length", 8])
    y = net.add("MatMul", x, 100 * ort.floats(8, 8))
    net.add("MatMul", y, ort.floats(8, 8))
    session = ort.opencl_session(net.model(), precision="fp16", cache_dir=tmp_path)
    repeats = []
    for length, scale in (2, 1), (3, 1), (4, 1), (5, 1000), (6, 1000), (7, 1000), (200_000, 1000):
        feeds = {x: scale * ort.floats(length, 8)}
        ort.assert_same(session, ort.cpu_session(net.model()), feeds, 4e-3)
        repeats.append(clpace.reports()[-1]["repeated_runs"])
    # One plan serves from 3 to 7, and counts on. The next starts with its finding.
    assert repeats == [0, 0, 0, 1, 1, 1, 0]


@pytest.mark.parametrize(("width", "programs"), [(4, 14), (2**15, 15)])
def test_pinned_lengths_stay_planned_unless_their_constants_are_large(width, programs):
    net = ort.Net()
    x = net.input(ort.floats(2, width), ["length", width])
    length = net.add("Cast", net.add("Gather", net.add("Shape", x), 0), to=1)
    # A range of floats is made on the host, for one length.
    steps = net.add("Range", 0.0, net.add("Mul", length, float(width)), 1.0)
    net.add("Add", x, net.add("Reshape", steps, [-1, width]))
    session = ort.opencl_session(net.model())
    for length in 2, 3, 4, *range(24, 36), 4:
        session.run(None, {x: np.zeros((length, width), np.float32)})
    assert clpace.reports()[-1]["open_programs"] == programs


def test_a_much_faster_kernel_takes_over_where_it_is_faster():
    net = ort.Net()
    x = net.input(ort.floats(2, 256), ["length", 256])
    net.add("MatMul", x, ort.weights(256, 256))
    session, cpu = ort.opencl_session(net.model()), ort.cpu_session(net.model())

    def kernel_at(length):
        ort.assert_same(session, cpu, {x: ort.floats(length, 256)})
        return clpace.reports()[-1]["kernels"][0]["variant"]

    device = clpace.library.call("select_device", options={})
    if (device["type"], device["float_vector_width"]) != ("cpu", 16):
        pytest.skip("the sizes are chosen for the estimates on a CPU with vectors of 16 floats")
    kernel_at(3)
    first = kernel_at(2)
    deadline = time.monotonic() + 600
    while kernel_at(600) == first:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert kernel_at(601) != first
    assert kernel_at(2) == first


def quantized_layers():
    net = ort.Net()
    x = n_bits(net, net.input(ort.floats(2, 64), ["length", 64]), 64, 64, zeros="packed")
    weights = ort.integers(64, 24, low=-63, high=63, dtype=np.int8)
    y = net.add("DynamicQuantizeMatMul", "input0", weights, 0.01, domain="com.microsoft")
    session, cpu = ort.opencl_session(net.model(x, y)), ort.cpu_session(net.model(x, y))

    def check(length):
        ort.assert_same(session, cpu, {"input0": ort.floats(length, 64)})

    return assert_builds_nothing(check, WARM_UPS, [5, 7, 33, 50])


def test_quantized_layers_at_new_lengths_build_nothing(on_test_driver):
    assert on_test_driver(quantized_layers) <= 0
