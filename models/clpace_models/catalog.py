"""The networks by name, and the files they become."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from clpace_models import networks, transformers
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import CheckpointWeights, SeededWeights, Weights

Format = Literal["tflite", "onnx"]

# The convolutional networks halve an image five times.
_SIZE_STEP = 32


def _images(batch: int, size: int) -> Tensor:
    if size < _SIZE_STEP or size % _SIZE_STEP:
        raise ValueError(f"the image size must be a positive multiple of {_SIZE_STEP}, not {size}")
    return Tensor("input", (batch, 3, size, size))


@dataclass(frozen=True)
class _Entry:
    define: Callable[[Builder, Tensor], list[Tensor]]
    size: int = 224
    checkpoint: str | None = None  # a repository on the Hugging Face hub
    input: Callable[[int, int], Tensor] = _images  # from the batch and the size


_ENTRIES = {
    "mobilenet_v1": _Entry(networks.mobilenet_v1),
    "mobilenet_v2": _Entry(networks.mobilenet_v2),
    "squeezenet": _Entry(networks.squeezenet),
    "resnet18": _Entry(networks.resnet18, checkpoint="timm/resnet18.a1_in1k"),
    "resnet50": _Entry(networks.resnet50, checkpoint="timm/resnet50.a1_in1k"),
    "resnet50_v2": _Entry(networks.resnet50_v2),
    "yolov4_tiny": _Entry(networks.yolov4_tiny, size=416),
    "efficientnet_b0": _Entry(networks.efficientnet_b0),
    "convnext_tiny": _Entry(networks.convnext_tiny),
    "vit_b16": _Entry(transformers.vit_b16),
    "minilm": _Entry(transformers.minilm, size=128, input=transformers.token_ids),
    "whisper_tiny_encoder": _Entry(
        transformers.whisper_tiny_encoder, size=3000, input=transformers.spectrogram
    ),
}

NAMES = tuple(_ENTRIES)
PRETRAINED_NAMES = tuple(name for name, entry in _ENTRIES.items() if entry.checkpoint)

# It has open sizes and a cache, and exists as ONNX only: see `build_decoder`.
DECODER = "distilgpt2"
_DECODER_CHECKPOINT = "distilbert/distilgpt2"


def build(
    name: str, *, batch: int = 1, size: int | None = None, seed: int = 0, pretrained: bool = False
) -> Network:
    """Returns the network `name` for `batch` inputs of `size` pixels square, tokens or frames.

    Raises ValueError for a wrong argument, and DownloadError if a download fails.
    """
    if name not in _ENTRIES:
        raise ValueError(f"no network is called {name}; choose from {', '.join(NAMES)}")
    entry = _ENTRIES[name]
    size = entry.size if size is None else size
    if batch < 1:
        raise ValueError(f"the batch must be at least 1, not {batch}")
    x = entry.input(batch, size)
    builder = Builder(_trained_weights(name) if pretrained else SeededWeights(seed))
    outputs = entry.define(builder, x)
    return Network(name, x, tuple(builder.layers), tuple(outputs))


def build_decoder(*, seed: int = 0, pretrained: bool = False) -> bytes:
    """Returns DistilGPT2 with a key-value cache, as ONNX. Raises DownloadError as `build` does."""
    from clpace_models import decoder

    if not pretrained:
        return decoder.decoder(decoder.Sizes(), decoder.seeded_parameters(seed))
    from clpace_models import hub

    checkpoint = hub.load_checkpoint(_DECODER_CHECKPOINT)
    return decoder.decoder(decoder.Sizes(), decoder.trained_parameters(checkpoint))


def _trained_weights(name: str) -> Weights:
    from clpace_models import hub

    checkpoint = _ENTRIES[name].checkpoint
    if checkpoint is None:
        raise ValueError(f"{name} has no pretrained weights; {' and '.join(PRETRAINED_NAMES)} do")
    return CheckpointWeights(hub.load_checkpoint(checkpoint))


def serialize(network: Network, file_format: Format) -> bytes:
    """Returns the content of a model file. Only the chosen format's packages need be installed."""
    if file_format == "tflite":
        from clpace_models.to_tflite import to_tflite

        return to_tflite(network)
    from clpace_models.to_onnx import to_onnx

    return to_onnx(network)
