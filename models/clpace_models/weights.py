"""Where a network's parameters come from: a seed, or a PyTorch checkpoint."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from clpace_models.layers import Array

_BATCH_NORM_EPSILON = 1e-5


class DownloadError(Exception):
    """A file is not in the hub's local cache and could not be downloaded."""


class Weights(Protocol):
    def linear(
        self, name: str, shape: tuple[int, ...], norm: str | None, gain: float
    ) -> tuple[Array, Array]:
        """Returns a layer's weight and bias, with the batch normalization `norm` folded in.

        `gain` is the factor by which untrained weights should scale their input.
        """

    def scale_shift(self, name: str, channels: int) -> tuple[Array, Array]:
        """Returns a batch normalization as a scale and a shift per channel."""

    def affine(self, name: str, channels: int) -> tuple[Array, Array]:
        """Returns a layer normalization's scale and shift."""

    def table(self, name: str, shape: tuple[int, ...], deviation: float) -> Array:
        """Returns any other parameter. Untrained, its values have that `deviation`."""


class SeededWeights:
    """Random weights, scaled by fan-in so that activations neither die out nor blow up."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def linear(
        self, name: str, shape: tuple[int, ...], norm: str | None, gain: float
    ) -> tuple[Array, Array]:
        fan_in = math.prod(shape[1:])
        return self._normal(shape, gain / math.sqrt(fan_in)), self._normal(shape[:1], 0.05)

    def scale_shift(self, name: str, channels: int) -> tuple[Array, Array]:
        return 1 + self._normal((channels,), 0.1), self._normal((channels,), 0.1)

    affine = scale_shift

    def table(self, name: str, shape: tuple[int, ...], deviation: float) -> Array:
        return self._normal(shape, deviation)

    def _normal(self, shape: tuple[int, ...], deviation: float) -> Array:
        values = self._random.standard_normal(shape, np.float32)
        values *= np.float32(deviation)
        return values


class CheckpointWeights:
    """Trained weights, looked up under PyTorch's parameter names."""

    def __init__(self, parameters: Mapping[str, Array]) -> None:
        self._parameters = parameters

    def linear(
        self, name: str, shape: tuple[int, ...], norm: str | None, gain: float
    ) -> tuple[Array, Array]:
        weight = self._parameters[f"{name}.weight"]
        if weight.shape != shape:
            raise ValueError(f"the checkpoint's {name} has shape {weight.shape}, not {shape}")
        bias = self._parameters.get(f"{name}.bias", np.zeros(shape[0], np.float32))
        if norm is None:
            return weight, bias
        scale, shift = self.scale_shift(norm, shape[0])
        return weight * scale.reshape(-1, 1, 1, 1), bias * scale + shift

    def scale_shift(self, name: str, channels: int) -> tuple[Array, Array]:
        gamma, beta, mean, variance = (
            self._parameters[f"{name}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gamma / np.sqrt(variance + np.float32(_BATCH_NORM_EPSILON))
        return scale, beta - mean * scale

    def affine(self, name: str, channels: int) -> tuple[Array, Array]:
        return self._parameters[f"{name}.weight"], self._parameters[f"{name}.bias"]

    def table(self, name: str, shape: tuple[int, ...], deviation: float) -> Array:
        return self._parameters[name].reshape(shape)
