"""Whether two runs differ beyond their noise, where, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from clpace_tools.profiling.calibration import latencies_at_one_speed
from clpace_tools.profiling.conditions import differ
from clpace_tools.profiling.record import LAUNCH_PHASES, PHASES, Kernel, Run

CONFIDENCE = 0.99
_TRIM = 0.2
_NOTABLE_SHARE = 0.2  # of the difference in latency
_NOTABLE_CELSIUS = 10
_NOTABLE_CORES = 0.5

Verdict = Literal["slower", "faster", "same"]


@dataclass(frozen=True)
class Change:
    a_us: float
    b_us: float
    low_us: float  # the confidence interval of the difference
    high_us: float

    @classmethod
    def between(cls, a: Sequence[float], b: Sequence[float]) -> "Change":
        """Yuen's interval for trimmed means, which a few disturbed rounds do not move."""
        (a_us, a_variance, a_freedom), (b_us, b_variance, b_freedom) = _trimmed(a), _trimmed(b)
        margin = 0.0
        if variance := a_variance + b_variance:
            freedom = variance**2 / (a_variance**2 / a_freedom + b_variance**2 / b_freedom)
            margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * variance**0.5)
        return cls(a_us, b_us, b_us - a_us - margin, b_us - a_us + margin)

    @property
    def us(self) -> float:
        return self.b_us - self.a_us

    def verdict(self, tolerance: float = 0) -> Verdict:
        """`tolerance` is the fraction of A that the whole interval must exceed."""
        if self.low_us > tolerance * self.a_us:
            return "slower"
        return "faster" if self.high_us < -tolerance * self.a_us else "same"


@dataclass(frozen=True)
class KernelChange:
    label: str
    a_variant: str | None  # None in the run that lacks the kernel
    b_variant: str | None
    change: Change


@dataclass(frozen=True)
class Cause:
    kind: str
    us: float  # how much of the difference it accounts for
    text: str


@dataclass(frozen=True)
class Difference:
    verdict: Verdict
    latency: Change
    phases: dict[str, Change]
    launch: Change
    kernels: list[KernelChange]  # the largest change first
    conditions: dict[str, tuple[str, str]]
    causes: list[Cause]  # likewise


def difference_between(a: Run, b: Run, tolerance: float) -> Difference:
    first, second = a.measurement, b.measurement
    latency = Change.between(first.latency_us, second.latency_us)
    verdict = latency.verdict(tolerance)
    phases = {p: Change.between(first.phases_us[p], second.phases_us[p]) for p in PHASES}
    launch = Change.between(first.launch_us, second.launch_us)
    kernels = sorted(_kernel_changes(a, b), key=lambda kernel: -abs(kernel.change.us))

    causes = []
    if verdict != "same":
        measured = [*_kernel_causes(kernels), *_other_causes(phases, launch)]
        causes = [cause for cause in measured if cause.us / latency.us >= _NOTABLE_SHARE]
    causes += _clock_causes(a, b, verdict, causes)
    if verdict != "same" and (steady := latencies_at_one_speed(a, b)):
        own = Change.between(*steady)
        causes += _machine_causes(latency, own)
        if own.verdict(tolerance) != verdict:
            verdict = "same"
            causes = [cause for cause in causes if cause.kind in ("clock", "machine")]
    # A clock comes before the symptom that it explains.
    causes.sort(key=lambda cause: (-abs(cause.us), cause.kind != "clock"))
    conditions = dict(_differing_conditions(a, b))
    return Difference(verdict, latency, phases, launch, kernels, conditions, causes)


def _trimmed(values: Sequence[float]) -> tuple[float, float, int]:
    """The trimmed mean, its variance, and its degrees of freedom."""
    ordered = np.sort(values)
    cut = int(_TRIM * len(ordered))
    kept = ordered[cut : len(ordered) - cut]
    squares = ordered.clip(kept[0], kept[-1]).var() * len(ordered)
    return float(kept.mean()), float(squares / len(kept) / (len(kept) - 1)), len(kept) - 1


def _kernel_changes(a: Run, b: Run) -> Iterator[KernelChange]:
    first, second = _by_nodes(a), _by_nodes(b)
    absent = [0.0, 0.0]
    for key, kernel in (first | second).items():
        old, new = first.get(key), second.get(key)
        change = Change.between(old.rounds_us if old else absent, new.rounds_us if new else absent)
        variants = old.variant if old else None, new.variant if new else None
        yield KernelChange(kernel.label, *variants, change)


def _by_nodes(run: Run) -> dict[tuple[tuple[str, ...], int], Kernel]:
    seen: Counter[tuple[str, ...]] = Counter()
    kernels = {}
    for kernel in run.measurement.kernels:
        nodes = tuple(kernel.nodes)
        seen[nodes] += 1
        kernels[nodes, seen[nodes]] = kernel
    return kernels


