"""What a command's model argument stands for: a file, or a built-in network."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clpace_models import catalog
from clpace_models.catalog import Format
from clpace_models.layers import Network, Tensor
from clpace_models.weights import DownloadError
from clpace_tools.errors import BadInput
from clpace_tools.flags import ModelFlags

Array = NDArray[Any]


@dataclass(frozen=True)
class Model:
    name: str  # a file's path, or a built-in network's name
    format: Format
    network: Network | None = None  # only built-in networks have one
    content: bytes | None = dataclasses.field(default=None, repr=False)  # of an altered copy

    def source(self) -> str | bytes:
        """Returns what a runtime loads: a path, or a file's content."""
        return self.content or self._source

    @property
    def is_ort_format(self) -> bool:
        """ONNX Runtime's own format, which only it can read."""
        return self.format == "onnx" and Path(self.name).suffix.lower() == ".ort"

    @cached_property
    def _source(self) -> str | bytes:
        return self.name if self.network is None else catalog.serialize(self.network, self.format)

    def in_format(self, file_format: Format) -> "Model":
        if self.network is None and file_format != self.format:
            raise BadInput(f"{self.name} is not a .{file_format} file or a built-in network")
        return dataclasses.replace(self, format=file_format)


def find_model(argument: str, flags: ModelFlags) -> Model:
    if argument in catalog.NAMES:
        return Model(argument, flags.format or "tflite", _build(argument, flags))
    if flags.pretrained:
        raise BadInput(f"--pretrained applies to built-in networks, not to {argument}")
    model = Model(argument, _format_of(Path(argument)))
    return model.in_format(flags.format or model.format)


def relayout(
    arrays: Sequence[Array], source: Format, target: Format, tensors: Sequence[Tensor] = ()
) -> list[Array]:
    """Carries a built-in network's arrays between channels last (TFLite) and first (ONNX).

    Those that `tensors` says have their channels last in both stay as they are.
    """
    if source == target:
        return list(arrays)
    axes = (-1, 1) if target == "onnx" else (1, -1)
    return [
        array
        if tensor and tensor.channels_last
        else np.ascontiguousarray(np.moveaxis(array, *axes))
        for array, tensor in zip_longest(arrays, tensors)
    ]


def _build(name: str, flags: ModelFlags) -> Network:
    if flags.shape or flags.dim:
        flag = "--shape" if flags.shape else "--dim"
        raise BadInput(f"{flag} applies to files; the built-in {name} takes --batch")
    try:
        batch = 1 if flags.batch is None else flags.batch
        return catalog.build(name, batch=batch, pretrained=flags.pretrained)
    except (ValueError, DownloadError) as error:
        raise BadInput(str(error)) from error


def _format_of(path: Path) -> Format:
    try:
        with path.open("rb") as file:
            header = file.read(8)
    except FileNotFoundError as error:
        names = ", ".join(catalog.NAMES)
        raise BadInput(f"{path} is neither a file nor a built-in network ({names})") from error
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if header[4:] == b"TFL3":
        return "tflite"
    # ONNX files have no magic number, and ONNX Runtime knows its own format by the suffix.
    if path.suffix.lower() in (".onnx", ".ort"):
        return "onnx"
    raise BadInput(f"{path} is not a TensorFlow Lite or ONNX model")
