"""After `clpace.register()`, the provider's name is all that a library needs."""

import onnxruntime
import pytest

import clpace
from core.child import Child
from ort.harness import Net, assert_same, cpu_session, floats

NAME = clpace.get_ep_name()


def one_node(op):
    net = Net()
    net.add(op, net.input(floats(4, 4)))
    return net


def register_and_run():
    assert NAME not in onnxruntime.get_available_providers()
    assert [clpace.register(), clpace.register()] == [True, True]
    assert onnxruntime.get_available_providers().count(NAME) == 1
    net, reports = one_node("Relu"), []
    for arguments in (
        {"providers": [NAME]},
        {"providers": [(NAME, {"precision": "fp16"}), "CPUExecutionProvider"]},
        {"providers": [NAME], "provider_options": [{"precision": "fp16"}]},
    ):
        session = onnxruntime.InferenceSession(net.model(), **arguments)
        assert_same(session, cpu_session(net.model()), net.feeds, 1e-3)
        reports.append(clpace.reports()[-1])
    clpace.create_session(net.model())
    return [(it["precision"], it["runs"] > 0, it["launches"]) for it in reports]


def test_the_name_selects_clpace_with_or_without_options():
    ran = Child(register_and_run, (), {}).result()
    assert ran == [("fp32", True, 1), ("fp16", True, 1), ("fp16", True, 1)]


def register_twice():
    return clpace.register(), clpace.register(), NAME in onnxruntime.get_available_providers()


def test_without_opencl_nothing_is_registered_and_the_log_says_why(capfd):
    child = Child(register_twice, (), {"CLPACE_OPENCL_LIBRARY": "no-such-library.so"})
    assert child.result() == (False, False, False)
    assert "no-such-library.so" in capfd.readouterr().err


@pytest.mark.parametrize("version", ["1.23.2", "1.24.4", "1.25.0", "1.25.0.dev20260301", "1.25rc1"])
def test_a_runtime_that_would_ignore_the_name_is_refused(monkeypatch, version):
    monkeypatch.setattr(onnxruntime, "__version__", version)
    with pytest.raises(clpace.Error, match=r"1\.25\.1 or later"):
        clpace.register()


@pytest.mark.parametrize(("op", "warnings"), [("Det", 1), ("Relu", 0)])
def test_a_session_that_runs_wholly_on_the_cpu_says_so_once(capfd, op, warnings):
    clpace.register()
    net = one_node(op)
    session = onnxruntime.InferenceSession(net.model(), providers=[NAME])
    for _ in range(2):
        session.run(None, net.feeds)
    assert capfd.readouterr().err.count("the whole model runs on the CPU") == warnings
