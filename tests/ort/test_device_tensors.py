"""With `device_tensors`, IOBinding and OrtValues keep tensors on the device from run to run."""

import numpy as np
import onnxruntime
import pytest

import clpace
from core.child import Child
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, session_options


def growing_cache():
    net = Net()
    past, row = net.input(floats(2, 8), ["past", 8]), net.input(floats(1, 8))
    present = net.add("Concat", past, net.add("Neg", row), axis=0)
    return net.model(present, net.add("ReduceSum", present, [0]))


def grow_a_cache():
    session = opencl_session(growing_cache(), device_tensors=True)
    reference = cpu_session(growing_cache())
    present, total = (output.name for output in session.get_outputs())
    device = clpace.get_tensor_device()
    expected = np.zeros((0, 8), np.float32)
    cache = onnxruntime.OrtValue.ortvalue_from_numpy(expected)
    for length in range(1, 200):
        row = floats(1, 8) + np.float32(length)
        binding = session.io_binding()
        binding.bind_ortvalue_input("input0", cache)
        binding.bind_cpu_input("input1", row)
        binding.bind_output(present, *device)
        binding.bind_output(total)
        session.run_with_iobinding(binding)
        cache, summed = binding.get_outputs()
        expected, expected_sum = reference.run(None, {"input0": expected, "input1": row})
        np.testing.assert_allclose(summed.numpy(), expected_sum, rtol=1e-5)
    np.testing.assert_allclose(binding.copy_outputs_to_cpu()[0], expected, rtol=1e-5)
    return cache.device_name() != "cpu", clpace.reports()[-1]["runs"] > 0


def run_without_a_binding():
    net = Net()
    x, shape = net.input(floats(64, 256)), net.input(np.int64([256, 64]))
    turned = net.add("MatMul", net.add("Reshape", x, shape), floats(64, 256))
    net.add("MatMul", net.add("Det", net.add("Reshape", turned, [-1, 2, 2])), floats(16384, 64))
    session = clpace.create_session(net.model(), session_options(), device_tensors=True)
    assert_same(session, cpu_session(net.model()), net.feeds, 1e-3)
    return [report["runs"] > 0 for report in clpace.reports()[-2:]]


def overflow_in_place():
    """The output takes the input's place, and half precision makes the run be repeated."""
    net = Net()
    mixing = np.eye(8, dtype=np.float32)
    net.add("MatMul", net.add("MatMul", net.input(floats(8, 8)), 1024 * mixing), mixing / 512)
    session = opencl_session(
        net.model(), device_tensors=True, precision="fp16", cache_dir="", optimize=False
    )
    start = np.full((8, 8), 100, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("input0", start)
    binding.bind_output(session.get_outputs()[0].name, *clpace.get_tensor_device())
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    binding.bind_ortvalue_input("input0", value)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, value)
    for _ in range(12):
        session.run_with_iobinding(binding)
    return np.unique(binding.copy_outputs_to_cpu()).tolist(), clpace.reports()[-1]["repeated_runs"]


def transpose_in_place():
    """A kernel that wrote straight to its input's buffer would read its own results."""
    net = Net()
    net.add("Transpose", net.input(floats(200, 200)))
    session = opencl_session(net.model(), device_tensors=True)
    binding = session.io_binding()
    binding.bind_cpu_input("input0", net.feeds["input0"])
    binding.bind_output("Transpose0", *clpace.get_tensor_device())
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    binding.bind_ortvalue_input("input0", value)
    binding.bind_ortvalue_output("Transpose0", value)
    session.run_with_iobinding(binding)
    return np.array_equal(binding.copy_outputs_to_cpu()[0], net.feeds["input0"])


def negated_on_the_device(session):
    binding = session.io_binding()
    binding.bind_cpu_input("input0", floats(2, 8))
    binding.bind_output("Neg0", *clpace.get_tensor_device())
    session.run_with_iobinding(binding)
    return binding


def outlive_the_registration():
    net = Net()
    net.add("Neg", net.input(floats(2, 8)))
    session = opencl_session(net.model(), device_tensors=True)
    binding = negated_on_the_device(session)
    onnxruntime.unregister_execution_provider_library("clpace.device_tensors")
    del binding, session  # with the tensor
    # Before ONNX Runtime 1.30, a binding does not keep its session alive.
    session = opencl_session(net.model(), device_tensors=True)
    return negated_on_the_device(session).copy_outputs_to_cpu()[0]


def everything():
    results = grow_a_cache(), run_without_a_binding(), overflow_in_place()
    plain = opencl_session(growing_cache())
    assert_same(
        plain, cpu_session(growing_cache()), {"input0": floats(2, 8), "input1": floats(1, 8)}, 1e-5
    )
    return results


@pytest.fixture(scope="module")
def results():
    """From a process of its own, which keeps the library's second registration."""
    return Child(everything, (), {}).result()


def test_a_cache_grows_on_the_device(results):
    assert results[0] == (True, True)


def test_plain_runs_cross_to_the_cpus_nodes_and_back(results):
    assert results[1] == [True, True]


def test_a_run_in_place_is_repeated_from_its_own_inputs(results):
    values, repeated_runs = results[2]
    assert (values, repeated_runs > 0) == ([100 * 2**13], True)


def test_an_output_may_take_its_inputs_place():
    assert Child(transpose_in_place, (), {}).result()


def test_a_tensor_may_outlive_the_registration():
    np.testing.assert_array_equal(Child(outlive_the_registration, (), {}).result(), -floats(2, 8))


def test_hints_are_refused():
    with pytest.raises(ValueError, match="device_tensors cannot go with performance_hint"):
        opencl_session(growing_cache(), device_tensors=True, performance_hint="low")
