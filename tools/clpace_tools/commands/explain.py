"""`clpace explain`."""

import dataclasses
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clpace_tools.explain import study
from clpace_tools.flags import MODEL_HELP, JsonFlag, ModelFlags, Options
from clpace_tools.output import print_facts, print_json, print_list, print_table
from clpace_tools.profiling.record import label_of
from clpace_tools.profiling.views import brief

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
    result = study(model, model_flags, options, measurements)
    validation = result.held_out
    if as_json:
        print_json(
            "explain",
            device=result.device,
            held_out=dataclasses.asdict(validation),
            rules=result.rules,
            layers=[dataclasses.asdict(layer) for layer in result.layers],
        )
        return
    from clpace_tools.explaining.validation import FOLDS

    amount = f"{validation.kernels:,} kernels for {validation.layers} layers"
    print_facts(
        {
            "Device": result.device,
            "Data": f"{amount}, in {result.path}",
            "Split": f"{FOLDS} folds over {validation.shapes} layer shapes, each held out once",
            "Noise": _noise(validation),
        }
    )
    _print_validation(validation)
    print_list("Which variant wins, where it can run", result.rules)
    _print_layers(result.layers)


def _noise(validation: "Validation") -> str:
    if validation.noise_floor is None:
        return "unknown, since the file has only one time for each kernel"
    repeats = f"{validation.repeats:,} repeated times"
    return f"a perfect model would be off by {validation.noise_floor:.1%}, by {repeats}"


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
    if tries := [(name, f"{count:.2f}") for name, count in validation.tries.items()]:
        title = "Until a kernel is within 5% of its layer's fastest"
        print_table(["Order, by", "Mean tries"], tries, title, ["Mean tries"])


def _print_layers(layers: Sequence["Explanation"]) -> None:
    def listed(costs: dict[str, float]) -> str:
        largest = islice(costs.items(), _REASONS_PRINTED)
        return ", ".join(f"{name} {us:,.1f}" for name, us in largest) or "nothing the model knows"

    for layer in layers[:_LAYERS_PRINTED]:
        lines = [
            f"{brief(layer.choice)} takes {layer.us:,.1f} µs ({layer.predicted_us:,.1f} "
            f"predicted): {listed(layer.reasons_us)}"
        ]
        rival = f"{brief(layer.rival)} takes {layer.rival_us:,.1f} µs"
        if layer.rival_us < layer.us:
            lines.append(f"{rival} alone, but `clpace tune` did not confirm the gain")
        elif layer.rival != layer.choice:
            lines.append(f"{rival}, and pays more for: {listed(layer.rival_pays_us)}")
        if layer.in_use not in (None, layer.choice):
            lines.append(f"{layer.in_use} is in use, and `clpace tune` has not timed it")
        name = f"{label_of(layer.nodes)}: " if layer.nodes else ""
        print_list(name + layer.signature, lines)
