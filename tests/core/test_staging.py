"""Inputs and outputs of a discrete GPU, which go in pieces when they are large."""

import numpy as np

import clpace
from ort.harness import Net, floats, opencl_session

# Below a piece, a few pieces, and enough for several threads.
SIZES = [(7, 1001, 3), (70_001, 5, 90_003), (3, 1_200_007, 300_001)]


def wrong_elements(precision):
    wrong = []
    for sizes in SIZES:
        net = Net()
        outputs = [net.add("Neg", net.input(floats(size))) for size in sizes]
        session = opencl_session(net.model(*outputs), precision=precision)
        for shift in (0, 1):
            feeds = {name: np.roll(values, shift) for name, values in net.feeds.items()}
            results = session.run(None, feeds)
            wrong += [int((y != -x).sum()) for x, y in zip(feeds.values(), results, strict=True)]
    return wrong


def test_every_element_arrives(on_test_driver):
    assert on_test_driver(wrong_elements, "fp32", weaknesses=["gpu"]) == [0] * 18


def overflow_in_a_large_model():
    net = Net()
    x = net.input(floats(1, 8, 300, 301))
    weights = np.float32(np.eye(8)[:, :, None, None])
    net.add("Conv", net.add("Conv", x, 4 * weights), weights / 4)
    session = opencl_session(net.model(), precision="fp16", cache_dir="")
    errors, repeats = [], []
    for scale in (1, 1, 30_000):
        values = scale * net.feeds[x]
        (result,) = session.run(None, {x: values})
        errors.append(float(np.abs(result - values).max() / np.abs(values).max()))
        repeats.append(clpace.reports()[-1]["repeated_runs"])
    return errors, repeats


def test_the_guards_flags_travel_with_a_large_input(on_test_driver):
    errors, repeats = on_test_driver(overflow_in_a_large_model, weaknesses=["gpu"])
    assert max(errors) < 2e-3
    assert repeats[:2] == [0, 0]
    assert repeats[2] > 0
