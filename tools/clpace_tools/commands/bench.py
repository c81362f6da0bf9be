"""`clpace bench`."""

from typing import Annotated

import typer

from clpace_tools.bench import Result, time_workloads
from clpace_tools.flags import JsonFlag, ModelFlags, ModelsArgument, Options
from clpace_tools.output import duration, print_facts, print_json, print_table
from clpace_tools.peers.registry import PEERS
from clpace_tools.summary import summarize
from clpace_tools.workload import load_workload

_AGAINST_HELP = f"Peers to time too, separated by commas: all, or any of {', '.join(PEERS)}."


def bench(
    models: ModelsArgument,
    model_flags: ModelFlags,
    options: Options,
    runs: Annotated[int, typer.Option(min=1, help="Timed runs of each engine.")] = 100,
    against: Annotated[list[str] | None, typer.Option(help=_AGAINST_HELP)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time models from host array in to host array out, alone or against other engines."""
    names = [name.strip() for text in against or [] for name in text.split(",")]
    workloads = [load_workload(model, model_flags) for model in models]
    results = []
    for result in time_workloads(workloads, options, names, runs):
        results.append(result)
        if not as_json:
            _print(result)
    if as_json:
        print_json("bench", results=[result.describe() for result in results])
    for result in results:
        result.ours.agreement.require(result.workload.model.name)


def _print(result: Result) -> None:
    print_facts(
        {
            "Model": result.workload.title(),
            **summarize(result.partitions),
            "Latency": result.ours.timing,
            "Check": result.ours.agreement,
            "Speed": result.gain,
        }
    )
    if result.peers:
        rows = [
            (
                entry.name,
                duration(entry.timing.median_us),
                entry.timing.spread(),
                f"{result.speedup(entry):.2f}x",
                f"{entry.agreement.error:.0e}{'' if entry.agreement.holds else ' DIFFERS'}",
                entry.device,
            )
            for entry in [result.ours, *result.peers]
        ]
        numeric = ["Median", "Middle 80%", "Relative", "Error"]
        print_table(["Engine", *numeric, "Device"], rows, numeric=numeric)
    if result.failures:
        print_table(["Not timed", "Reason"], result.failures.items())
