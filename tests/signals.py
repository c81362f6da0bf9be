"""Generated inputs that real models respond to, and the measures that both runtimes' tests use."""

import numpy as np

MOST_LEFT = 0.05  # of a model's nodes


def chord(samples, rate):
    time = np.arange(samples) / rate
    return np.float32(sum(0.25 * np.sin(2 * np.pi * pitch * time) for pitch in (220, 277, 330)))


def voice(samples, rate=16_000, seed=0):
    """Syllables of a vowel whose pitch glides, in faint noise."""
    time = np.arange(samples) / rate
    pitch = 140 + 25 * np.sin(2 * np.pi * 1.5 * time + seed)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    wave = np.zeros(samples)
    for harmonic in range(1, 25):
        gain = sum(1 / (1 + ((harmonic * pitch - peak) / 110) ** 2) for peak in (650, 1100, 2600))
        wave += gain * np.sin(harmonic * phase) / np.sqrt(harmonic)
    wave *= 0.6 - 0.4 * np.cos(2 * np.pi * 4 * time)
    noise = np.random.default_rng(seed).normal(0, 0.003, samples)
    return np.float32(0.5 * wave / np.abs(wave).max() + noise)


def spectra(wave, window, hop):
    """The Fourier transform of each frame."""
    frames = np.lib.stride_tricks.sliding_window_view(wave, window)[::hop]
    return np.fft.rfft(frames * np.sqrt(np.hanning(window)))


def relative_l2(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))


def share_left(reports):
    """Of the nodes of all the model's graphs. Fails unless kernels ran."""
    assert any(report["runs"] and report["launches"] for report in reports)
    graphs = {repr(report["nodes_left"]): len(report["nodes_left"]) for report in reports}
    left = sum(graphs.values())
    return left / (left + sum(len(report["nodes_taken"]) for report in reports))
