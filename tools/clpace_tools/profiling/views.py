"""A run for a reader: the rows that the terminal and the page share."""

from dataclasses import dataclass

from clpace_tools.output import duration, print_facts, print_list, print_table
from clpace_tools.profiling.record import PHASES, Kernel, Run
from clpace_tools.tuning.probe import Ceilings

_KERNELS_PRINTED = 10


@dataclass(frozen=True)
class KernelRow:
    index: int
    kernel: Kernel
    share: float
    roofline: str


def kernel_rows(run: Run) -> list[KernelRow]:
    """The slowest first."""
    total = run.measurement.kernel_total() or 1
    rows = [
        KernelRow(index, kernel, kernel.us / total, _distance(kernel, run.ceilings))
        for index, kernel in enumerate(run.measurement.kernels)
    ]
    return sorted(rows, key=lambda row: -row.share)


def facts(run: Run) -> dict[str, object]:
    measurement = run.measurement
    spread = f"{duration(min(measurement.latency_us))} to {duration(max(measurement.latency_us))}"
    overhead = f"{measurement.overhead():+.0%} while kernels are timed"
    if measurement.kernel_clock == "host":
        overhead += "; the driver has no usable timestamps, so kernel times include a round trip"
    return {
        "Device": ", ".join(run.conditions[key] for key in ("device", "precision")),
        "Latency": f"{duration(measurement.latency)} ({measurement.runs} runs; rounds: {spread})",
        "Compile": f"{duration(run.compile_us)} of the {duration(run.load_us)} to the first result",
        "Overhead": f"{overhead}; the latency and the phases are without it",
        "Roofline": run.ceilings or "not measured",
    }


def print_run(run: Run) -> None:
    print_facts({"Model": run.title, **facts(run)})
    measurement = run.measurement
    phases = {PHASES[phase]: us for phase, us in measurement.phases().items()}
    phases["Sum"] = sum(phases.values())
    rows = [(name, duration(us), f"{us / measurement.latency:.1%}") for name, us in phases.items()]
    print_table(["Phase", "Time", "Of the latency"], rows, numeric=["Time", "Of the latency"])

    slowest = kernel_rows(run)[:_KERNELS_PRINTED]
    print_table(
        ["Nodes", "Variant", "µs", "Share", "Roofline"],
        [
            (
                r.kernel.label,
                brief(r.kernel.variant),
                f"{r.kernel.us:,.1f}",
                f"{r.share:.1%}",
                r.roofline,
            )
            for r in slowest
        ],
        f"The slowest {len(slowest)} of {len(measurement.kernels)} kernels",
        ["µs", "Share"],
    )
    print_list("Warnings", run.warnings)
    print_list("Findings", [finding.text for finding in run.findings])


def brief(variant: str) -> str:
    """A variant with its parameters' values, but not their names."""
    name, *parameters = variant.split() or [""]
    return f"{name} {','.join(parameter.partition('=')[2] for parameter in parameters)}".strip()


def _distance(kernel: Kernel, ceilings: Ceilings | None) -> str:
    if ceilings is None:
        return ""
    floor = ceilings.floor_us(kernel.operations, kernel.bytes)
    if floor == ceilings.launch_us:
        limit = "launch"
    else:
        limit = "compute" if floor == ceilings.floor_us(kernel.operations, 0) else "memory"
    return f"{kernel.us / floor:,.1f}x {limit}"
