"""Quantized audio, recurrent and streaming models, on inputs like their real ones."""

import numpy as np
import pytest

import signals
from tflite.harness import BUILTIN, REFERENCE, XNNPACK, Delegated, Session


def digits():
    """A 0, a 1 and a 7."""
    y, x = np.mgrid[:28, :28]
    seven = np.minimum(abs(y - 7) + 9 * (abs(x - 14) > 7), abs(x - 24 + y / 2) + 9 * (y < 7))
    for distance in (abs(np.hypot((x - 14) * 1.4, y - 14) - 8), abs(x - 14), seven):
        ink = np.clip(2 - distance, 0, 1) * (abs(y - 14) < 11)
        yield np.uint8(255 * ink)[None]


def speech_features():
    """Logarithms of the energy in 40 bands, three frames at a time."""
    energy = np.abs(signals.spectra(signals.voice(16_000), 480, 160)) ** 2
    bands = np.log(1 + 1e4 * energy[:, :200].reshape(-1, 40, 5).sum(axis=2))
    features = np.int8(220 * bands / bands.max() - 128)
    for start in range(0, 90, 3):
        yield features[None, start : start + 3]


def activations():
    random = np.random.default_rng(0)
    for deviation in (500, 8000):
        yield np.int16(random.normal(0, deviation, (1, 4, 82, 16)).clip(-32_768, 32_767))


def sounds():
    yield from (signals.voice(15_600), signals.chord(15_600, 16_000))


CASES = {
    "keras_lstm_mnist_int8": digits,
    "micro_wake_word_okay_nabu_int8": speech_features,
    "seanet_conv_int16": activations,
    "yamnet_int8": sounds,
}


def with_logits(path):
    """Scores near 0 or 1 hide an error, so the last logits are an output too."""
    # The oldest runtimes are tested without the command's packages, and without these models.
    from clpace_tools.checking.tflite_file import outline
    from clpace_tools.model import Model

    model = outline(Model(str(path), "tflite"))
    logits = [node.inputs[0] for node in model.nodes if node.op in ("LOGISTIC", "SOFTMAX")]
    return model.with_outputs(logits[-1:])


def answers(session, calls):
    """Each output, over all the calls. The interpreter carries the state from one to the next."""
    return [np.stack(y) for y in zip(*(session([feed]) for feed in calls()), strict=True)]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", CASES)
def test_hard_model(real_model, name, precision):
    model, calls = with_logits(real_model(f"{name}.tflite")), CASES[name]
    session = Delegated(model, precision=precision)
    results = answers(session, calls)
    paths = [answers(Session(model, kernels), calls) for kernels in (REFERENCE, BUILTIN, XNNPACK)]
    assert np.unique(paths[0][-1]).size > 1
    for ours, reference, *others in zip(results, *paths, strict=True):
        # A rounding that falls the other way grows from layer to layer, on the CPU too.
        spread = max(np.linalg.norm(np.float64(y) - reference) for y in others)
        error = min(np.linalg.norm(np.float64(ours) - y) for y in (reference, *others))
        assert error <= max(1.5 * spread, 1e-2 * np.linalg.norm(np.float64(reference)))
    assert signals.share_left(session.reports()) <= signals.MOST_LEFT
