"""`clpace tune`."""

from typing import Annotated, Any

import typer

from clpace_tools.flags import JsonFlag, ModelFlags, ModelsArgument, Options
from clpace_tools.output import duration, print_facts, print_json, print_table
from clpace_tools.tune import Outcome, tune_workloads
from clpace_tools.tuning.probe import Ceilings
from clpace_tools.workload import load_workload


def tune(
    models: ModelsArgument,
    model_flags: ModelFlags,
    options: Options,
    budget: Annotated[float, typer.Option(min=1, help="Seconds to spend, roughly.")] = 90,
    as_json: JsonFlag = False,
) -> None:
    """Find the fastest kernels for the models on this device, and keep them for both runtimes."""
    workloads = [load_workload(model, model_flags) for model in models]
    tuning = tune_workloads(workloads, options, budget)
    summary, ceilings = vars(tuning.summary), tuning.ceilings
    if as_json:
        results = [_describe(outcome, ceilings) for outcome in tuning.outcomes]
        print_json("tune", **summary, ceilings=ceilings and vars(ceilings), results=results)
    else:
        _print(summary, ceilings, tuning.outcomes)


def _describe(outcome: Outcome, ceilings: Ceilings | None) -> dict[str, object]:
    return {
        **outcome.workload.describe(),
        "before": vars(outcome.before),
        "after": vars(outcome.after),
        "floor_us": outcome.floor_us(ceilings),
        "outputs_agree": outcome.correct,
        "kept": outcome.improved,
    }


def _print(summary: dict[str, Any], ceilings: Ceilings | None, outcomes: list[Outcome]) -> None:
    print_facts(
        {
            "Device": summary["device"],
            "Ceilings": ceilings or "not measured",
            "Search": "{choices_measured} kernels timed for {layers} layers; "
            "{choices_rejected} failed or gave a wrong result".format_map(summary),
            "Kept": "{layers_kept} layers, in {file}".format_map(summary),
        }
    )
    rows = [
        (
            outcome.workload.model.name,
            duration(outcome.before.median_us),
            duration(outcome.after.median_us),
            duration(floor) if (floor := outcome.floor_us(ceilings)) else "",
            "kept" if outcome.improved else "slower" if outcome.correct else "outputs differ",
        )
        for outcome in outcomes
    ]
    numeric = ["Before", "After", "Floor"]
    print_table(["Model", *numeric, "Result"], rows, numeric=numeric)
