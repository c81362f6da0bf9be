"""Operators whose data decides where they read and write: TopK, the scatters and GridSample."""

import itertools

import numpy as np
import pytest

import forced_variant
from ort.harness import Net, assert_same, cpu_session, floats, integers, opencl_session


def test_top_k_keeps_equal_values_in_order():
    net, outputs = Net(), []
    tied = integers(3, 4201, low=-300, high=300).astype(np.float32)  # for three rounds of merging
    tied[0, :4] = [np.inf, -np.inf, 0.0, -0.0]
    for count, largest in [(1, 1), (37, 0), (4201, 1)]:
        outputs += net.add("TopK", net.input(tied), [count], largest=largest, outputs=2)
    net.check(*outputs, tolerance=0)


def test_top_k_of_wide_integers_on_an_inner_axis():
    net = Net()
    net.add("TopK", net.input(integers(2, 45, 3) + 2**40), [7], axis=1, outputs=2)
    net.check()


def test_top_k_with_a_count_given_as_an_input():
    net = Net()
    count = net.input([5])
    net.add("TopK", net.input(forced_variant.as_staged(floats(3, 41))), count, outputs=2)
    session, reference = opencl_session(net.model()), cpu_session(net.model())
    for value in (5, 0, 41):
        assert_same(session, reference, net.feeds | {count: np.array([value])})


def test_repeated_indices_are_applied_in_turn():
    net = Net()
    data, updates = net.input(floats(9, 7)), net.input(floats(70, 7))
    rows = net.input(integers(70, 1, low=-9, high=6))
    reductions = ("none", "add", "mul", "max", "min")
    net.check(*(net.add("ScatterND", data, rows, updates, reduction=r) for r in reductions))


def test_scatter_elements_with_fewer_indices_than_data():
    net = Net()
    indices = net.input(integers(2, 9, 4, low=-5, high=4))
    data, updates = (net.input(integers(*shape)) for shape in [(3, 5, 6), (2, 9, 4)])
    net.add("ScatterElements", data, indices, updates, axis=1, reduction="add")
    net.check()


def test_known_rows_need_no_sorting():
    net = Net()
    cache, rows = net.input(floats(6, 8)), net.input(floats(2, 8))
    places = ([[0], [1]], [[4], [-1]], [[3], [1]])
    report = net.check(*(net.add("ScatterND", cache, at, rows) for at in places))
    variants = [kernel["name"] for kernel in report["kernels"]]
    assert (variants.count("scatter"), variants.count("merge")) == (1, 0)


def test_a_scatter_may_compute_a_shape():
    net = Net()
    x = net.input(floats(2, 3, 4), ["a", "b", "c"])
    net.add("Reshape", x, net.add("ScatterElements", net.add("Shape", x), [1, 0], [1, -1]))
    net.check(optimize=False)


def test_a_scatter_out_of_range_fails_the_run():
    net = Net()
    rows = net.input(integers(70, 1, low=0, high=8))
    net.add("ScatterND", net.input(floats(9, 7)), rows, net.input(floats(70, 7)))
    session = opencl_session(net.model())
    for row in (9, -10):
        with pytest.raises(Exception, match="out of range"):
            session.run(None, net.feeds | {rows: np.full((70, 1), row)})


@pytest.mark.parametrize(
    ("mode", "sizes"),
    [("nearest", (5, 8)), ("linear", (5, 8)), ("cubic", (5, 8)), ("linear", (3, 5, 4))],
)
def test_grid_sample(mode, sizes):
    net = Net(20)
    image = net.input(floats(2, 6, *sizes))
    points = floats(2, *[7] * len(sizes), len(sizes), low=-3.5, high=3.5)
    points[0] = np.round(points[0] * 4) / 4  # on pixels, on edges, and halfway between pixels
    grid = net.input(points)
    outputs = [
        net.add("GridSample", image, grid, mode=mode, padding_mode=padding, align_corners=aligned)
        for padding, aligned in itertools.product(("zeros", "border", "reflection"), (0, 1))
    ]
    net.check(*outputs)


def test_affine_grid():
    net = Net(20)
    flat, deep = net.input(floats(2, 2, 3)), net.input(floats(2, 3, 4))
    net.check(
        net.add("AffineGrid", flat, [2, 3, 5, 8]),
        net.add("AffineGrid", flat, [2, 3, 5, 8], align_corners=1),
        net.add("AffineGrid", deep, [2, 3, 1, 5, 4], align_corners=1),
    )
