"""Making sessions and running them: devices, options, shapes, weights and threads."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import clpace
from ort.harness import (
    Net,
    assert_same,
    cpu_session,
    floats,
    opencl_session,
    session_options,
    weights,
)


def conv_net(shape=None):
    net = Net()
    x = net.input(floats(1, 3, 8, 8), shape)
    net.add("Relu", net.add("Conv", x, weights(32, 3, 3, 3), floats(32), pads=[1, 1, 1, 1]))
    return net


def symbolic_model():
    return conv_net(["batch", 3, "height", "width"]).model()


def ep_devices():
    opencl_session(conv_net().model())
    return [d for d in onnxruntime.get_ep_devices() if d.ep_name in clpace.get_ep_names()]


def test_session_is_the_stock_one(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(conv_net().model())
    session = clpace.create_session(path)
    assert type(session) is onnxruntime.InferenceSession
    assert session.get_providers()[0] == clpace.get_ep_name()


def test_report_lives_as_long_as_the_session():
    session = opencl_session(conv_net().model())
    report = clpace.reports()[-1]
    assert report["runtime"] == "onnxruntime"
    assert [node["op"] for node in report["nodes_taken"]] == ["Conv", "Relu"]
    del session
    gc.collect()
    assert report["id"] not in [live["id"] for live in clpace.reports()]


def test_every_device_is_listed():
    listed = {d.ep_metadata["opencl_device"]: d.ep_metadata["opencl_name"] for d in ep_devices()}
    assert listed == {str(i): device["name"] for i, device in enumerate(clpace.devices())}


def test_stock_calls_choose_the_device_and_pass_options():
    script = """
import sys, onnxruntime, clpace
onnxruntime.register_execution_provider_library("any name", clpace.get_library_path())
model = sys.stdin.buffer.read()
for device in onnxruntime.get_ep_devices():
    if device.ep_name == clpace.get_ep_name():
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices([device], {"precision": "fp16"})
        session = onnxruntime.InferenceSession(model, options)
        report = clpace.reports()[-1]
        assert report["device"] == device.ep_metadata["opencl_name"]
        assert report["precision"] == "fp16"
        print("checked")
clpace.create_session(model)
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        input=symbolic_model(),
        env=os.environ | {"POCL_DEVICES": "basic pthread"},
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout.count(b"checked") >= len(clpace.devices())


@pytest.mark.parametrize(
    ("options", "listed"), [({"speed": "high"}, "precision"), ({"precision": "fp8"}, "fp16")]
)
def test_wrong_option_lists_the_valid_ones(options, listed):
    with pytest.raises(ValueError, match=listed):
        clpace.create_session(conv_net().model(), **options)
    stock = session_options()
    stock.add_provider_for_devices(ep_devices()[:1], options)
    with pytest.raises(Exception, match=listed):
        onnxruntime.InferenceSession(conv_net().model(), stock, enable_fallback=False)


def test_used_session_options_are_refused():
    options = session_options()
    clpace.create_session(conv_net().model(), options)
    with pytest.raises(ValueError, match="pass new ones"):
        clpace.create_session(conv_net().model(), options)


def test_taking_nothing_is_an_error_with_the_reasons():
    net = Net()
    net.add("Det", net.add("Relu", net.input(floats(3, 3))))
    with pytest.raises(clpace.Error, match=r"Det: .*not implemented.*Relu: .*too small"):
        clpace.create_session(net.model())


def test_more_shapes_than_the_cache_holds():
    model = symbolic_model()
    session, reference = opencl_session(model), cpu_session(model)
    shapes = [(1 + i % 2, 3, 4 + i, 15 - i) for i in range(11)]
    for shape in [*shapes, *reversed(shapes), (0, 3, 4, 4)]:
        assert_same(session, reference, {"input0": floats(*shape)})


def test_shape_given_at_run_time_is_never_stale():
    net = Net()
    x, shape = net.input(floats(2, 6)), net.input([3, 4])
    net.add("Softmax", net.add("Reshape", x, net.add("Abs", shape)))
    session, reference = opencl_session(net.model()), cpu_session(net.model())
    for sizes in ([3, 4], [-4, 3], [3, 4]):
        assert_same(session, reference, net.feeds | {shape: np.array(sizes)})


def test_session_survives_a_shape_that_cannot_be_held():
    net = Net()
    column, row = net.input(floats(2, 1), ["m", 1]), net.input(floats(1, 3), [1, "n"])
    net.add("Add", column, row)
    session = opencl_session(net.model())
    with pytest.raises(
        Exception, match=r"clpace cannot run on input0 \[400000,1\].*\[400000,400000\]"
    ):
        session.run(None, {column: floats(400_000, 1), row: floats(1, 400_000)})
    assert_same(session, cpu_session(net.model()), net.feeds)
    assert session.get_providers()[0] == clpace.get_ep_name()


def test_session_survives_an_index_out_of_range():
    net = Net()
    net.add("Gather", floats(5, 3), net.input([4, -5]))
    session = opencl_session(net.model())
    with pytest.raises(Exception, match="out of range"):
        session.run(None, {"input0": np.array([5, 0])})
    assert_same(session, cpu_session(net.model()), net.feeds)


def test_external_weights_outlive_their_file(tmp_path):
    model = symbolic_model()
    path = tmp_path / "model.onnx"
    onnx.save(
        onnx.load_from_string(model),
        path,
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    session = opencl_session(path)
    (tmp_path / "weights").unlink()
    assert_same(session, cpu_session(model), {"input0": floats(2, 3, 5, 6)})


def test_weights_that_a_run_may_override():
    net = conv_net()
    net.inputs.append(onnx.helper.make_tensor_value_info("constant0", 1, [32, 3, 3, 3]))
    session, reference = opencl_session(net.model()), cpu_session(net.model())
    for override in ({}, {"constant0": floats(32, 3, 3, 3)}, {}):
        assert_same(session, reference, net.feeds | override)


def test_threads_share_a_session():
    model = symbolic_model()
    session, reference = opencl_session(model), cpu_session(model)

    def run(turn):
        assert_same(session, reference, {"input0": floats(1, 3, 4 + turn % 10, 8) + turn})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(120)))
