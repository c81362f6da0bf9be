"""The decoder among the benchmark networks, and the examples for text."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clpace_models import decoder
from ort.harness import cpu_session, opencl_session

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = decoder.Sizes(layers=2, heads=2, width=32, vocabulary=101, positions=64)


@pytest.fixture(scope="module")
def model():
    return decoder.decoder(SMALL, decoder.seeded_parameters())


def test_the_cache_stands_for_the_earlier_tokens(model):
    session, tokens = cpu_session(model), [5, 80, 3, 41, 17, 9]
    at_once, *_ = session.run(None, decoder.feeds(SMALL, tokens))
    start, *cache = session.run(None, decoder.feeds(SMALL, tokens[:4]))
    end, *_ = session.run(None, decoder.feeds(SMALL, tokens[4:], cache))
    np.testing.assert_allclose(np.concatenate([start, end], axis=1), at_once, atol=1e-5)


def test_a_checkpoint_of_another_shape_is_refused():
    checkpoint = {"transformer.wte.weight": np.zeros((101, 16), np.float32)}
    with pytest.raises(ValueError, match=r"wte.weight has shape \(101, 16\), not \(101, 32\)"):
        decoder.decoder(SMALL, decoder.trained_parameters(checkpoint))


def test_the_decoder_has_no_tflite_form(tmp_path):
    command = [sys.executable, "-m", "clpace_models", "distilgpt2", "-o", tmp_path / "a.tflite"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "as .onnx only" in result.stderr


def test_the_example_generates_the_cpus_tokens(model):
    generate = runpy.run_path(str(EXAMPLES / "generate_text.py"))["generate"]
    ours, theirs = (
        generate(open_session(model), SMALL, [5, 80, 3], 20)[0]
        for open_session in (opencl_session, cpu_session)
    )
    assert ours == theirs
    assert len(set(ours)) > 1


def test_the_example_embeds_as_the_cpu_does(real_model):
    embed = runpy.run_path(str(EXAMPLES / "embed_sentences.py"))["embed"]
    path, tokens = (
        real_model("all-MiniLM-L6-v2.onnx"),
        [101, 2129, 2079, 1045, 8670, 7852, 1029, 102],
    )
    ours, theirs = embed(opencl_session(path), tokens), embed(cpu_session(path), tokens)
    assert ours @ theirs == pytest.approx(1, abs=1e-5)
