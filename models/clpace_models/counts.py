"""How large a network is, and how much arithmetic its definition asks for."""

import dataclasses
import math

import numpy as np

from clpace_models import layers
from clpace_models.layers import Layer, Network


def parameters(network: Network) -> int:
    """A batch normalization that is folded into a convolution counts as that one's bias."""
    return sum(_values_in(layer.operation) for layer in network.layers)


def parameters_read(network: Network) -> int:
    """In one run, which reads only some rows of an embedding."""
    unread = sum(
        max(layer.operation.table.size - math.prod(layer.output.shape), 0)
        for layer in network.layers
        if isinstance(layer.operation, layers.Embedding)
    )
    return parameters(network) - unread


def multiply_adds(network: Network) -> int:
    """Of the convolutions, the matrix products and attention, for the whole batch."""
    return sum(map(_multiply_adds, network.layers))


def _values_in(value: object) -> int:
    if dataclasses.is_dataclass(value):
        return sum(map(_values_in, vars(value).values()))
    return value.size if isinstance(value, np.ndarray) else 0


def _multiply_adds(layer: Layer) -> int:
    output = layer.output
    places = output.shape[0] * math.prod(output.extent)
    match layer.operation:
        case layers.Conv(weight) | layers.Dense(weight):
            return places * weight.size
        case layers.SelfAttention():
            return places * output.channels * (3 * output.channels + 2 * output.extent[0])
    return 0
