"""Times a fixed chain under `clpace pace`, beside its own flush periods. See docs/pacing.md."""

import statistics
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.output import print_table

PACE = (sys.executable, "-m", "clpace_tools", "pace", "--")


def main(
    program: Annotated[Path, typer.Argument(help="Built from tests/driver/paced_program.cc.")],
    periods: Annotated[str, typer.Option(help="The program's own; 0 is never.")] = "0,1,4,8,16,32",
    kernels: int = 120,
    work: Annotated[int, typer.Option(help="Each kernel's length.")] = 100,
    passes: int = 150,
    rounds: int = 5,
) -> None:
    cases = [((), int(period)) for period in periods.split(",")] + [(PACE, 0), (PACE, 1)]
    times_us: dict[tuple[tuple[str, ...], int], list[float]] = {case: [] for case in cases}
    checksums = set()
    for _ in range(rounds):
        for prefix, period in cases:
            arguments = map(str, (program.absolute(), "chain", passes, period, kernels, work))
            checksum, median_us = subprocess.check_output([*prefix, *arguments]).split()
            checksums.add(checksum)
            times_us[prefix, period].append(float(median_us))

    medians = {case: statistics.median(times) for case, times in times_us.items()}
    best_us = min(median for (prefix, _), median in medians.items() if not prefix)
    rows = [
        (
            period or "never",
            "yes" if prefix else "no",
            f"{medians[prefix, period]:,.0f}",
            f"{min(times):,.0f} to {max(times):,.0f}",
            f"{medians[prefix, period] / best_us - 1:+.1%}",
        )
        for (prefix, period), times in times_us.items()
    ]
    print_table(["Own period", "Paced", "Median µs", "Range", "To best unpaced"], rows)
    if len(checksums) > 1:
        sys.exit("the outputs differ")


if __name__ == "__main__":
    typer.run(main)
