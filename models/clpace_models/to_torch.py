"""Emits a network as a PyTorch module, so that PyTorch can be timed on the same weights.

Layers get PyTorch's fastest stock forms: activations in place, one product for attention's three
projections, and `scaled_dot_product_attention`. `torch.compile` makes one graph of the module.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from clpace_models import layers
from clpace_models.layers import Activation, Array, Layer, Network

_Parameter = Callable[[Array], nn.Parameter]

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {
    "none": nn.Identity,
    "relu": partial(nn.ReLU, inplace=True),
    "relu6": partial(nn.ReLU6, inplace=True),
    "leaky_relu": partial(nn.LeakyReLU, layers.LEAKY_SLOPE, inplace=True),
    "sigmoid": nn.Sigmoid,
    "silu": partial(nn.SiLU, inplace=True),
    "gelu": nn.GELU,
}


def to_torch(
    network: Network, device: torch.device, dtype: torch.dtype, memory_format: torch.memory_format
) -> Callable[[torch.Tensor], list[torch.Tensor]]:
    """Returns the module, which takes the input as ONNX does and returns a list of outputs."""

    def parameter(values: Array) -> nn.Parameter:
        tensor = torch.tensor(values, device=device, dtype=dtype)
        if tensor.dim() == 4:
            tensor = tensor.to(memory_format=memory_format)
        return nn.Parameter(tensor, requires_grad=False)

    module = _Network(network, parameter)
    module.eval()
    return module


class _Network(nn.Module):  # type: ignore[misc]
    """Knows each tensor by its place: the input first, and then each layer's output."""

    def __init__(self, network: Network, parameter: _Parameter) -> None:
        super().__init__()
        tensors = [network.input, *(layer.output for layer in network.layers)]
        places = {tensor: place for place, tensor in enumerate(tensors)}
        self.operations = nn.ModuleList(_module(layer, parameter) for layer in network.layers)
        self.activations = nn.ModuleList(_ACTIVATIONS[x.activation]() for x in network.layers)
        self.sources = [[places[tensor] for tensor in layer.inputs] for layer in network.layers]
        self.results = [places[tensor] for tensor in network.outputs]
        # Dropping dead tensors lets PyTorch reuse their memory, as it does in any module.
        last_readers = {place: step for step, read in enumerate(self.sources) for place in read}
        self.dying = [
            [place for place in read if last_readers[place] == step and place not in self.results]
            for step, read in enumerate(self.sources)
        ]

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        values = [x]
        for step in range(len(self.sources)):
            inputs = [values[place] for place in self.sources[step]]
            values.append(self.activations[step](self.operations[step](*inputs)))
            for place in self.dying[step]:
                values[place] = None
        return [values[place] for place in self.results]


class _Function(nn.Module):  # type: ignore[misc]
    """Calls a function with the layer's inputs, and then with its weight and bias if it has any."""

    def __init__(
        self,
        function: Callable[..., torch.Tensor],
        weight: nn.Parameter | None = None,
        bias: nn.Parameter | None = None,
    ) -> None:
        super().__init__()
        self.function = function
        self.weight = weight
        self.bias = bias

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        if self.weight is None:
            return self.function(*inputs)
        if self.bias is None:
            return self.function(*inputs, self.weight)
        return self.function(*inputs, self.weight, self.bias)


def _module(layer: Layer, parameter: _Parameter) -> nn.Module:
    batch = layer.output.shape[0]
    match layer.operation:
        case layers.Conv(weight, bias, window, depthwise):
            convolve = functional.conv2d if weight.ndim == 4 else functional.conv1d
            stride, padding, groups = window.stride, window.padding, len(weight) if depthwise else 1
            return _Function(
                lambda x, w, b: convolve(x, w, b, stride=stride, padding=padding, groups=groups),
                parameter(weight),
                parameter(bias),
            )
        case layers.Dense() as dense:
            return _Function(functional.linear, parameter(dense.weight), parameter(_bias(dense)))
        case layers.SelfAttention(query, key, value, heads):
            return _Function(
                lambda x, w, b: _attend(functional.linear(x, w, b), heads),
                parameter(np.concatenate([part.weight for part in (query, key, value)])),
                parameter(np.concatenate([_bias(part) for part in (query, key, value)])),
            )
        case layers.LayerNorm(scale, shift, epsilon):
            return _Function(
                lambda x, w, b: functional.layer_norm(x, w.shape, w, b, epsilon),
                parameter(scale),
                parameter(shift),
            )
        case layers.Embedding(table):
            return _Function(functional.embedding, parameter(table))
        case layers.AddPositions(table):
            # After a transpose the sum would keep its strides, and every norm would have to copy.
            return _Function(lambda x, w: (x + w).contiguous(), parameter(table))
        case layers.PrependToken(token):
            tokens = parameter(np.tile(token, (batch, 1, 1)))
            return _Function(lambda x, w: torch.cat([w, x], dim=1), tokens)
        case layers.FirstToken():
            return _Function(lambda x: x[:, 0])
        case layers.MoveChannels():
            order = layers.channel_move(layer.output)
            return _Function(lambda x: x.permute(order))
        case layers.Flatten():
            return _Function(lambda x: x.flatten(2))
        case layers.Scale(factors):
            return _Function(lambda x, w: x * w, parameter(factors[:, None, None]))
        case layers.ScaleShift(scale, shift):
            scales, shifts = parameter(scale[:, None, None]), parameter(shift[:, None, None])
            return _Function(lambda x, w, b: torch.addcmul(b, x, w), scales, shifts)
        case layers.MaxPool(window):
            return nn.MaxPool2d(window.size, window.stride, window.padding)
        case layers.GlobalAveragePool(keeps_rank):
            pool = nn.AdaptiveAvgPool2d(1)
            return pool if keeps_rank else nn.Sequential(pool, nn.Flatten())
        case layers.Add():
            return _Function(lambda x, y: x + y)
        case layers.Multiply():
            return _Function(lambda gate, x: x * gate)
        case layers.ConcatChannels():
            return _Function(lambda x, y: torch.cat([x, y], dim=1))
        case layers.SliceChannels(start, stop):
            return _Function(lambda x: x[:, start:stop])
        case layers.UpsampleNearest(factor):
            return nn.Upsample(scale_factor=factor, mode="nearest")


def _bias(dense: layers.Dense) -> Array:
    return np.zeros(len(dense.weight), np.float32) if dense.bias is None else dense.bias


def _attend(projected: torch.Tensor, heads: int) -> torch.Tensor:
    batch, tokens, _ = projected.shape
    query, key, value = projected.view(batch, tokens, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
    mixed = functional.scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).reshape(batch, tokens, -1)
