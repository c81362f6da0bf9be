"""The networks by name, and the files they become."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from clpace_models import networks
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import CheckpointWeights, SeededWeights, Weights

Format = Literal["tflite", "onnx"]


@dataclass(frozen=True)
class _Entry:
    define: Callable[[Builder, Tensor], list[Tensor]]
    size: int = 224
    checkpoint: str | None = None  # a repository on the Hugging Face hub


_ENTRIES = {
    "mobilenet_v1": _Entry(networks.mobilenet_v1),
    "mobilenet_v2": _Entry(networks.mobilenet_v2),
    "squeezenet": _Entry(networks.squeezenet),
    "resnet18": _Entry(networks.resnet18, checkpoint="timm/resnet18.a1_in1k"),
    "resnet50": _Entry(networks.resnet50, checkpoint="timm/resnet50.a1_in1k"),
    "resnet50_v2": _Entry(networks.resnet50_v2),
    "yolov4_tiny": _Entry(networks.yolov4_tiny, size=416),
}

NAMES = tuple(_ENTRIES)
PRETRAINED_NAMES = tuple(name for name, entry in _ENTRIES.items() if entry.checkpoint)

# It takes tokens and not images, and exists as ONNX only: see `build_decoder`.
DECODER = "distilgpt2"
_DECODER_CHECKPOINT = "distilbert/distilgpt2"

# Every network halves its input five times.
_SIZE_STEP = 32


def build(
    name: str, *, batch: int = 1, size: int | None = None, seed: int = 0, pretrained: bool = False
) -> Network:
    """Returns the network `name` for `batch` RGB images of `size` pixels square.

    Raises ValueError for a wrong argument, and DownloadError if a download fails.
    """
    if name not in _ENTRIES:
        raise ValueError(f"no network is called {name}; choose from {', '.join(NAMES)}")
    entry = _ENTRIES[name]
    size = entry.size if size is None else size
    if batch < 1:
        raise ValueError(f"the batch must be at least 1, not {batch}")
    if size < _SIZE_STEP or size % _SIZE_STEP:
        raise ValueError(f"the image size must be a positive multiple of {_SIZE_STEP}, not {size}")
    builder = Builder(_trained_weights(name) if pretrained else SeededWeights(seed))
    image = Tensor("input", (batch, 3, size, size))
    outputs = entry.define(builder, image)
    return Network(name, image, tuple(builder.layers), tuple(outputs))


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
