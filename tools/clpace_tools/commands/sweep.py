"""`clpace sweep`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.errors import BadInput, CommandError, one_line
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.output import duration, print_facts, print_json, print_table, remarks
from clpace_tools.runner import Report
from clpace_tools.summary import summarize
from clpace_tools.sweep import sweep_workload
from clpace_tools.sweep_experiment import (
    ENGINES,
    Point,
    best_fixed,
    contenders,
    mean_error,
)
from clpace_tools.workload import Workload, load_workload

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_PERIODS_HELP = "Numbers separated by commas, or all. By default about a dozen, spread out."


def sweep(
    model: ModelArgument,
    model_flags: ModelFlags,
    options: Options,
    periods: Annotated[str | None, typer.Option(help=_PERIODS_HELP)] = None,
    runs: Annotated[int, typer.Option(min=1, help="Timed runs of each policy.")] = 30,
    plot: Annotated[Path | None, typer.Option(help="Draw it in a .png, .svg or .pdf file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure and predict latency against the flush period, beside other engines' policies."""
    _check_flags(options, periods, plot)
    workload = load_workload(model, model_flags)
    with remarks.status(f"Sweeping {workload.model.name}"):
        result = sweep_workload(workload, options, periods, runs)
    points, reports = result.points, result.partitions

    if as_json:
        print_json(
            "sweep",
            **workload.describe(),
            points=[point.describe() for point in points],
            best_fixed=best_fixed(points).policy,
            contenders=[point.policy for point in contenders(points)],
            mean_error=mean_error(points),
            identical_outputs=not result.differing,
            partitions=reports,
        )
    else:
        _print(workload, reports, points)
    if plot is not None:
        title = f"{Path(workload.model.name).name} on {reports[0]['device']}"
        _plot(points, result.kernels, title, plot)
    if result.differing:
        raise CommandError(f"the outputs change with flush={', '.join(result.differing)}")


def _check_flags(options: Options, periods: str | None, plot: Path | None) -> None:
    if options.flush is not None:
        raise BadInput("a sweep tries every policy: give --periods in place of --flush")
    if periods is not None and not re.fullmatch(r"all|[1-9][0-9]*(,[1-9][0-9]*)*", periods):
        raise BadInput(f"--periods {periods} is neither all nor of the form 1,4,16")
    if plot is not None and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise BadInput(f"--plot {plot} must end in one of {', '.join(_PLOT_SUFFIXES)}")
    if plot is not None and not plot.parent.is_dir():
        raise BadInput(f"--plot {plot}: there is no folder {plot.parent}")


def _print(workload: Workload, reports: Sequence[Report], points: Sequence[Point]) -> None:
    best, *level = contenders(points)
    tied = ", ".join(point.policy for point in points if point is best or point in level)
    verdict = f"none stands out: {tied} are within the noise" if level else best.policy
    facts = {"Model": workload.title(), **summarize(reports), "Best fixed": verdict}
    error = mean_error(points)
    if error is not None:
        facts["Driver"] = _describe_costs(next(r["costs"] for r in reports if r["costs"]))
        facts["Prediction"] = f"{error:.1%} from the measured medians, on average"
    print_facts(facts)

    numeric = ["Flushes", "Median", "Middle 80%", "Predicted", "To fastest"]
    rows = [
        (
            point.policy,
            point.flushes,
            duration(point.timing.median_us),
            point.timing.spread(),
            "" if point.predicted_us is None else duration(point.predicted_us),
            f"{point.timing.median_us / best.timing.median_us - 1:+.1%}",
            ENGINES.get(point.policy, ""),
        )
        for point in points
    ]
    print_table(["Policy", *numeric, "Used by"], rows, numeric=numeric)


def _describe_costs(costs: Report) -> str:
    if not costs["defers"]:
        return f"starts kernels at once; enqueue {costs['enqueue_us']:.1f} µs"
    terms = ("enqueue", "flush", "flush_per_kernel", "background_flush", "batch")
    times = ", ".join(f"{term.replace('_', ' ')} {costs[f'{term}_us']:.1f}" for term in terms)
    return f"defers kernels; in µs, {times}"


def _plot(points: Sequence[Point], kernels: int, title: str, path: Path) -> None:
    from clpace_tools.sweep_plot import save_plot  # matplotlib takes a second to import

    try:
        save_plot(points, kernels, title, path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {one_line(error)}") from error
