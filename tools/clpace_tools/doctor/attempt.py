"""One run of one check, in the worker."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from clpace import _core
from clpace_models.catalog import Format
from clpace_tools.agreement import Agreement, compare
from clpace_tools.avoid_file import AvoidFile
from clpace_tools.doctor.checks import (
    BLOCK,
    HALF_TYPES,
    IMAGE_STORAGE,
    PRODUCT_NORM,
    PROLOGUES,
    VARIANTS,
    Check,
)
from clpace_tools.doctor.subjects import has_runtime, load_subject
from clpace_tools.doctor.worker import Mishap
from clpace_tools.flags import Options
from clpace_tools.model import Array
from clpace_tools.runner import ClpaceRunner, Report, open_on_cpu
from clpace_tools.workload import Workload

# For the worst element, as a share of the largest output. The subjects are shallow, so half
# precision has no outliers here.
_LIMITS = {"fp32": 1e-4, "fp16": 4e-3, "fp16-fast": 3e-2}
_QUANTIZED_STEPS = 1.5  # a rounding may fall the other way
_RUNS = 3  # a race need not show in the first

Verdict = Literal["right", "wrong", "not offered", "refused", "skipped"] | Mishap


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    agreement: Agreement | None = None
    choices: tuple[str, ...] = ()  # of the launches that ran
    variants: tuple[str, ...] = ()

    @property
    def is_fault(self) -> bool:
        return self.verdict in ("wrong", "failed", "crashed", "hung")


@dataclass(frozen=True)
class Bench:
    """Where checks run. Its folder stands in for the user's cache, whose files must not count."""

    device: str | None
    file_format: Format
    folder: Path

    def prepare(
        self, subject: str, avoided: frozenset[str], forced: str = ""
    ) -> tuple[Workload, Options]:
        os.environ.update(CLPACE_FORCE_VARIANT=forced, CLPACE_STORAGE="auto")
        options = Options(device=self.device, cache_dir=str(self.folder), log_level="error")
        AvoidFile(options.given()).write(avoided)
        return load_subject(subject, self.file_format, self.folder), options


def attempt(bench: Bench, check: Check, avoided: frozenset[str]) -> Result:
    if not has_runtime(check.subject, bench.file_format):
        return Result("not offered")
    # Inputs and outputs are always floats in buffers. Staging lets one operator meet halves.
    forced = check.target + ",staged_edges" * check.is_half
    forced += ",slices=2" * (check.target == BLOCK)
    if check.target not in (PROLOGUES, PRODUCT_NORM):
        avoided |= {PROLOGUES}
    workload, options = bench.prepare(check.subject, avoided, forced)
    storage = "image" if check.target == IMAGE_STORAGE else "buffer"
    runner = workload.open(replace(options, precision=check.precision, storage=storage))
    (report,) = runner.reports()
    agreement = max(_agreements(check, workload, runner), key=lambda it: it.error)
    verdict: Verdict = "right" if agreement.holds else "wrong"
    if not _is_offered(check, report):
        verdict = "not offered"
    elif not _ran(check, report) and check.target not in avoided:
        verdict = "refused"
    kernels = report["kernels"]
    choices, variants = (tuple(kernel[key] for kernel in kernels) for key in ("variant", "name"))
    return Result(verdict, agreement, choices, variants)


def _agreements(check: Check, workload: Workload, runner: ClpaceRunner) -> Iterator[Agreement]:
    """Each run has new inputs, so that what an earlier one left in memory cannot pass."""
    on_cpu, random = open_on_cpu(workload.model).bind(workload.inputs), np.random.default_rng(0)
    for _ in range(_RUNS):
        for array in workload.inputs:
            random.shuffle(array.reshape(-1))
        expected = on_cpu()
        limits = [_limit(check, array) for array in expected]
        yield compare(runner.infer(), expected, half=False, slack=limits)


def _limit(check: Check, expected: Array) -> float:
    if expected.dtype.kind == "f":
        return _LIMITS[check.precision]
    return _QUANTIZED_STEPS / float(np.abs(expected.astype(np.float64)).max())


def _is_offered(check: Check, report: Report) -> bool:
    if check.target not in VARIANTS:
        return check.target != IMAGE_STORAGE or "storage_signature" in report
    offers = (_core.offers(report["id"], launch) for launch in range(report["launches"]))
    return any(offer.variant == check.target for each in offers for offer in each)


def _ran(check: Check, report: Report) -> bool:
    """False if the driver refused the target, so that the plan stepped down to something else."""
    kernels = report["kernels"]
    if check.target == IMAGE_STORAGE:
        return bool(report["storage"] == "image")
    if check.target == PROLOGUES:
        return any("parts" in kernel for kernel in kernels)
    if check.target == HALF_TYPES:
        return all(kernel["chosen_by"] != "fallback" for kernel in kernels)
    return any(k["name"] == check.target and k["chosen_by"] == "force" for k in kernels)
