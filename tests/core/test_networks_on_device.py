"""The benchmark networks run whole and right, within their budgets of launches and memory."""

import numpy as np
import pytest

from clpace_models import catalog
from tflite.harness import Delegated, Session, assert_all_close


@pytest.mark.parametrize(
    ("name", "launches"),
    [("mobilenet_v1", 30), ("mobilenet_v2", 55), ("squeezenet", 28), ("resnet18", 23)],
)
def test_network(name, launches):
    model = catalog.serialize(catalog.build(name), "tflite")
    feeds = [np.random.default_rng(0).uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)]
    session = Delegated(model)
    session.assert_whole()
    assert_all_close(session(feeds), Session(model)(feeds))
    (report,) = session.reports()
    assert report["launches"] <= launches
    assert not any(kernel["nodes"][0].endswith(".pad") for kernel in report["kernels"])
    assert report["activation_bytes"] <= 1.2 * report["peak_live_bytes"]
