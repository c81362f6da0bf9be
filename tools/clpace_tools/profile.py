"""`clpace profile`."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from clpace.library import call
from clpace_tools import timing
from clpace_tools.documents import require_writable, write_text
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.profiling import conditions, findings
from clpace_tools.profiling.identity import describe_setup
from clpace_tools.profiling.measure import measure
from clpace_tools.profiling.perfetto import trace_events
from clpace_tools.profiling.record import Run
from clpace_tools.profiling.views import print_run
from clpace_tools.runner import ClpaceRunner, require_partition
from clpace_tools.tuning.probe import probe
from clpace_tools.workload import Workload, load_workload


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
    run = _profile(load_workload(model, model_flags), model_flags, options, seconds, quick, sysfs)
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


def _profile(
    workload: Workload,
    flags: ModelFlags,
    options: Options,
    seconds: float,
    quick: bool,
    sysfs: Path,
) -> Run:
    start = time.perf_counter()
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    load_us = (time.perf_counter() - start) * 1e6
    require_partition(workload.model, runner)

    timing.warm_up(runner.infer, runner.is_settled)
    before, load = conditions.read_machine(sysfs), conditions.LoadMeter()
    measurement = measure(runner, seconds)
    other_load, after = load.cores(), conditions.read_machine(sysfs)
    reports = runner.reports()

    ceilings = None if quick else probe(call("select_device", options=options.given()), reports)
    found = findings.interpret(measurement, runner, ceilings)
    if not quick:
        found += findings.try_alternatives(workload, flags, options, runner, measurement.latency)
    warnings = conditions.warnings_for(before, after, other_load)
    if not quick and ceilings is None:
        warnings.append("There is no roofline: pyopencl could not measure the device.")
    return Run(
        title=workload.title(),
        conditions=describe_setup(workload, options, reports),
        before=before,
        after=after,
        other_load=other_load,
        load_us=load_us,
        compile_us=sum(report["compile_us"] for report in reports),
        measurement=measurement,
        ceilings=ceilings,
        findings=found,
        warnings=warnings,
    )
