"""GPT-2's decoder with a key-value cache, as ONNX with open sizes.

Its inputs and outputs have the names that Hugging Face's exporter gives them, and its attention is
written out in plain operators.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from clpace_models.layers import Array

_OPSET = 17
_IR_VERSION = 8

# Gives the parameter of this name and shape.
Parameters = Callable[[str, tuple[int, ...]], Array]
Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Sizes:
    """DistilGPT2's, unless told otherwise."""

    layers: int = 6
    heads: int = 12
    width: int = 768
    vocabulary: int = 50257
    positions: int = 1024

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def cached(self) -> list[str]:
        """What follows `past_key_values.` in an input's name, and `present.` in an output's."""
        return [f"{layer}.{kind}" for layer in range(self.layers) for kind in ("key", "value")]


def seeded_parameters(seed: int = 0) -> Parameters:
    random = np.random.default_rng(seed)

    def draw(name: str, shape: tuple[int, ...]) -> Array:
        is_matrix = len(shape) == 2
        deviation = 0.02 if not is_matrix else 1 / math.sqrt(shape[0]) if ".c_" in name else 0.1
        # With the words as strong as their places, a token would only ever predict itself.
        deviation *= 10 if name == "wpe.weight" else 1
        mean = 1 if "ln_" in name and name.endswith("weight") else 0
        return mean + random.standard_normal(shape, np.float32) * np.float32(deviation)

    return draw


def trained_parameters(checkpoint: Mapping[str, Array]) -> Parameters:
    def find(name: str, shape: tuple[int, ...]) -> Array:
        values = checkpoint[f"transformer.{name}"]
        if values.shape != shape:
            raise ValueError(f"the checkpoint's {name} has shape {values.shape}, not {shape}")
        return values

    return find


def decoder(sizes: Sizes, parameters: Parameters) -> bytes:
    """Returns a model from `feeds` to the logits, and then the cache for the next call."""
    net = _Net(sizes, parameters)
    for name, length in ("input_ids", "new"), ("attention_mask", "total"), ("position_ids", "new"):
        net.input(name, ["batch", length], onnx.TensorProto.INT64)
    for name in sizes.cached:
        net.input(f"past_key_values.{name}", ["batch", sizes.heads, "past", sizes.head_width])
    words = net.parameter("wte.weight", sizes.vocabulary, sizes.width)
    places = net.parameter("wpe.weight", sizes.positions, sizes.width)
    x = net("Add", net("Gather", words, "input_ids"), net("Gather", places, "position_ids"))
    mask = net.causal_mask("input_ids", "attention_mask")
    for layer in range(sizes.layers):
        x = net.feed_forward(net.attention(x, layer, mask), layer)
    net("MatMul", net.norm(x, "ln_f"), net("Transpose", words), name="logits")
    cache = ["batch", sizes.heads, "total", sizes.head_width]
    outputs = {"logits": ["batch", "new", sizes.vocabulary]}
    return net.serialize(outputs | {f"present.{name}": cache for name in sizes.cached})


def attention_block(sizes: Sizes, parameters: Parameters) -> bytes:
    """Returns one pre-norm attention block with its residual, on `x` of [1, length, width]."""
    net = _Net(sizes, parameters)
    net.input("x", [1, "length", sizes.width])
    return net.serialize({net.attention("x", 0): [1, "length", sizes.width]})


def feeds(
    sizes: Sizes, tokens: Sequence[int], cache: Sequence[Any] = (), past: int | None = None
) -> Feeds:
    """The decoder's inputs for further tokens of one text, given the last call's cache.

    `past` is the cache's length, for one that is not made of arrays.
    """
    empty = np.zeros((1, sizes.heads, 0, sizes.head_width), np.float32)
    cache = cache or [empty] * len(sizes.cached)
    past = cache[0].shape[2] if past is None else past
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": np.arange(past, past + len(tokens), dtype=np.int64)[None],
        **{f"past_key_values.{name}": it for name, it in zip(sizes.cached, cache, strict=True)},
    }


