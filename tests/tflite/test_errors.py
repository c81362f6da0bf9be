"""Bad options and bad data give the runtime's own kind of error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clpace
from clpace_models.tflite_writer import options
from tflite.harness import Delegated, Net, Session, assert_all_close, stock_load_delegate


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        ({"precison": "fp16"}, "precision"),
        ({"precision": "fp8"}, "fp32"),
        ({"flush": "sometimes"}, "adaptive"),
        ({"max_delegated_partitions": "many"}, "number"),
        ({"log_level": "loud"}, "warning"),
        ({"device": "no such chip"}, "no such chip"),
    ],
)
def test_the_stock_loader_reports_a_bad_option(bad, advice):
    with pytest.raises(ValueError, match=advice):
        stock_load_delegate(str(clpace.get_library_path()), bad)


@pytest.mark.parametrize(
    ("name", "attributes", "good", "bad"),
    [
        ("GATHER", options("Gather"), [2, 0], [3, 0]),
        ("GATHER", options("Gather"), [2, 0], [-1, 0]),
        ("GATHER", options("Gather", axis=1, batchDims=1), [[3], [0], [1]], [[4], [0], [1]]),
        ("GATHER_ND", None, [[0, 3]], [[0, 4]]),
        ("GATHER_ND", None, [[0, 3]], [[1, -1]]),
    ],
)
def test_an_index_out_of_range_fails_only_that_run(name, attributes, good, bad):
    net = Net()
    net.op(name, [net.input((3, 4)), net.feed(np.int32(good))], attributes)
    session = Delegated(net.serialize())
    session.assert_whole()
    with pytest.raises(RuntimeError, match=r"clpace: .*range"):
        session([net.feeds[0], np.int32(bad)])
    assert_all_close(session(net.feeds), Session(net.serialize())(net.feeds))


def test_interpreters_in_threads_share_a_delegate():
    net = Net()
    net.op("SOFTMAX", [net.input((4, 100))], options("Softmax", beta=1))
    model = net.serialize()
    delegate = clpace.load_delegate()

    def work(scale):
        session, feeds = Session(model, delegates=[delegate]), [net.feeds[0] * np.float32(scale)]
        expected = Session(model)(feeds)
        for _ in range(30):
            assert_all_close(session(feeds), expected)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(1, 7)))