def _kernel_causes(kernels: Sequence[KernelChange]) -> Iterator[Cause]:
    def total(changes: Sequence[KernelChange]) -> float:
        return sum(kernel.change.us for kernel in changes)

    shared = [kernel for kernel in kernels if kernel.a_variant and kernel.b_variant]
    if unshared := [kernel for kernel in kernels if not (kernel.a_variant and kernel.b_variant)]:
        text = f"The runs launch different kernels: {len(unshared)} are in only one of them."
        yield Cause("graph", total(unshared), text)
    if switched := [kernel for kernel in shared if kernel.a_variant != kernel.b_variant]:
        top = switched[0]
        text = f'{top.label} runs as "{top.b_variant}" in B, and as "{top.a_variant}" in A.'
        if len(switched) > 1:
            text += f" In all, {len(switched)} kernels changed their variant."
        yield Cause("variant", total(switched), text)
    if same := [kernel for kernel in shared if kernel.a_variant == kernel.b_variant]:
        top = same[0]
        if top.change.us / (total(same) or np.inf) > 0.7:
            text = f"{top.label} takes {_ratio(top.change)} as long, with the same variant."
        else:
            before = sum(kernel.change.a_us for kernel in same) or 1
            text = f"The same kernels take {1 + total(same) / before:.2f} times as long."
        yield Cause("kernels", total(same), text)


def _other_causes(phases: dict[str, Change], launch: Change) -> Iterator[Cause]:
    launching = sum(phases[phase].us for phase in LAUNCH_PHASES)
    if launch.verdict(_NOTABLE_SHARE) != "same" and launch.us * launching > 0:
        text = f"A launch costs the host {launch.b_us:.1f} µs in B, and {launch.a_us:.1f} µs in A."
        yield Cause("launch", launching, text)
    else:
        yield Cause(
            "waiting", launching, "The device's waiting before and between kernels changed."
        )
    transfers = phases["upload"].us + phases["download"].us
    yield Cause("transfers", transfers, "The time for uploads and downloads changed.")
    outside = phases["cpu_fallback"].us + phases["runtime"].us
    yield Cause("cpu", outside, "The time in the runtime and its CPU kernels changed.")


def _machine_causes(latency: Change, own: Change) -> Iterator[Cause]:
    """`own` is what is left of the change in latency once the machine's speed is taken out."""
    if (latency.us - own.us) / latency.us >= _NOTABLE_SHARE:
        text = (
            f"The machine was {'slower' if latency.us > 0 else 'faster'} in B, also at work that "
            f"never changes. At one speed, the change is {own.us / own.a_us:+.1%}."
        )
        yield Cause("machine", latency.us - own.us, text)


def _clock_causes(a: Run, b: Run, verdict: Verdict, symptoms: Sequence[Cause]) -> list[Cause]:
    """A clock accounts for the symptoms that it could bring about, if it moved the right way."""
    causes: dict[tuple[str, bool], Cause] = {}
    for name, old in a.after.clocks.items():
        new = b.after.clocks.get(name)
        if new is None or not old.mhz or not differ(old.mhz, new.mhz):
            continue
        is_lower = new.mhz < old.mhz
        fits = verdict == ("slower" if is_lower else "faster")
        # An unpinned clock's reading is luck, unless it held for both runs or fits the result.
        if not (fits or (_is_steady(a, name) and _is_steady(b, name))):
            continue
        explains = ["kernels", "transfers", "waiting"] + ["launch", "cpu"] * (old.kind == "cpu")
        us = sum(cause.us for cause in symptoms if cause.kind in explains) if fits else 0
        text = (
            f"The clock of {name} is {'lower' if is_lower else 'higher'} in B: "
            f"{new.mhz:,.0f} MHz, against {old.mhz:,.0f} MHz in A."
        )
        # One core's clock speaks for the rest.
        causes.setdefault(
            ("cpu" if old.kind == "cpu" else name, is_lower), Cause("clock", us, text)
        )
    return list(causes.values())


def _is_steady(run: Run, name: str) -> bool:
    before = run.before.clocks.get(name)
    return before is not None and not differ(before.mhz, run.after.clocks[name].mhz)


def _differing_conditions(a: Run, b: Run) -> Iterator[tuple[str, tuple[str, str]]]:
    for key in sorted(a.conditions | b.conditions):
        if a.conditions.get(key) != b.conditions.get(key):
            yield key, (a.conditions.get(key, "none"), b.conditions.get(key, "none"))
    for name in sorted(a.after.clocks | b.after.clocks):
        old, new = a.after.clocks.get(name), b.after.clocks.get(name)
        if (
            not (old and new)
            or (old.governor, old.max_mhz) != (new.governor, new.max_mhz)
            or differ(old.mhz, new.mhz)
        ):
            yield f"clock of {name}", (str(old or "none"), str(new or "none"))
    for name in sorted(a.after.celsius.keys() & b.after.celsius.keys()):
        first, second = a.after.celsius[name], b.after.celsius[name]
        if abs(first - second) >= _NOTABLE_CELSIUS:
            yield f"temperature of {name}", (f"{first:.0f} °C", f"{second:.0f} °C")
    loads = a.other_load or 0, b.other_load or 0
    if abs(loads[0] - loads[1]) >= _NOTABLE_CORES:
        yield "cores busy with other processes", (f"{loads[0]:.1f}", f"{loads[1]:.1f}")


def _ratio(change: Change) -> str:
    return f"{change.b_us / (change.a_us or 1):.2f} times"
