"""Makes a precompiled file, and shows that it serves before it takes the place of another."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from clpace import _core
from clpace_tools.errors import BadInput, CommandError
from clpace_tools.flags import Options
from clpace_tools.runner import ClpaceRunner
from clpace_tools.scratch import scratch_folder
from clpace_tools.timing import settle
from clpace_tools.workload import Workload

_SETTLING_SECONDS = 60
_MAGIC = b"\x89clpace\n"


@dataclass(frozen=True)
class _FileOptions(Options):
    precompiled: str | None = None
    recording: str | None = None
    sizes: str | None = None


@dataclass(frozen=True)
class Precompiled:
    """What a start from the file showed."""

    device: str
    precision: str
    launches: int
    tuned_launches: int
    settled: bool
    bytes: int


def require_replaceable(output: Path) -> None:
    """A slip in `--output` must not cost a model, its external data or its inputs."""
    if not output.exists():
        return
    if not output.is_file():
        raise BadInput(f"cannot write {output}: it is not a file")
    try:
        with output.open("rb") as file:
            start = file.read(len(_MAGIC))
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from error
    if not _MAGIC.startswith(start):
        raise BadInput(f"cannot write {output}: it is not a precompiled file. Remove it first")


def precompile(
    workload: Workload, options: Options, output: Path, *, add: bool, open_sizes: bool
) -> Precompiled:
    plain = _FileOptions(**vars(options), sizes="open" if open_sizes else None)
    earlier = str(output) if add and output.exists() else None
    try:
        with scratch_folder(output.parent) as drafts:
            draft = Path(drafts, output.name)
            _record(workload, dataclasses.replace(plain, precompiled=earlier), draft)
            result = _try(workload, plain, draft)
            draft.replace(output)
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from error
    return result


def _record(workload: Workload, options: _FileOptions, file: Path) -> None:
    runner = _open_checked(workload, dataclasses.replace(options, recording="on"))
    report = runner.reports()[0]
    if options.precompiled and not report["precompiled"]:
        raise BadInput(f"cannot add to {options.precompiled}: it was made for something else")
    settle(runner.infer, runner.is_settled, _SETTLING_SECONDS)
    _core.save_precompiled(report["id"], file)


def _try(workload: Workload, options: _FileOptions, file: Path) -> Precompiled:
    """Starts as a new install would: from the file, with no cache."""
    runner = _open_checked(
        workload, dataclasses.replace(options, precompiled=str(file), cache_dir="")
    )
    reports = runner.reports()
    if built := reports[0]["built_from_source"]:
        raise CommandError(f"a start from the file still builds {built} kernels from source")
    kernels = [kernel for report in reports for kernel in report["kernels"]]
    return Precompiled(
        device=reports[0]["device"],
        precision=reports[0]["precision"],
        launches=len(kernels),
        tuned_launches=sum(kernel["tuned"] for kernel in kernels),
        settled=runner.is_settled(),
        bytes=file.stat().st_size,
    )


def _open_checked(workload: Workload, options: Options) -> ClpaceRunner:
    runner = workload.open(options)
    workload.check_under(options, runner.first_outputs).require(workload.model.name)
    return runner
