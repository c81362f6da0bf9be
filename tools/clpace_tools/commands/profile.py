"""`clpace profile`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.documents import require_writable, write_text
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.profile import profile_workload
from clpace_tools.profiling.perfetto import trace_events
from clpace_tools.profiling.views import print_run
from clpace_tools.workload import load_workload


def profile(
    model: ModelArgument,
    model_flags: ModelFlags,
    options: Options,
    output: Annotated[Path | None, typer.Option(help="Save the run, for `compare`.")] = None,
    trace: Annotated[Path | None, typer.Option(help="Save a trace for Perfetto.")] = None,
    html: Annotated[Path | None, typer.Option(help="Save a self-contained page.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure, roughly.")] = 3,
    quick: Annotated[
        bool, typer.Option("--quick", help="Skip the roofline, the CPU runtime and batch 8.")
    ] = False,
    sysfs: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="Where clocks are read from.")
    ] = Path("/sys"),
    as_json: JsonFlag = False,
) -> None:
    """Say where a model's time goes: phases, kernels, and what would help."""
    require_writable([output, trace, html])
    workload = load_workload(model, model_flags)
    run = profile_workload(workload, model_flags, options, seconds, quick, sysfs)
    document = json.dumps(run.to_document(), indent=2, allow_nan=False)
    if as_json:
        print(document)
    else:
        print_run(run)
    if output:
        write_text(output, document + "\n")
    if trace:
        write_text(trace, json.dumps(trace_events(run)))
    if html:
        from clpace_tools.profiling.page import render_page

        write_text(html, render_page(run))
