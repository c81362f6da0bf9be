"""`clpace explain`."""

import dataclasses
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clpace_tools.errors import BadInput
from clpace_tools.explaining.dataset import read_dataset
from clpace_tools.flags import MODEL_HELP, JsonFlag, ModelFlags, Options
from clpace_tools.output import print_facts, print_json, print_list, print_table
from clpace_tools.profiling.record import label_of
from clpace_tools.profiling.views import brief
from clpace_tools.runner import ClpaceRunner, require_partition
from clpace_tools.tuning.store import TuningStore
from clpace_tools.workload import load_workload

if TYPE_CHECKING:
    from clpace_tools.explaining.reasons import Explanation
    from clpace_tools.explaining.validation import Validation

_LAYERS_PRINTED = 8
_REASONS_PRINTED = 3


def explain(
    model_flags: ModelFlags,
    options: Options,
    model: Annotated[str | None, typer.Argument(help=MODEL_HELP, show_default=False)] = None,
    measurements: Annotated[
        Path | None, typer.Option(help="A *.measurements.json file, in place of this device's.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn from the tuner's measurements which kernel variant wins a layer, and why."""
    # scikit-learn takes long to import, and the other commands do without it.
    from clpace_tools.explaining.reasons import explain_layer
    from clpace_tools.explaining.time_model import TimeModel
    from clpace_tools.explaining.validation import FOLDS, contested, validate
    from clpace_tools.explaining.variant_rule import VariantRule

    workload_nodes = None if model is None else _nodes_by_signature(model, model_flags, options)
    advice = f"run `clpace tune {model or 'MODEL'}` first, with the same options"
    path = measurements or TuningStore(options.given()).measurements_path
    if measurements is None and not path.exists():
        raise BadInput(f"there are no measurements in {path}; {advice}")
    dataset = read_dataset(path)
    nodes = workload_nodes or {layer.signature: [] for layer in dataset.layers}
    subjects = [layer for layer in dataset.layers if layer.signature in nodes]
    if not subjects:
        raise BadInput(f"{path} has no layer of {model or 'any model'}; {advice}")
    if (shapes := len({layer.shape for layer in dataset.layers})) < FOLDS:
        raise BadInput(
            f"{path} has {shapes} layer shapes, and {FOLDS} are needed; tune more models"
        )

    validation = validate(dataset)
    examples = contested(dataset.layers)
    rules = VariantRule(examples).rules() if examples else []
    time_model = TimeModel(dataset.layers, dataset.compute_units)
    layers = [explain_layer(time_model, layer, nodes[layer.signature]) for layer in subjects]
    layers.sort(key=lambda layer: -layer.us)
    if as_json:
        print_json(
            "explain",
            device=dataset.device,
            held_out=dataclasses.asdict(validation),
            rules=rules,
            layers=[dataclasses.asdict(layer) for layer in layers],
        )
        return
    print_facts(
        {
            "Device": dataset.device,
            "Data": f"{validation.kernels:,} kernels for {validation.layers} layers, in {path}",
            "Split": f"{FOLDS} folds over {validation.shapes} layer shapes, each held out once",
        }
    )
    _print_validation(validation)
    print_list("Which variant wins, where it can run", rules)
    _print_layers(layers)


def _nodes_by_signature(model: str, flags: ModelFlags, options: Options) -> dict[str, list[str]]:
    workload = load_workload(model, flags)
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    require_partition(workload.model, runner)
    nodes: dict[str, list[str]] = {}
    for report in runner.reports():
        for kernel in report["kernels"]:
            nodes.setdefault(kernel["signature"], []).extend(kernel["nodes"])
    return nodes


def _print_validation(validation: "Validation") -> None:
    errors = [(name, f"{error:.1%}") for name, error in validation.time_error.items()]
    print_table(["Time, by", "Mean error"], errors, "On held-out shapes", ["Mean error"])
    picks = [
        (name, f"{close:.0%}", f"{validation.exact_picks[name]:.0%}")
        for name, close in validation.close_picks.items()
    ]
    if picks:
        title = f"On the {validation.contested_layers} of those layers with a choice of variants"
        numeric = ["Within 5%", "Fastest"]
        print_table(["Variant, by", *numeric], picks, title, numeric)


def _print_layers(layers: Sequence["Explanation"]) -> None:
    def listed(costs: dict[str, float]) -> str:
        largest = islice(costs.items(), _REASONS_PRINTED)
        return ", ".join(f"{name} {us:,.1f}" for name, us in largest) or "nothing the model knows"

    for layer in layers[:_LAYERS_PRINTED]:
        lines = [
            f"{brief(layer.choice)} takes {layer.us:,.1f} µs ({layer.predicted_us:,.1f} "
            f"predicted): {listed(layer.reasons_us)}",
            f"{brief(layer.rival)} takes {layer.rival_us:,.1f} µs, and pays more for: "
            f"{listed(layer.rival_pays_us)}",
        ]
        name = f"{label_of(layer.nodes)}: " if layer.nodes else ""
        print_list(name + layer.signature, lines if layer.rival != layer.choice else lines[:1])
