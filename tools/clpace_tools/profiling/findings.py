"""What a measurement means, in plain words."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import numpy as np

from clpace_tools import timing
from clpace_tools.errors import CommandError
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.model import find_model
from clpace_tools.output import duration
from clpace_tools.profiling.record import LAUNCH_PHASES, Finding, Kernel, Measurement
from clpace_tools.runner import ClpaceRunner, Infer, open_on_cpu, require_partition
from clpace_tools.tuning.probe import Ceilings
from clpace_tools.workload import Workload

_BATCH = 8
_TRIAL_SECONDS = 1.0
_NOTABLE_SHARE = 0.1
_HOST_BOUND_SHARE = 0.8
_DISPROPORTION = 1.5
_MOST_OF_A_KIND = 3


def interpret(
    measurement: Measurement, runner: ClpaceRunner, ceilings: Ceilings | None
) -> list[Finding]:
    return [
        _bottleneck(measurement),
        *_host_bound(measurement),
        *_fallbacks(measurement, runner),
        *_disproportions(measurement, ceilings),
        *_tuning(measurement),
    ]


def try_alternatives(
    workload: Workload, flags: ModelFlags, options: Options, runner: ClpaceRunner, latency: float
) -> list[Finding]:
    """Times the CPU runtime and a larger batch, each in turns with the run as it is."""
    on_cpu = open_on_cpu(workload.model).bind(workload.inputs)
    ours, cpu = _race(runner.infer, on_cpu, latency)
    if cpu.p90_us < ours.p10_us:
        verdict = f"The CPU runtime is {ours.median_us / cpu.median_us:.1f} times as fast here"
    elif ours.p90_us < cpu.p10_us:
        verdict = f"clpace is {cpu.median_us / ours.median_us:.1f} times as fast as the CPU runtime"
    else:
        verdict = "The timings of the CPU runtime and of clpace overlap"
    times = f"{duration(cpu.median_us)} on the CPU, {duration(ours.median_us)} with clpace"
    batching = _batching(workload, flags, options, runner, latency)
    return [Finding("cpu", f"{verdict}: {times}."), Finding("batch", batching)]


def _batching(
    workload: Workload, flags: ModelFlags, options: Options, runner: ClpaceRunner, latency: float
) -> str:
    model = workload.model
    if not all(array.ndim for array in workload.inputs):
        return "A larger batch was not tried: an input has no batch dimension."
    inputs = [np.concatenate([array] * _BATCH) for array in workload.inputs]
    batch = len(inputs[0]) if inputs else _BATCH
    try:
        if model.network is not None:
            model = find_model(model.name, dataclasses.replace(flags, batch=batch))
        batched = ClpaceRunner(model, inputs, dataclasses.replace(options, log_level="error"))
        require_partition(model, batched)
    except CommandError:
        return f"Batch {batch} could not be tried: the model does not run with that input."
    outputs = zip(batched.first_outputs, runner.first_outputs, strict=True)
    if any(large.size != _BATCH * small.size for large, small in outputs):
        return f"Batch {batch} could not be tried: the model's outputs do not grow with its batch."
    timing.warm_up(batched.infer, batched.is_settled)
    single, many = _race(runner.infer, batched.infer, _BATCH * latency)
    gain = _BATCH * single.median_us / many.median_us
    verdict = f"would give {gain:.1f} times the throughput" if gain > 1.1 else "would gain nothing"
    return (
        f"Batch {batch} {verdict}: it takes {duration(many.median_us)}, against {_BATCH} runs of "
        f"{duration(single.median_us)}."
    )


def _race(first: Infer, second: Infer, expected_us: float) -> list[timing.Timing]:
    runs = int(np.clip(_TRIAL_SECONDS * 1e6 / 2 / expected_us, 6, 60))
    samplers = {infer: partial(timing.sample, infer) for infer in (first, second)}
    return [
        timing.Timing.of(each) for each in timing.interleave(samplers, runs, runs // 3).values()
    ]


def _bottleneck(measurement: Measurement) -> Finding:
    phases = measurement.phases()
    launching = (
        f"launching: {len(measurement.kernels)} launches cost the host "
        f"{np.median(measurement.launch_us):.1f} µs each, and the device waits between kernels"
    )
    groups = {
        "the kernels": phases["kernels"],
        launching: sum(phases[phase] for phase in LAUNCH_PHASES),
        "transfers to and from the device": phases["upload"] + phases["download"],
        "the nodes left to the CPU": phases["cpu_fallback"],
        "the runtime's own calls and copies": phases["runtime"],
    }
    largest = max(groups, key=groups.__getitem__)
    share = groups[largest] / sum(phases.values())
    return Finding("bottleneck", f"The largest part, {share:.0%}, goes to {largest}.")


def _host_bound(measurement: Measurement) -> Iterator[Finding]:
    """The phases give a moment to a kernel if one runs, which hides a host that barely keeps up."""
    phases = measurement.phases()
    launching = len(measurement.kernels) * float(np.median(measurement.launch_us))
    if launching > _HOST_BOUND_SHARE * sum(phases[phase] for phase in ("kernels", *LAUNCH_PHASES)):
        text = f"The host spends {duration(launching)} on launches, most of the time that kernels"
        yield Finding("host", f"{text} run or wait. Faster kernels would gain little; fewer would.")


def _fallbacks(measurement: Measurement, runner: ClpaceRunner) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[str]] = {}
    for node in runner.nodes_left():
        groups.setdefault((node["op"], node["reason"]), []).append(node["name"])
    if not groups:
        return
    causes = [
        f"{op} {names[0]}{f' and {len(names) - 1} more' if len(names) > 1 else ''} ({reason})"
        for (op, reason), names in groups.items()
    ]
    listed = "; ".join(causes[:_MOST_OF_A_KIND]) + "; ..." * (len(causes) > _MOST_OF_A_KIND)
    phases = measurement.phases()
    cost = f"The CPU's part takes {duration(phases['cpu_fallback'])}"
    if (parts := len(runner.reports())) > 1:
        transfers = duration(phases["upload"] + phases["download"])
        text = f"The graph is split into {parts} partitions by {listed}."
        yield Finding("split", f"{text} {cost}, and the transfers {transfers}.")
    else:
        yield Finding("fallback", f"Left to the CPU: {listed}. {cost}.")


def _disproportions(measurement: Measurement, ceilings: Ceilings | None) -> Iterator[Finding]:
    def work(kernel: Kernel) -> float:
        return ceilings.floor_us(kernel.operations, kernel.bytes) if ceilings else kernel.operations

    all_time = measurement.kernel_total()
    all_work = sum(map(work, measurement.kernels))
    if not all_time or not all_work:
        return
    by_operator: dict[str, list[Kernel]] = {}
    for kernel in measurement.kernels:
        by_operator.setdefault(kernel.operator, []).append(kernel)

    def out_of_proportion(kernels: list[Kernel]) -> str | None:
        time_share = sum(kernel.us for kernel in kernels) / all_time
        work_share = sum(map(work, kernels)) / all_work
        if time_share < max(_NOTABLE_SHARE, _DISPROPORTION * work_share):
            return None
        measure = "the work, by the roofline" if ceilings else "the operations"
        return f"takes {time_share:.0%} of the kernels' time for {work_share:.0%} of {measure}"

    for operator, kernels in by_operator.items():
        worst = max(kernels, key=lambda kernel: kernel.us / all_time - work(kernel) / all_work)
        if text := out_of_proportion(kernels):
            yield Finding("operator", f"{operator} {text}; {worst.label} stands out most.")
        elif text := out_of_proportion([worst]):
            yield Finding("operator", f"{worst.label} ({operator}) {text}.")


def _tuning(measurement: Measurement) -> Iterator[Finding]:
    untuned = [kernel for kernel in measurement.kernels if not kernel.tuned]
    share = sum(kernel.us for kernel in untuned) / (measurement.kernel_total() or 1)
    if share > _NOTABLE_SHARE:
        text = f"{share:.0%} of the kernels' time is in kernels that `clpace tune` has not tuned."
        yield Finding("untuned", text)
