"""Fits models to the tuner's measurements, and explains each layer with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clpace_tools.errors import BadInput
from clpace_tools.explaining.dataset import read_dataset
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.moved import former_command
from clpace_tools.runner import Report
from clpace_tools.tuning.store import TuningStore
from clpace_tools.workload import load_workload

if TYPE_CHECKING:
    from clpace_tools.explaining.reasons import Explanation
    from clpace_tools.explaining.validation import Validation


@dataclass(frozen=True)
class Study:
    path: Path  # of the measurements
    device: str
    held_out: "Validation"
    rules: list[str]
    layers: list["Explanation"]  # the slowest first


def study(
    model: str | None, model_flags: ModelFlags, options: Options, measurements: Path | None
) -> Study:
    """Explains the layers of a model or, without one, all that were measured."""
    # scikit-learn takes long to import, and the other commands do without it.
    from clpace_tools.explaining.reasons import explain_layer
    from clpace_tools.explaining.time_model import TimeModel
    from clpace_tools.explaining.validation import FOLDS, contested, validate
    from clpace_tools.explaining.variant_rule import VariantRule

    kernels = [] if model is None else _kernels(model, model_flags, options)
    advice = f"run `clpace tune {model or 'MODEL'}` first, with the same options"
    path = measurements or TuningStore(options.given()).measurements_path
    if measurements is None and not path.exists():
        raise BadInput(f"there are no measurements in {path}; {advice}")
    dataset = read_dataset(path)
    nodes: dict[str, list[str]] = {}
    for kernel in kernels:
        nodes.setdefault(kernel["signature"], []).extend(kernel["nodes"])
    subjects = [layer for layer in dataset.layers if model is None or layer.signature in nodes]
    if not subjects:
        advice += " and a --budget that is enough to time its layers"
        raise BadInput(f"{path} has no layer of {model or 'any model'}; {advice}")
    if (shapes := len({layer.shape for layer in dataset.layers})) < FOLDS:
        raise BadInput(
            f"{path} has {shapes} layer shapes, and {FOLDS} are needed; tune more models"
        )

    validation = validate(dataset)
    examples = contested(dataset.layers)
    rules = VariantRule(examples).rules() if examples else []
    time_model = TimeModel(dataset.layers, dataset.compute_units)
    in_use = {} if measurements else _choices_in_use(kernels, options)
    layers = [
        explain_layer(time_model, it, nodes.get(it.signature, []), in_use.get(it.signature))
        for it in subjects
    ]
    layers.sort(key=lambda layer: -layer.us)
    return Study(path, dataset.device, validation, rules, layers)


def _kernels(model: str, flags: ModelFlags, options: Options) -> list[Report]:
    runner = load_workload(model, flags).open(options)
    return [kernel for report in runner.reports() for kernel in report["kernels"]]


def _choices_in_use(kernels: list[Report], options: Options) -> dict[str, str]:
    """By signature: those of the model's kernels or, without a model, of the tuning file."""
    if kernels:
        return {kernel["signature"]: kernel["variant"] for kernel in kernels}
    return {key: entry["choice"] for key, entry in TuningStore(options.given()).entries().items()}


__getattr__ = former_command(__name__)
