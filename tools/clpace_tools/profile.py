"""Profiles a model: measures it, notes the conditions, and interprets the result."""

import time
from pathlib import Path

from clpace import _core
from clpace_tools import timing
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.moved import former_command
from clpace_tools.profiling import conditions, findings
from clpace_tools.profiling.calibration import calibration_for
from clpace_tools.profiling.identity import describe_setup
from clpace_tools.profiling.measure import measure
from clpace_tools.profiling.record import Run
from clpace_tools.tuning.probe import probe
from clpace_tools.workload import Workload


def profile_workload(
    workload: Workload,
    flags: ModelFlags,
    options: Options,
    seconds: float,
    quick: bool,
    sysfs: Path,
) -> Run:
    start = time.perf_counter()
    runner = workload.open(options)
    load_us = (time.perf_counter() - start) * 1e6

    device = _core.devices()[_core.select_device(options.given()).index]
    calibration = calibration_for(device)
    timing.warm_up(runner.infer, runner.is_settled)
    before, load = conditions.read_machine(sysfs), conditions.LoadMeter()
    measurement = measure(runner, seconds, calibration)
    other_load, after = load.cores(), conditions.read_machine(sysfs)
    reports = runner.reports()

    ceilings = None if quick else probe(device, reports)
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


__getattr__ = former_command(__name__)
