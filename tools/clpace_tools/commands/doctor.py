"""`clpace doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from clpace_models.catalog import Format
from clpace_tools.doctor.checks import AVOIDABLE, HALF_TYPES, PORTABLE, TARGETS
from clpace_tools.doctor.diagnosis import Finding, culprits
from clpace_tools.doctor.examination import COSTS, Examination, examine
from clpace_tools.doctor.subjects import installed_format
from clpace_tools.documents import require_writable, write_text
from clpace_tools.errors import BadInput, CommandError
from clpace_tools.flags import CacheDirFlag, DeviceFlag, JsonFlag, Options
from clpace_tools.output import duration, json_document, print_facts, print_table, remarks

_PARTS = (*TARGETS, COSTS)
_ONLY_HELP = f"Some of these, separated by commas: {', '.join(_PARTS)}."
_FORMAT_HELP = "The runtime to go through; an installed one unless given."
_TIMEOUT_HELP = "Seconds after which one check counts as hung."


def doctor(
    device: DeviceFlag = None,
    cache_dir: CacheDirFlag = None,
    only: Annotated[str | None, typer.Option(help=_ONLY_HELP)] = None,
    file_format: Annotated[Format | None, typer.Option("--format", help=_FORMAT_HELP)] = None,
    timeout: Annotated[int, typer.Option(min=1, max=86_400, help=_TIMEOUT_HELP)] = 180,
    save: Annotated[Path | None, typer.Option(help="Write the JSON report to a file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check every kernel variant on this device against the CPU, and avoid the wrong ones."""
    parts = _PARTS if only is None else [part.strip() for part in only.split(",")]
    if unknown := [part for part in parts if part not in _PARTS]:
        raise BadInput(f'--only has no part "{unknown[0]}"; choose from {", ".join(_PARTS)}')
    require_writable([save])
    options = Options(device=device, cache_dir=cache_dir)
    with remarks.status("Starting") as status:
        exam = examine(options, file_format or installed_format(), parts, timeout, status.update)

    report = json_document("doctor", **exam.describe())
    if as_json:
        print(report)
    else:
        _print(exam)
    if save is not None:
        write_text(save, report + "\n")
    if not exam.is_healthy:
        raise CommandError("; ".join(_complaints(exam)))


def _print(exam: Examination) -> None:
    device = exam.device
    print_facts(
        {
            "Device": device["name"],
            "Driver": f"{device['platform']} {device['driver']}",
            "Family": device["family"],
        }
    )
    if exam.findings:
        headers = ["Check", "Model", "Precision", "Error", "Limit", "Result"]
        print_table(headers, map(_row, exam.findings), numeric=["Error", "Limit"])
    facts: dict[str, object] = {}
    if exam.sweep is not None:
        points = exam.sweep["points"]
        rows = [(each["policy"], each["flushes"], duration(each["median_us"])) for each in points]
        title = f"Flushing a chain of {exam.sweep['launches']} launches"
        print_table(["Policy", "Flushes", "Median"], rows, title, numeric=["Flushes", "Median"])
        if costs := exam.sweep["costs"]:
            terms = ("enqueue", "flush", "upload", "download")
            facts["Costs"] = ", ".join(f"{term} {costs[f'{term}_us']:.1f} µs" for term in terms)
    if exam.ceilings is not None:
        facts["Ceilings"] = exam.ceilings
    facts["Avoided"] = ", ".join(sorted(exam.avoided)) or "nothing"
    if exam.avoided and exam.avoid_file:
        facts["Noted in"] = exam.avoid_file
    right = sum(finding.result.verdict == "right" for finding in exam.findings)
    verdict = "healthy" if exam.is_healthy else "not healthy"
    print_facts({**facts, "Result": f"{verdict}; {right} checks right, in {exam.seconds:.0f} s"})


def _row(finding: Finding) -> tuple[str, ...]:
    check, result = finding.check, finding.result
    figures = ("", "")
    if result.agreement is not None and result.verdict in ("right", "wrong"):
        figures = (f"{result.agreement.error:.1e}", f"{result.agreement.tolerance:.0e}")
    blame = f" (blame: {finding.culprit})" if finding.culprit else ""
    return (check.target, check.subject, check.precision, *figures, result.verdict + blame)


def _complaints(exam: Examination) -> list[str]:
    found = culprits(exam.findings)
    lines = []
    if wrong := ", ".join(name for name in found if name in AVOIDABLE):
        fate = "avoided from now on" if exam.avoid_file else "not avoided, for want of a cache"
        lines.append(f"wrong on this device, and {fate}: {wrong}")
    if HALF_TYPES in found:
        lines.append("half types are wrong on this device: use precision fp32")
    if PORTABLE in found:
        subjects = {each.check.subject for each in exam.findings if each.culprit == PORTABLE}
        lines.append(
            f"even the portable kernels are wrong (on {', '.join(sorted(subjects))}), so no "
            "variant is to blame there: do not use this driver"
        )
    faults = (each for each in exam.findings if each.result.is_fault and not each.culprit)
    lines += [f"{each.check} fails, and no single part is to blame" for each in faults]
    lines += [f"measuring the {step} {kind}" for step, kind in exam.lost.items()]
    if exam.flush_changes_outputs:
        lines.append("the outputs change with the flush policy")
    return lines
