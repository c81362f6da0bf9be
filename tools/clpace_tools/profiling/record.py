"""A saved run: what `profile` writes and `compare` reads. Times are in microseconds."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from clpace_tools.documents import read_document
from clpace_tools.errors import BadInput
from clpace_tools.profiling.conditions import Readings
from clpace_tools.tuning.probe import Ceilings

FORMAT = "clpace-profile"
VERSION = 1
MIN_ROUNDS = 4
_LONGEST_LABEL = 48

PHASES = {
    "upload": "Upload",
    "enqueue": "Host enqueue",
    "flush": "Flush",
    "idle": "Device idle",
    "kernels": "Kernels",
    "download": "Download",
    "cpu_fallback": "CPU fallback",
    "runtime": "Runtime",
}
LAUNCH_PHASES = ("enqueue", "flush", "idle")


@dataclass(frozen=True)
class Kernel:
    nodes: list[str]
    operator: str
    variant: str
    tuned: bool
    signature: str
    operations: float
    bytes: float
    rounds_us: list[float]

    @property
    def us(self) -> float:
        return float(np.median(self.rounds_us))

    @property
    def label(self) -> str:
        return label_of(self.nodes or [self.operator])


@dataclass(frozen=True)
class Span:
    track: Literal["host", "device"]
    phase: str
    start_us: float
    us: float
    kernel: int | None = None  # an index into Run.kernels


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str


@dataclass(frozen=True)
class Measurement:
    """Each list of times has one value for each round."""

    runs: int  # timed without any recording
    latency_us: list[float]
    traced_latency_us: list[float]
    phases_us: dict[str, list[float]]
    launch_us: list[float]  # the host's time per launch, whether or not the device waits for it
    kernel_clock: Literal["device", "host"]
    kernels: list[Kernel]
    timeline: list[Span]  # of one traced inference
    # Of fixed work on the "host" and on the "device", where it was timed.
    calibration_us: dict[str, list[float]] = field(default_factory=dict)

    @property
    def latency(self) -> float:
        return float(middle_mean(self.latency_us, self._slowness()))

    def phases(self) -> dict[str, float]:
        rounds = np.array([self.phases_us[phase] for phase in PHASES]).T
        return dict(zip(PHASES, middle_mean(rounds, self._slowness()).tolist(), strict=True))

    def _slowness(self) -> Any:
        """Ranks the rounds, so that the latency and the phases come from the same ones."""
        return np.sum([self.latency_us, *self.phases_us.values()], axis=0)

    def kernel_total(self) -> float:
        return sum(kernel.us for kernel in self.kernels)

    def overhead(self) -> float:
        """How much longer an inference takes while its kernels are timed, as a fraction."""
        return float(np.median(np.divide(self.traced_latency_us, self.latency_us))) - 1

    def __post_init__(self) -> None:
        if missing := PHASES.keys() - self.phases_us.keys():
            raise ValueError(f"it lacks the phase {min(missing)}")
        kernel_series = [kernel.rounds_us for kernel in self.kernels]
        series = [self.traced_latency_us, self.launch_us, *self.phases_us.values(), *kernel_series]
        positive = [self.latency_us, *self.calibration_us.values()]
        rounds = len(self.latency_us)
        if rounds < MIN_ROUNDS or any(len(times) != rounds for times in series + positive):
            raise ValueError(f"every list of times needs the same rounds, {MIN_ROUNDS} or more")
        if not np.isfinite(series + positive).all() or np.min(positive) <= 0:
            raise ValueError("a time is out of range")


@dataclass(frozen=True)
class Run:
    title: str
    conditions: dict[str, str]
    before: Readings
    after: Readings
    other_load: float | None  # the cores that other processes kept busy
    load_us: float  # from opening the model to the first result
    compile_us: float  # the part of that spent on building or loading kernels
    measurement: Measurement
    ceilings: Ceilings | None
    findings: list[Finding]
    warnings: list[str]

    def to_document(self) -> dict[str, Any]:
        measurement = self.measurement
        summary = {
            "latency_us": measurement.latency,
            "phases_us": measurement.phases(),
            "overhead": measurement.overhead(),
        }
        return {"format": FORMAT, "version": VERSION, "summary": summary} | dataclasses.asdict(self)


def read_run(path: Path) -> Run:
    from pydantic import TypeAdapter, ValidationError

    document = read_document(path, FORMAT, VERSION)
    try:
        return TypeAdapter(Run).validate_json(json.dumps(document), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise BadInput(f"{path} is damaged at {place!r}: {fault['msg']}") from error


def label_of(nodes: list[str]) -> str:
    name, half = nodes[0], _LONGEST_LABEL // 2
    # TensorFlow's converter joins the names of all that it fused, to any length.
    short = name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}"
    return f"{short} (+{len(nodes) - 1})" if len(nodes) > 1 else short


def middle_mean(values: Any, by: Any) -> Any:
    """Averages the rows in the middle half of `by`: robust like a median, but parts add up."""
    order = np.argsort(by)
    cut = (len(order) + 1) // 4
    return np.asarray(values)[order[cut : len(order) - cut]].mean(axis=0)
