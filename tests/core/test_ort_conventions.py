"""ONNX Runtime's logger, profile and device policies."""

import json
import re
from pathlib import Path

import onnxruntime
import pytest

import clpace
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, session_options


def two_kernels():
    net = Net()
    net.add("Softmax", net.add("ReduceMax", net.input(floats(256, 64, 16)), [1]))
    return net


@pytest.mark.parametrize(("severity", "lines"), [(0, 1), (1, 1), (2, 0), (4, 0)])
def test_messages_go_through_the_sessions_logger_at_its_severity(capfd, severity, lines):
    settings = session_options()
    settings.log_severity_level, settings.logid = severity, "my session"
    clpace.create_session(two_kernels().model(), settings)
    messages = capfd.readouterr().err
    assert len(re.findall(r"\[I:onnxruntime:my session.*clpace info: using ", messages)) == lines
    assert messages.count("clpace info: using ") == lines


def test_the_log_level_option_overrides_the_severity(capfd):
    settings = session_options()
    settings.log_severity_level = 4
    clpace.create_session(two_kernels().model(), settings, log_level="info")
    assert "clpace info: using " in capfd.readouterr().err


def test_kernels_are_in_the_profile_inside_their_partition(tmp_path):
    net, settings = two_kernels(), session_options(cpu_fallback=False)
    net.nodes[-1].name = 'a "quoted"\\\nname'
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    session = clpace.create_session(net.model(), settings)
    for _ in range(3):
        session.run(None, net.feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    kernels = [event for event in events if event["cat"] == "Kernel"]
    assert [(event["name"], event["args"]["nodes"]) for event in kernels] == 3 * [
        ("reduce", "ReduceMax0"),
        ("normalize", "a _quoted___name"),
    ]
    nodes = [event for event in events if event["cat"] == "Node"]
    for node, first in zip(nodes, kernels[::2], strict=True):
        assert node["ts"] <= first["ts"] <= node["ts"] + node["dur"]
    assert_same(session, cpu_session(net.model()), net.feeds, 1e-5)


def test_a_refused_run_leaves_no_profiler_listening_to_other_sessions(tmp_path):
    net, settings = two_kernels(), session_options(cpu_fallback=False)
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    profiled, other = clpace.create_session(net.model(), settings), opencl_session(net.model())
    with pytest.raises(Exception, match="Invalid rank"):
        profiled.run(None, {"input0": floats(3)})
    other.run(None, net.feeds)
    events = json.loads(Path(profiled.end_profiling()).read_text())
    assert [event for event in events if event["cat"] == "Kernel"] == []


def run_under_policies():
    clpace.register()
    name, net, runs = clpace.get_ep_name(), two_kernels(), {}
    device = next(device for device in onnxruntime.get_ep_devices() if device.ep_name == name)
    for policy in ("PREFER_GPU", "PREFER_CPU"):
        settings = onnxruntime.SessionOptions()
        choice = getattr(onnxruntime.OrtExecutionProviderDevicePolicy, policy)
        settings.set_provider_selection_policy(choice)
        session = onnxruntime.InferenceSession(net.model(), settings)
        assert_same(session, cpu_session(net.model()), net.feeds, 1e-5)
        runs[policy] = sum(report["runs"] for report in clpace.reports())
        del session
    by_name = onnxruntime.InferenceSession(net.model(), providers=[name])
    by_name.run(None, net.feeds)
    return device.device.type.name, runs, clpace.reports()[-1]["runs"]


def test_an_opencl_gpu_is_a_gpu_to_the_device_policies(on_test_driver):
    assert on_test_driver(run_under_policies, weaknesses=["gpu"]) == (
        "GPU",
        {"PREFER_GPU": 1, "PREFER_CPU": 0},
        1,
    )