class _Net:
    def __init__(self, sizes: Sizes, parameters: Parameters) -> None:
        self._sizes = sizes
        self._parameters = parameters
        self._graph = helper.make_graph([], "decoder", [], [])

    def __call__(self, op: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """Adds a node. An operand is a tensor's name, a float, an integer or a list of those."""
        name = name or f"{op}{len(self._graph.node)}"
        inputs = [it if isinstance(it, str) else self._constant(it) for it in operands]
        self._graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def input(self, name: str, shape: Sequence[Any], kind: int = onnx.TensorProto.FLOAT) -> None:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))

    def parameter(self, name: str, *shape: int) -> str:
        self._graph.initializer.append(numpy_helper.from_array(self._parameters(name, shape), name))
        return name

    def serialize(self, outputs: Mapping[str, Sequence[Any]]) -> bytes:
        for name, shape in outputs.items():
            info = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            self._graph.output.append(info)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(
            self._graph, producer_name="clpace", ir_version=_IR_VERSION, opset_imports=opsets
        )
        content: bytes = model.SerializeToString()
        return content

    def causal_mask(self, tokens: str, visible: str) -> str:
        """What is added to the scores: [batch, 1, new, total]."""
        new, total = (self("Gather", self("Shape", it), 1) for it in (tokens, visible))
        queries = self("Unsqueeze", self("Range", self("Sub", total, new), total, 1), [1])
        is_earlier = self("LessOrEqual", self("Range", 0, total, 1), queries)
        is_visible = self("Cast", self("Unsqueeze", visible, [1, 2]), to=onnx.TensorProto.BOOL)
        lowest = float(np.finfo(np.float32).min)
        return self("Where", self("And", is_earlier, is_visible), 0.0, lowest)

    def norm(self, x: str, name: str) -> str:
        scale, shift = (
            self.parameter(f"{name}.{it}", self._sizes.width) for it in ("weight", "bias")
        )
        return self("LayerNormalization", x, scale, shift, epsilon=1e-5)

    def attention(self, x: str, layer: int, mask: str | None = None) -> str:
        """With a mask, it also reads and extends the layer's cache."""
        width, heads = self._sizes.width, self._sizes.heads
        normed = self.norm(x, f"h.{layer}.ln_1")
        merged = self._dense(normed, f"h.{layer}.attn.c_attn", width, 3 * width)

        def by_head(index: int, cached: str = "") -> str:
            part = self("Slice", merged, [index * width], [(index + 1) * width], [2])
            part = self("Reshape", part, [0, 0, heads, width // heads])
            part = self("Transpose", part, perm=[0, 2, 1, 3])
            if not (mask and cached):
                return part
            past = f"past_key_values.{layer}.{cached}"
            return self("Concat", past, part, axis=2, name=f"present.{layer}.{cached}")

        queries, keys, values = by_head(0), by_head(1, "key"), by_head(2, "value")
        scores = self("MatMul", queries, self("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = self("Div", scores, math.sqrt(width // heads))
        weights = self("Softmax", self("Add", scores, mask) if mask else scores)
        mixed = self("Transpose", self("MatMul", weights, values), perm=[0, 2, 1, 3])
        mixed = self("Reshape", mixed, [0, 0, width])
        return self("Add", x, self._dense(mixed, f"h.{layer}.attn.c_proj", width, width))

    def feed_forward(self, x: str, layer: int) -> str:
        width = self._sizes.width
        y = self._dense(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc", width, 4 * width)
        inner = self("Add", y, self("Mul", self("Pow", y, 3.0), 0.044715))
        gate = self("Add", self("Tanh", self("Mul", inner, math.sqrt(2 / math.pi))), 1.0)
        y = self("Mul", self("Mul", y, 0.5), gate)
        return self("Add", x, self._dense(y, f"h.{layer}.mlp.c_proj", 4 * width, width))

    def _dense(self, x: str, name: str, depth: int, columns: int) -> str:
        product = self("MatMul", x, self.parameter(f"{name}.weight", depth, columns))
        return self("Add", product, self.parameter(f"{name}.bias", columns))

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._graph.initializer)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else np.int64)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
