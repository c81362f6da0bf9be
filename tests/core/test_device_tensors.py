"""Tensors that stay on a discrete GPU, whose other transfers go through staging memory."""

import numpy as np
import pytest

import clpace
from core.subjects import driver_counts
from ort.harness import Net, floats, opencl_session
from ort.test_device_tensors import everything

STATE = floats(256, 256)


def bytes_moved_by_a_run():
    net = Net()
    following = net.add("Add", net.input(STATE), net.input(floats(256)))
    total = net.add("ReduceSum", following, [0])
    session = opencl_session(net.model(following, total), device_tensors=True)
    binding = session.io_binding()
    binding.bind_cpu_input("input0", STATE)
    for _ in range(3):
        before = driver_counts().bytes_moved
        binding.bind_cpu_input("input1", np.ones(256, np.float32))
        binding.bind_output(following, *clpace.get_tensor_device())
        binding.bind_output(total)
        session.run_with_iobinding(binding)
        state, sums = binding.get_outputs()
        binding.bind_ortvalue_input("input0", state)
    np.testing.assert_allclose(sums.numpy()[0], (STATE + 3).sum(axis=0), rtol=1e-5)
    return driver_counts().bytes_moved - before, driver_counts().copies, everything()


def test_only_the_hosts_own_tensors_are_moved_or_copied(on_test_driver):
    moved, copies, (cache, plain, in_place) = on_test_driver(
        bytes_moved_by_a_run, weaknesses=["gpu"]
    )
    assert (moved, copies) == (2 * 256 * 4, 0)
    assert (cache, plain, in_place[0]) == ((True, True), [True, True], [100 * 2**13])


def run_out_of_memory():
    """The driver refuses a buffer as large as the input, and then has room for a smaller one."""
    net = Net()
    net.add("Neg", net.input(floats(8), ["length"]))
    session = opencl_session(net.model(), device_tensors=True)
    with pytest.raises(Exception, match="no memory for a tensor of 16777216 bytes"):
        session.run(None, {"input0": np.zeros(2**22, np.float32)})
    return session.run(None, net.feeds)[0]


def test_a_tensor_that_the_device_has_no_room_for_fails_only_its_run(on_test_driver):
    negated = on_test_driver(run_out_of_memory, weaknesses=["gpu", "small_allocations"])
    np.testing.assert_array_equal(negated, -floats(8))
