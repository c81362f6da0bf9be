"""A run as one HTML file that loads nothing and has no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2
from matplotlib.ticker import MaxNLocator

from clpace_tools.output import duration, printable
from clpace_tools.profiling import views
from clpace_tools.profiling.perfetto import span_name
from clpace_tools.profiling.record import PHASES, Run
from clpace_tools.tuning.probe import Ceilings


@dataclass(frozen=True)
class _LogAxis:
    low: int  # powers of ten
    high: int

    @classmethod
    def around(cls, values: Sequence[float]) -> "_LogAxis":
        return cls(
            math.floor(math.log10(min(values) / 1.2)), math.ceil(math.log10(max(values) * 1.2))
        )

    def place(self, value: float) -> float:
        """From 0 to 1."""
        return (math.log10(value) - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(self.low, self.high + 1)
        return [(self.place(10**p), f"{10**p:,.{max(0, -p)}f}") for p in powers]


def render_page(run: Run) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "printable": printable}
    template = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    timeline = run.measurement.timeline
    length = max(span.start_us + span.us for span in timeline)
    rows = views.kernel_rows(run)
    return environment.from_string(template).render(
        run=run,
        facts=views.facts(run),
        phase_names=PHASES,
        phases=run.measurement.phases(),
        rows=rows,
        spans=[(span, span_name(run, span)) for span in timeline],
        length=length,
        ticks=[tick for tick in MaxNLocator(8).tick_values(0, length) if tick < 0.96 * length],
        roofline=run.ceilings and _roofline(rows, run.ceilings),
    )


def _roofline(rows: Sequence[views.KernelRow], ceilings: Ceilings) -> dict[str, object]:
    points = [
        (row, kernel.operations / kernel.bytes, kernel.operations / kernel.us / 1e3)
        for row in rows
        if (kernel := row.kernel).operations and kernel.bytes and kernel.us
    ]
    peak, bandwidth = ceilings.gflop_s, ceilings.bandwidth_gb_s
    ridge = peak / bandwidth
    x = _LogAxis.around([ridge, *(intensity for _, intensity, _ in points)])
    y = _LogAxis.around([peak, *(speed for _, _, speed in points)])
    foot = max(10**x.low, 10**y.low / bandwidth)
    roof = [(foot, foot * bandwidth), (ridge, peak), (10**x.high, peak)]
    return {
        "x_ticks": x.ticks(),
        "y_ticks": y.ticks(),
        "roof": [(x.place(intensity), y.place(speed)) for intensity, speed in roof],
        "points": [(row, x.place(intensity), y.place(speed)) for row, intensity, speed in points],
    }
