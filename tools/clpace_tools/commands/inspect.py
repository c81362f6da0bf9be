"""`clpace inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.documents import require_writable, write_folder, write_text
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.inspecting.dot import to_dot
from clpace_tools.inspecting.partition import CompiledPartition, compiled_partitions
from clpace_tools.output import console, print_facts, print_json, print_table
from clpace_tools.profiling.record import label_of
from clpace_tools.summary import summarize
from clpace_tools.workload import load_workload


def inspect(
    model: ModelArgument,
    model_flags: ModelFlags,
    options: Options,
    source: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write each kernel as a .cl file here.")
    ] = None,
    dot: Annotated[Path | None, typer.Option(help="Draw the graph in a Graphviz file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what the compiler made of a model: the graph after its passes, and the launches."""
    if source:
        write_folder(source, {})  # first, since the drawing may go there too
    require_writable([dot])
    workload = load_workload(model, model_flags)
    runner = workload.open(options)
    reports, partitions = runner.partitions(), compiled_partitions(runner)
    if source:
        for partition in partitions:
            write_folder(source, partition.kernel_files())
    if dot:
        write_text(dot, to_dot(partitions))
    if as_json:
        print_json(
            "inspect",
            **workload.describe(),
            device=reports[0]["device"],
            precision=reports[0]["precision"],
            partitions=[partition.describe() for partition in partitions],
            nodes_left=runner.nodes_left(),
        )
    else:
        facts = {label: fact for label, fact in summarize(reports).items() if label != "Flush"}
        print_facts({"Model": workload.title(), **facts})
        for partition in partitions:
            _print(partition)


def _print(partition: CompiledPartition) -> None:
    console.print(f"Partition {partition.number}", style="bold")
    console.print(partition.program.text, soft_wrap=True)
    rows = [
        (index, launch.variant, launch.chosen_by, label_of(partition.nodes(launch.origins) or [""]))
        for index, launch in enumerate(partition.program.launches)
    ]
    print_table(["Launch", "Variant", "Chosen by", "The model's nodes"], rows, numeric=["Launch"])
