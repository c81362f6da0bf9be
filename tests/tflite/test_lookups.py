"""Operators whose data decides where they read and write: sorting, scatters and detection."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from clpace_models.tflite_writer import Quantization, schema
from tflite.harness import BUILTIN, IS_LITERT, Delegated, Net, check

BOXES, CLASSES = 300, 5


def retyped(net, result, dtype):
    """For a node whose results differ in type."""
    net.writer.tensors[result.index].type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
    net.writer.tensors[result.index].quantization = None


def test_top_k_keeps_equal_values_in_order():
    net = Net()
    tied = np.round(net.values((2, 3, 90)) * 4)
    for x in (net.feed(tied), net.input((4, 700), np.int8, Quantization(0.1, -7))):
        retyped(net, net.op("TOPK_V2", [x, 20], count=2)[1], np.int32)
    check(net, resolver=BUILTIN, steps=0)


def test_scatter_nd_adds_repeated_rows():
    net = Net()
    indices = net.feed(np.int32(net.random.integers(0, 3, (4, 5, 2))))
    net.op("SCATTER_ND", [indices, net.input((4, 5, 7)), [3, 4, 7]], like=1)
    check(net, resolver=BUILTIN)
    session = Delegated(net.serialize())
    for row in (-1, 3):
        with pytest.raises(RuntimeError, match="out of range"):
            session([np.full((4, 5, 2), [row, 0], np.int32), net.feeds[1]])


def test_dynamic_update_slice_moves_a_block_inside():
    net = Net()
    cache, block = net.input((2, 9, 8)), net.input((2, 3, 8))
    for corner in ([0, 4, 0], [1, 8, -1], [0, -2, 5]):
        net.op("DYNAMIC_UPDATE_SLICE", [cache, block, net.feed(np.int32(corner))])
    check(net, resolver=BUILTIN)


def anchors(net):
    centres, sides = net.random.uniform(0, 1, (BOXES, 2)), net.random.uniform(0.1, 0.5, (BOXES, 2))
    return np.float32(np.hstack([centres, sides]))


def add_detection(net, operands, **attributes):
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"max_classes_per_detection": 1, "num_classes": CLASSES, "nms_iou_threshold": 0.3}
    encoded = bytes(flexbuffers.Dumps(scales | limits | attributes))
    return net.custom("TFLite_Detection_PostProcess", operands, encoded, dtype="f4", count=4)


@pytest.mark.parametrize("regular", [False, True])
def test_detection_post_process(regular):
    net = Net()
    levels = 64 if IS_LITERT else 2**22  # tflite-runtime orders equal scores in another way
    tied = np.round(net.random.uniform(0, 1, (1, BOXES, CLASSES + 1)) * levels) / levels
    operands = [net.input((1, BOXES, 4)), net.feed(np.float32(tied)), anchors(net)]
    settings = {"use_regular_nms": regular, "detections_per_class": 7, "max_detections": 30}
    # The CPU's fast mode leaves the end of a list that is not full unwritten.
    for least in (0.5, 1.0) if regular else (0.5,):
        add_detection(net, operands, nms_score_threshold=least, **settings)
    check(net, resolver=BUILTIN)


def test_non_max_suppression():
    net = Net()
    starts = net.random.integers(0, 6, (BOXES, 2))  # whole, so that some overlaps are just a half
    corners = np.float32(np.hstack([starts, starts + net.random.choice([-2, 2, 4], (BOXES, 2))]))
    scores = np.float32(net.random.permutation(BOXES) - 280)
    boxes = [net.feed(corners), net.feed(scores)]
    for least in np.float32([-np.inf, 0]):
        limits = [32, np.float32(0.5), least]
        net.op("NON_MAX_SUPPRESSION_V4", [*boxes, *limits], dtype=np.int32, count=2)
        results = net.op("NON_MAX_SUPPRESSION_V5", [*boxes, *limits, np.float32(0)], count=3)
        for result in results[::2]:
            retyped(net, result, np.int32)
    check(net, resolver=BUILTIN)
