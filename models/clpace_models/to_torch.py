"""Emits a network as a PyTorch function, so that PyTorch can be timed on the same weights."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

from clpace_models import layers
from clpace_models.layers import Activation, Array, Network, Operation

_Function = Callable[..., torch.Tensor]

_ACTIVATIONS: dict[Activation, _Function] = {
    "none": lambda x: x,
    "relu": functional.relu_,
    "relu6": partial(functional.relu6, inplace=True),
    "leaky_relu": partial(functional.leaky_relu_, negative_slope=layers.LEAKY_SLOPE),
}


def to_torch(
    network: Network, device: torch.device, dtype: torch.dtype, memory_format: torch.memory_format
) -> Callable[[torch.Tensor], list[torch.Tensor]]:
    """Returns the forward pass, from an NCHW image batch to the network's outputs."""

    def parameter(values: Array) -> torch.Tensor:
        tensor = torch.tensor(values, device=device, dtype=dtype)
        return tensor.to(memory_format=memory_format) if tensor.dim() == 4 else tensor

    steps = [(layer, _function(layer.operation, parameter)) for layer in network.layers]
    last_readers = {tensor: layer for layer in network.layers for tensor in layer.inputs}

    def forward(image: torch.Tensor) -> list[torch.Tensor]:
        values = {network.input: image}
        for layer, function in steps:
            result = function(*(values[tensor] for tensor in layer.inputs))
            values[layer.output] = _ACTIVATIONS[layer.activation](result)
            # Dropping dead tensors lets PyTorch reuse their memory, as it does in a module.
            for tensor in set(layer.inputs).difference(network.outputs):
                if last_readers[tensor] is layer:
                    del values[tensor]
        return [values[output] for output in network.outputs]

    return forward


def _function(operation: Operation, parameter: Callable[[Array], torch.Tensor]) -> _Function:
    match operation:
        case layers.Conv(weight, bias, window, depthwise):
            return partial(
                functional.conv2d,
                weight=parameter(weight),
                bias=parameter(bias),
                stride=window.stride,
                padding=window.padding,
                groups=len(weight) if depthwise else 1,
            )
        case layers.Dense(weight, bias):
            return partial(functional.linear, weight=parameter(weight), bias=parameter(bias))
        case layers.ScaleShift(scale, shift):
            scales, shifts = parameter(scale[:, None, None]), parameter(shift[:, None, None])
            return lambda x: torch.addcmul(shifts, x, scales)
        case layers.MaxPool(window):
            return lambda x: functional.max_pool2d(x, window.size, window.stride, window.padding)
        case layers.GlobalAveragePool():
            return lambda x: functional.adaptive_avg_pool2d(x, 1).flatten(1)
        case layers.Add():
            return lambda x, y: x + y
        case layers.ConcatChannels():
            return lambda *parts: torch.cat(parts, dim=1)
        case layers.SliceChannels(start, stop):
            return lambda x: x[:, start:stop]
        case layers.UpsampleNearest(factor):
            return partial(functional.interpolate, scale_factor=factor, mode="nearest")
