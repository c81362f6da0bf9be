"""Code written for Google's GPU delegate keeps its options."""

import pytest

import clpace
from clpace.library import call, checked_options
from tflite.harness import Net, Session, assert_all_close, stock_load_delegate

LOSS, FIRST, SECOND = "is_precision_loss_allowed", "inference_priority1", "inference_priority2"
WITHOUT_EFFECT = {
    "inference_preference": 1,
    "inference_priority3": 0,
    "experimental_flags": 0b1011,
    "model_token": "relu",
}


@pytest.mark.parametrize(
    ("options", "precision"),
    [
        (WITHOUT_EFFECT, "fp32"),
        ({FIRST: 0}, "fp32"),
        ({FIRST: 1, SECOND: 2}, "fp32"),
        ({FIRST: 2, SECOND: 1}, "fp16"),
        ({FIRST: 3}, "fp16"),
        ({LOSS: 1, FIRST: 1}, "fp16"),
        ({LOSS: True}, "fp16"),
        ({LOSS: 0, FIRST: 2}, "fp32"),
        ({LOSS: "false", FIRST: 2}, "fp32"),
        ({LOSS: -1, FIRST: 2}, "fp16"),
        ({LOSS: -1}, "fp32"),
        ({"precision": "fp32", LOSS: 1}, "fp32"),
    ],
)
def test_the_precision_that_they_ask_for(options, precision):
    net = Net()
    net.op("RELU", [net.input((1, 8))])
    delegate = stock_load_delegate(clpace.get_library_path(), options)
    session = Session(net.serialize(), delegates=[delegate])
    assert_all_close(session(net.feeds), [net.feeds[0].clip(0)], 1e-3)
    report = clpace.reports()[-1]
    assert (report["precision"], report["runs"], report["launches"]) == (precision, 1, 1)


def test_the_serialization_folder_is_the_cache_unless_one_is_named(tmp_path):
    def cache_for(**options):
        return call("check_options", options=checked_options(options))

    assert cache_for(serialization_dir=bytes(tmp_path)) == str(tmp_path)
    assert cache_for(cache_dir="ours", serialization_dir=tmp_path) == "ours"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (LOSS, "maybe"),
        (FIRST, 4),
        (SECOND, -1),
        ("inference_preference", 3),
        ("experimental_flags", 0b10000),
        ("experimental_flags", 0b0101),
        ("inference_priority4", 0),
    ],
)
def test_what_has_no_meaning_here_is_refused(key, value):
    with pytest.raises(ValueError, match=key):
        clpace.load_delegate(**{key: value})
