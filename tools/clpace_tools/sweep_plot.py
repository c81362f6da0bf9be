"""The picture of a sweep."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from clpace_tools.sweep_experiment import ENGINES, Point, usual_periods

_MEASURED, _PREDICTED = "tab:blue", "tab:orange"
_LEVELS = {"adaptive": ("tab:green", "-"), "doubling": ("tab:gray", ":")}
_ENGINE_MARKERS = "s^vDX"


def save_plot(points: Sequence[Point], kernels: int, title: str, path: Path) -> None:
    """Draws latency against the period. Never flushing is a period of all the kernels."""

    def position(point: Point) -> int:
        return min(point.period or kernels, kernels)

    fixed = sorted((point for point in points if point.is_fixed), key=position)
    periods = [position(point) for point in fixed]
    figure = Figure(figsize=(8, 5.4), layout="constrained")
    axes = figure.subplots()

    low, middle, high = (
        [getattr(point.timing, part) / 1e3 for point in fixed]
        for part in ("p10_us", "median_us", "p90_us")
    )
    axes.fill_between(periods, low, high, color=_MEASURED, alpha=0.15, linewidth=0)
    axes.plot(periods, middle, ".-", color=_MEASURED, label="measured: median, middle 80%")
    predicted = [point.predicted_us / 1e3 for point in fixed if point.predicted_us is not None]
    if predicted:
        axes.plot(periods, predicted, "--", color=_PREDICTED, label="predicted")

    marked = [point for point in fixed if point.policy in ENGINES]
    for point, marker in zip(marked, _ENGINE_MARKERS, strict=False):
        latency = point.timing.median_us / 1e3
        axes.plot(position(point), latency, f"k{marker}", fillstyle="none", label=_label(point))
    for point in points:
        if point.policy in _LEVELS:
            color, style = _LEVELS[point.policy]
            latency = point.timing.median_us / 1e3
            axes.axhline(latency, color=color, linestyle=style, label=_label(point))

    axes.set_xscale("log")
    ticks = [period for period in usual_periods(kernels) if period < 0.8 * kernels]
    axes.set_xticks([*ticks, kernels], [*map(str, ticks), "never"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="kernels per flush", ylabel="latency (ms)")
    axes.set_title(title, fontsize="medium", parse_math=False)
    axes.grid(alpha=0.2)
    figure.legend(loc="outside lower center", ncols=3, fontsize="small", frameon=False)
    figure.savefig(path, dpi=110)


def _label(point: Point) -> str:
    return f"{point.policy}: {ENGINES.get(point.policy, 'clpace')}"
