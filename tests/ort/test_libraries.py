"""Other projects' libraries, which know nothing of clpace but the name in their provider list."""

import shutil

import numpy as np
import pytest

import clpace
from signals import voice

ON_OPENCL, ON_CPU = [clpace.get_ep_name()], ["CPUExecutionProvider"]


def library(name):
    module = pytest.importorskip(name, reason="needs `pip install --group libraries`")
    assert clpace.register()
    return module


def assert_ran_whole():
    report = clpace.reports()[-1]
    assert (report["runs"] > 0, report["launches"] > 0, report["nodes_left"]) == (True, True, [])


def test_fastembed_embeds_sentences(real_model):
    embedder = library("fastembed").TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    model, name = real_model("all-MiniLM-L6-v2.onnx"), "Xenova/all-MiniLM-L6-v2"
    embedder.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384, model.name)

    def embed(providers):
        user = embedder(name, providers=providers, specific_model_path=str(model.parent))
        vectors = list(user.embed(["A small network.", "It launches few kernels, and is fast."]))
        if providers == ON_OPENCL:
            assert_ran_whole()
        return vectors

    np.testing.assert_allclose(embed(ON_OPENCL), embed(ON_CPU), atol=1e-5)


def test_onnx_asr_finds_speech(real_model, tmp_path):
    onnx_asr = library("onnx_asr")
    shutil.copy(real_model("silero_vad_f32.onnx"), tmp_path / "silero_vad.onnx")
    silence = np.zeros(8_000, np.float32)
    sound = np.concatenate([silence, voice(24_000), silence])[None].astype(np.float32)

    def segments(providers):
        detector = onnx_asr.load_vad("silero", tmp_path, providers=providers)
        (found,) = map(list, detector.segment_batch(sound, np.array([sound.size]), 16_000))
        if providers == ON_OPENCL:
            assert_ran_whole()
        return found

    assert segments(ON_OPENCL) == segments(ON_CPU) != []
