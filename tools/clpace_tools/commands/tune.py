"""`clpace tune`."""

from typing import Annotated, Any

import typer

from clpace_tools.flags import JsonFlag, ModelFlags, ModelsArgument, Options
from clpace_tools.output import duration, print_facts, print_json, print_table, remarks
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
    if summary["layers_not_reached"] and not summary["interrupted"]:
        remarks.print(
            "clpace: the budget ran out before {layers_not_reached} of {layers} layers were timed. "
            "Give a larger --budget: the search resumes".format_map(summary)
        )


def _describe(outcome: Outcome, ceilings: Ceilings | None) -> dict[str, object]:
    return {
        **outcome.workload.describe(),
        "before": vars(outcome.before),
        "after": vars(outcome.after),
        "floor_us": outcome.floor_us(ceilings),
        "outputs_agree": outcome.correct,
        "kept": outcome.improved and outcome.verdict != "not tuned",
        "verdict": outcome.verdict,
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
            outcome.verdict,
        )
        for outcome in outcomes
    ]
    numeric = ["Before", "After", "Floor"]
    print_table(["Model", *numeric, "Result"], rows, numeric=numeric)
