"""Flags that several commands share."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from clpace_models import catalog

MODEL_HELP = f"A .tflite, .onnx or .ort file, or a built-in network: {', '.join(catalog.NAMES)}."

ModelsArgument = Annotated[list[str], typer.Argument(help=MODEL_HELP, show_default=False)]
ModelArgument = Annotated[str, typer.Argument(help=MODEL_HELP, show_default=False)]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _clpace_option(description: str) -> Any:
    return typer.Option(help=description, rich_help_panel="Delegate and provider")


def _model_option(description: str, *names: str) -> Any:
    return typer.Option(*names, help=description, rich_help_panel="Model")


def _positive(tolerance: float | None) -> float | None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise typer.BadParameter(f"{tolerance} is not a positive number.")
    return tolerance


ToleranceFlag = Annotated[
    float | None,
    typer.Option(
        help="The relative error allowed against the CPU runtime, such as 1e-3.",
        callback=_positive,
        rich_help_panel="Model",
    ),
]

DeviceFlag = Annotated[str | None, _clpace_option("An index, or part of a name.")]
CacheDirFlag = Annotated[str | None, _clpace_option("For compiled programs and tuning.")]


@dataclass(frozen=True)
class Options:
    """The options of the delegate and the provider, which check the values and own the defaults."""

    device: DeviceFlag = None
    precision: Annotated[str | None, _clpace_option("fp32, fp16 or fp16-fast.")] = None
    flush: Annotated[
        str | None, _clpace_option("adaptive, period, never, doubling, or a number of kernels.")
    ] = None
    cache_dir: CacheDirFlag = None
    max_delegated_partitions: Annotated[int | None, _clpace_option("The most to take.")] = None
    log_level: Annotated[str | None, _clpace_option("error, warning, info or debug.")] = None
    storage: Annotated[str | None, _clpace_option("Of activations: auto, buffer or image.")] = None

    def given(self) -> dict[str, str]:
        return {key: str(value) for key, value in vars(self).items() if value is not None}

    @property
    def is_half(self) -> bool:
        return self.precision in ("fp16", "fp16-fast")

    @property
    def sums_in_half(self) -> bool:
        return self.precision == "fp16-fast"


@dataclass(frozen=True)
class ModelFlags:
    """How a model argument becomes a model, its inputs, and the check of its outputs."""

    format: Annotated[
        catalog.Format | None, _model_option("Of a built-in network; tflite unless given.")
    ] = None
    pretrained: Annotated[
        bool, _model_option("Download a built-in ResNet's trained weights.", "--pretrained")
    ] = False
    batch: Annotated[int | None, _model_option("The first dimension of every input.")] = None
    shape: Annotated[
        list[str] | None, _model_option("An input's shape, as 1x3x320x320 or NAME=1x3x320x320.")
    ] = None
    input: Annotated[
        list[Path] | None,
        _model_option("An .npz file, or a .npy file per input, in order; seeded noise if none."),
    ] = None
    dim: Annotated[
        list[str] | None, _model_option("The size of a named dimension of an ONNX file: NAME=SIZE.")
    ] = None
    tolerance: ToleranceFlag = None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Presents each dataclass parameter of `command` to Typer as one flag per field."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flattened(**flags: Any) -> None:
        values = {
            name: group(*(flags.pop(field.name) for field in dataclasses.fields(group)))
            for name, group in groups.items()
        }
        command(**values, **flags)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    flattened.__signature__ = signature  # type: ignore[attr-defined]
    flattened.__annotations__ = {p.name: p.annotation for p in parameters}
    return flattened
