"""`clpace compare`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clpace_tools.errors import CommandError
from clpace_tools.flags import JsonFlag
from clpace_tools.output import duration, print_facts, print_json, print_list, print_table
from clpace_tools.profiling.record import PHASES, read_run
from clpace_tools.profiling.views import brief

if TYPE_CHECKING:
    from clpace_tools.profiling.difference import Change, Difference

_KERNELS_PRINTED = 8
_TIMES = ["A", "B", "Change"]


def compare(
    a: Annotated[Path, typer.Argument(help="The baseline, from `profile --output`.")],
    b: Annotated[Path, typer.Argument(help="The run to judge.")],
    tolerance: Annotated[
        float, typer.Option(min=0, help="The percentage that a change must clearly exceed.")
    ] = 3,
    as_json: JsonFlag = False,
) -> None:
    """Say whether two saved runs differ beyond noise, and why. Fails if B is slower."""
    runs = read_run(a), read_run(b)
    # SciPy takes long to import, and the other commands do without it.
    from clpace_tools.profiling.difference import CONFIDENCE, difference_between

    difference = difference_between(*runs, tolerance / 100)
    latency = difference.latency
    change, low, high = (us / latency.a_us for us in (latency.us, latency.low_us, latency.high_us))
    if as_json:
        settings = {"confidence": CONFIDENCE, "tolerance": tolerance / 100}
        print_json("compare", **settings, change=change, **dataclasses.asdict(difference))
    else:
        verdicts = {
            "same": "no difference beyond noise, the machine's speed "
            f"and the tolerance of {tolerance:g}%",
            "slower": "B is slower",
            "faster": "B is faster",
        }
        print_facts(
            {
                "A": f"{a}: {runs[0].title}, {duration(latency.a_us)}",
                "B": f"{b}: {runs[1].title}, {duration(latency.b_us)}",
                "Change": f"{change:+.1%} ({CONFIDENCE:.0%} interval: {low:+.1%} to {high:+.1%})",
                "Verdict": verdicts[difference.verdict],
            }
        )
        _print_details(difference)
    if difference.verdict == "slower":
        raise CommandError(f"{b} is {change:.1%} slower than {a}")


def _print_details(difference: "Difference") -> None:
    rows = [(PHASES[phase], *_cells(change)) for phase, change in difference.phases.items()]
    print_table(["Phase (µs)", *_TIMES], rows, numeric=_TIMES)
    changed = [
        (kernel.label, _variants(kernel.a_variant, kernel.b_variant), *_cells(kernel.change))
        for kernel in difference.kernels
        if kernel.change.verdict() != "same" or kernel.a_variant != kernel.b_variant
    ]
    if changed:
        title = f"{len(changed)} of {len(difference.kernels)} kernels changed"
        print_table(["Nodes (µs)", "Variant", *_TIMES], changed[:_KERNELS_PRINTED], title, _TIMES)
    if difference.conditions:
        rows = [(name, *values) for name, values in difference.conditions.items()]
        print_table(["Condition", "A", "B"], rows, "Conditions that differ")
    print_list(
        "Causes",
        [
            f"{cause.text} ({f'{cause.us:+,.0f} µs' if cause.us else 'no effect was measured'})"
            for cause in difference.causes
        ],
    )


def _cells(change: "Change") -> tuple[str, ...]:
    margin = change.high_us - change.us
    return f"{change.a_us:,.1f}", f"{change.b_us:,.1f}", f"{change.us:+,.1f} ± {margin:,.1f}"


def _variants(*variants: str | None) -> str:
    return " to ".join(brief(variant or "none") for variant in dict.fromkeys(variants))
