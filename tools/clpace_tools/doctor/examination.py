"""A whole examination of one device, and its report."""

import platform
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from clpace import _core
from clpace_models.catalog import Format
from clpace_tools.avoid_file import AvoidFile
from clpace_tools.doctor.attempt import Bench, Result, attempt
from clpace_tools.doctor.checks import AVOIDABLE, CHECKS, Check
from clpace_tools.doctor.costs import sweep_chain
from clpace_tools.doctor.diagnosis import Finding, culprits, diagnose, to_avoid
from clpace_tools.doctor.worker import CallLost, Worker
from clpace_tools.errors import BadInput
from clpace_tools.flags import Options
from clpace_tools.output import printable, remarks
from clpace_tools.scratch import scratch_folder
from clpace_tools.tuning.probe import Ceilings, probe

COSTS = "costs"

# What `clpace.devices()` has beyond the recorded facts. The library can be a user's path.
_NOT_FACTS = ("index", "library", "default", "family", "half_arithmetic")

_Result = TypeVar("_Result")


@dataclass
class Examination:
    device: dict[str, Any]
    file_format: Format
    findings: list[Finding] = field(default_factory=list)
    avoided: frozenset[str] = frozenset()
    avoid_file: Path | None = None  # None if the names could not be kept
    ceilings: Ceilings | None = None
    sweep: dict[str, Any] | None = None
    lost: dict[str, str] = field(default_factory=dict)  # how each failed measurement ended
    seconds: float = 0

    @property
    def flush_changes_outputs(self) -> bool:
        return self.sweep is not None and not self.sweep["identical_outputs"]

    @property
    def is_healthy(self) -> bool:
        has_fault = any(finding.result.is_fault for finding in self.findings)
        return not (has_fault or self.lost or self.flush_changes_outputs)

    def describe(self) -> dict[str, object]:
        """Holds no message from a driver or a runtime, since those quote paths."""
        return {
            "clpace": metadata.version("clpace"),
            "machine": platform.machine(),
            "model_format": self.file_format,
            "device": {key: value for key, value in self.device.items() if key not in _NOT_FACTS},
            "family": self.device["family"],
            "healthy": self.is_healthy,
            "culprits": culprits(self.findings),
            "avoided": sorted(self.avoided),
            "checks": [finding.describe() for finding in self.findings],
            "ceilings": self.ceilings and vars(self.ceilings),
            "sweep": self.sweep,
            "lost": self.lost,
            "seconds": round(self.seconds, 1),
        }


def examine(
    options: Options,
    file_format: Format,
    parts: Collection[str],
    timeout_seconds: float,
    announce: Callable[[str], object] = lambda step: None,
) -> Examination:
    """Checks the targets among `parts`, updates the avoid file, and measures if COSTS is there."""
    start = time.monotonic()
    exam = Examination(_core.devices()[_core.select_device(options.given()).index], file_format)
    with (
        scratch_folder() as folder,
        closing(Worker(timeout_seconds)) as worker,
    ):
        bench = Bench(options.device, file_format, Path(folder))

        def call(step: str, function: Callable[[], _Result]) -> _Result | CallLost:
            announce(step)
            try:
                return worker.call(function)
            except CallLost as lost:
                remarks.print(printable(f"{step} {lost.kind}: {lost}"))
                return lost

        def check(it: Check, avoided: frozenset[str]) -> Result:
            result = call(str(it), partial(attempt, bench, it, avoided))
            if isinstance(result, CallLost):
                return Result(result.kind)
            if result.is_fault:
                worker.close()  # a wrong kernel may have written anywhere
            return result

        def measure(step: str, function: Callable[[], _Result]) -> _Result | None:
            result = call(step, function)
            if isinstance(result, CallLost):
                exam.lost[step] = result.kind
                return None
            return result

        exam.findings = list(diagnose((each for each in CHECKS if each.target in parts), check))
        _update_avoid_file(exam, AvoidFile(options.given()))
        if COSTS in parts:
            exam.sweep = measure("sweep", partial(sweep_chain, bench, exam.avoided))
            exam.ceilings = measure("ceilings", partial(probe, exam.device, [exam.sweep or {}]))
    exam.seconds = time.monotonic() - start
    return exam


def _update_avoid_file(exam: Examination, file: AvoidFile) -> None:
    try:
        earlier = file.read()
    except BadInput as error:
        remarks.print(printable(f"{error}; replacing it"))
        earlier = frozenset()
    exam.avoided = to_avoid(exam.findings, earlier & AVOIDABLE)
    try:
        file.write(exam.avoided)
        exam.avoid_file = file.path
    except BadInput as error:  # the report is still worth having
        remarks.print(printable(error))
