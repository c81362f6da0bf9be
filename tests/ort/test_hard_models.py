"""Audio, recurrent and streaming models, on inputs like their real ones."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import onnxruntime
import pytest

import clpace
import signals
from ort.harness import cpu_session, session_options


def source_file():
    text = inspect.getsource(inspect).encode()
    noise = np.random.default_rng(0).bytes(2048)
    short = [*text[:300], *[256] * 1448, *text[-300:]]
    for codes in (list(text[:1024] + text[-1024:]), list(noise), short):
        yield {"bytes": np.int32([codes])}


def music():
    for wave in (signals.chord(43_844, 22_050), signals.voice(43_844, 22_050)):
        yield {"serving_default_input_2:0": wave.reshape(1, -1, 1)}


def picture(image):
    return np.float32(image.convert("RGB")).transpose(2, 0, 1)[None] / 255


def photo(width, height):
    import matplotlib.cbook
    from PIL import Image

    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        return picture(Image.open(file).resize((width, height)))


def printed_page():
    from PIL import Image, ImageDraw

    page = Image.new("L", (320, 320), 255)
    text = "The quick brown fox\njumps over\nthe lazy dog,\n1,024 times a day."
    ImageDraw.Draw(page).multiline_text((14, 30), text, 0, font_size=30, spacing=36)
    for image in (picture(page), photo(320, 320)):
        yield {"x": 2 * image - 1}


def speech_chunks():
    """Each call has the last 64 samples of the one before."""
    wave = signals.voice(64 + 12 * 512)
    for start in range(0, 12 * 512, 512):
        yield {"input": wave[None, start : start + 576], "sr": np.array(16_000)}


def noisy_frames():
    wave = signals.voice(13 * 256) + np.random.default_rng(1).normal(0, 0.02, 13 * 256)
    for frame in signals.spectra(wave, 512, 256):
        yield {"mix": np.float32([frame.real, frame.imag]).T.reshape(1, 257, 1, 2)}


def head_scan():
    """Shells of white and grey matter with folds, and a skull."""
    z, y, x = np.meshgrid(*[np.linspace(-1, 1, 48)] * 3, indexing="ij")
    radius = np.sqrt(x**2 + y**2 + z**2) + 0.05 * np.sin(9 * x) * np.sin(9 * y) * np.sin(9 * z)
    volume = np.select([radius < edge for edge in (0.5, 0.7, 0.8, 0.9)], [0.8, 0.45, 0.1, 0.9])
    noise = np.random.default_rng(0).normal(0, 0.02, volume.shape)
    yield {"input": np.float32(np.clip(volume + noise, 0, 1))[None, None]}


def scene():
    yield {"images": photo(360, 640)}


def singing():
    limits = {"fmin": np.array(50, np.float32), "fmax": np.array(2000, np.float32)}
    for seed in range(2):
        yield {"audio": signals.voice(16_000, seed=seed)[None], **limits}


def in_order(ours, theirs):
    return ours, theirs


def by_keypoint(ours, theirs):
    """Near ties swap rows, and push a few keypoints off the end of the list."""
    rows = [
        {tuple(point): row for row, point in enumerate(np.round(keypoints).reshape(-1, 2).tolist())}
        for keypoints, *_ in (ours, theirs)
    ]
    common = sorted(rows[0].keys() & rows[1].keys())
    assert len(common) >= 0.99 * len(rows[1])
    return (
        [y.reshape(1024, -1)[[row_of[point] for point in common]] for y in outputs]
        for outputs, row_of in zip((ours, theirs), rows, strict=True)
    )


@dataclass(frozen=True)
class Case:
    calls: Callable
    state: dict = field(default_factory=dict)  # the shapes of the inputs that the last outputs feed
    align: Callable = in_order


GTCRN_STATE = {
    "conv_cache": (2, 1, 16, 16, 33),
    "tra_cache": (2, 3, 1, 1, 16),
    "inter_cache": (2, 1, 33, 16),
}
CASES = {
    "basic_pitch_f32": Case(music),
    "gtcrn_stream_f32": Case(noisy_frames, GTCRN_STATE),
    "magika_v3_3_f32": Case(source_file),
    "meshnet_3d_f32": Case(head_scan),
    "ppocrv4_det_f32": Case(printed_page),
    "silero_vad_f32": Case(speech_chunks, {"state": (2, 1, 128)}),
    "swift_f0_f32": Case(singing),
    "xfeat_1024_f32": Case(scene, align=by_keypoint),
}


def answers(session, case):
    """Each session is fed its own state, so that an error in that can grow."""
    state = {name: np.zeros(shape, np.float32) for name, shape in case.state.items()}
    for feeds in case.calls():
        outputs = session.run(None, feeds | state)
        state = dict(zip(state, outputs[len(outputs) - len(state) :], strict=True))
        yield outputs


def distances(session, expected, case):
    """By call and output."""
    calls = zip(answers(session, case), expected, strict=True)
    return np.array(
        [[signals.relative_l2(*y) for y in zip(*case.align(*call), strict=True)] for call in calls]
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 1e-2)])
@pytest.mark.parametrize("name", CASES)
def test_hard_model(real_model, name, precision, tolerance):
    path, case = real_model(f"{name}.onnx"), CASES[name]
    on_cpu = onnxruntime.InferenceSession(path, session_options(), ["CPUExecutionProvider"])
    expected = list(answers(on_cpu, case))
    # Between pure tones a logarithm magnifies rounding, so the CPU's own paths differ by 1e-3.
    spread = distances(cpu_session(path), expected, case)
    earlier = {report["id"] for report in clpace.reports()}
    session = clpace.create_session(path, session_options(), precision=precision)
    np.testing.assert_array_less(distances(session, expected, case), np.maximum(tolerance, spread))
    reports = [report for report in clpace.reports() if report["id"] not in earlier]
    assert signals.share_left(reports) <= signals.MOST_LEFT
