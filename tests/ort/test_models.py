"""Real models run as one partition, and match the CPU provider."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import clpace
from forced_variant import launches
from ort.harness import assert_same, cpu_session, floats, integers, opencl_session


def check_whole(path, feeds_in_turn, tolerance=1e-4):
    earlier = {report["id"] for report in clpace.reports()}
    session = opencl_session(path)
    reference = cpu_session(path)
    for feeds in feeds_in_turn:
        inputs = [value.name for value in session.get_inputs()]
        assert_same(session, reference, dict(zip(inputs, feeds, strict=True)), tolerance)
    (report,) = [report for report in clpace.reports() if report["id"] not in earlier]
    assert report["nodes_left"] == []
    return report


@pytest.mark.parametrize(
    ("name", "shapes", "most_launches"),
    [
        ("mobilenet_v2_1.0_224_f32.onnx", [(1, 224, 224, 3)], 57),
        ("squeezenet1.1_f32_dynbatch.onnx", [(n, 3, 224, 224) for n in (1, 5, 1)], 33),
        ("yolox_nano_f32.onnx", [(1, 3, 416, 416)], 150),
        ("resnet18.onnx", [(1, 3, 224, 224)], 26),
        ("resnet50.onnx", [(1, 3, 224, 224)], 60),
    ],
)
def test_float_model(real_model, name, shapes, most_launches):
    report = check_whole(real_model(name), [[floats(*shape, low=0, high=1)] for shape in shapes])
    assert launches(report) <= most_launches


def test_symbolic_height_and_width(real_model):
    path = real_model("yunet_n_f32_dynshape.onnx")
    session, reference = opencl_session(path), cpu_session(path)
    for shape in [(1, 3, 96, 128), (2, 3, 64, 32)]:
        feeds = {"input": floats(*shape, low=0, high=255)}
        for actual, expected in zip(
            session.run(None, feeds), reference.run(None, feeds), strict=True
        ):
            # Noise has no faces, and the CPU's sigmoid rounds such low scores to steps of 6e-8.
            tolerance = 1e-4 * np.abs(expected).max() + 2e-7
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
    assert launches(clpace.reports()[-1]) <= 80


def test_half_model(real_model):
    image = floats(1, 3, 224, 224).astype(np.float16)
    check_whole(real_model("squeezenet_fp16.onnx"), [[image]], tolerance=1e-2)


def test_quantized_model(real_model):
    path = real_model("mobilenet_v2_1.0_224_int8_qdq.onnx")
    feeds = {"input": integers(1, 224, 224, 3, low=0, high=255, dtype=np.uint8)}
    session = opencl_session(path)
    (actual,), (expected,) = session.run(None, feeds), cpu_session(path).run(None, feeds)
    assert np.abs(actual.astype(float) - expected).max() <= 0.1 * expected.max()
    assert launches(clpace.reports()[-1]) <= 58
    in_file = sum(numpy_helper.to_array(x).nbytes for x in onnx.load(path).graph.initializer)
    assert clpace.reports()[-1]["weight_bytes"] <= 1.2 * in_file


def sentences(count, length):
    mask = np.ones((count, length), np.int64)
    mask[-1, length // 2 + 1 :] = 0
    return [integers(count, length, low=0, high=30000), mask, np.zeros_like(mask)]


def test_transformer_as_the_optimizer_leaves_it(real_model):
    source = real_model("all-MiniLM-L6-v2.onnx")
    pytest.importorskip("sympy")
    optimizer = pytest.importorskip("onnxruntime.transformers.optimizer")
    fused = optimizer.optimize_model(str(source), "bert", 12, 384, opt_level=0).model
    assert {"Attention", "SkipLayerNormalization"} < {node.op_type for node in fused.graph.node}
    report = check_whole(fused.SerializeToString(), [sentences(2, 33)])
    assert launches(report) <= 50


def test_transformer_at_changing_lengths(real_model):
    sizes = [(1, 7), (2, 33), (1, 1), (1, 7)]
    report = check_whole(real_model("all-MiniLM-L6-v2.onnx"), [sentences(*size) for size in sizes])
    assert launches(report) <= 46
