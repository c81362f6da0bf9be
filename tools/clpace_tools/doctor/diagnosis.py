"""Runs the checks, and finds what is to blame for each one that fails."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clpace_tools.doctor.attempt import Result
from clpace_tools.doctor.checks import AVOIDABLE, HALF_TYPES, PORTABLE, VARIANTS, Check

Attempt = Callable[[Check, frozenset[str]], Result]  # with those names avoided


@dataclass(frozen=True)
class Finding:
    check: Check
    result: Result
    culprit: str | None = None

    def describe(self) -> dict[str, object]:
        agreement = self.result.agreement.describe() if self.result.agreement else {}
        return {
            **vars(self.check),
            "verdict": self.result.verdict,
            "error": agreement.get("error"),
            "limit": agreement.get("tolerance"),
            "choices": list(self.result.choices),
            "culprit": self.culprit,
        }


def diagnose(checks: Iterable[Check], attempt: Attempt) -> Iterator[Finding]:
    """Later checks avoid what earlier ones found wrong, so that one fault is blamed once."""
    found: set[str] = set()
    for check in checks:
        if check.target in found or (check.is_half and HALF_TYPES in found):
            yield Finding(check, Result("skipped"))
            continue
        avoided = AVOIDABLE & found
        result = attempt(check, avoided)
        culprit = _blame(check, result, avoided, attempt) if result.is_fault else None
        if culprit is not None:
            found.add(culprit)
        yield Finding(check, result, culprit)


def culprits(findings: Iterable[Finding]) -> list[str]:
    return sorted({finding.culprit for finding in findings if finding.culprit})


def to_avoid(findings: Sequence[Finding], earlier: frozenset[str]) -> frozenset[str]:
    """What was avoided stays so, until all of its checks are right."""
    passed = {each.check.target for each in findings if each.result.verdict == "right"}
    doubted = {each.check.target for each in findings if each.result.verdict != "right"}
    return (earlier - (passed - doubted)) | (AVOIDABLE & set(culprits(findings)))


def _blame(check: Check, result: Result, avoided: frozenset[str], attempt: Attempt) -> str | None:
    """A suspect is guilty only if the same model is right without it."""
    if (
        check.target == HALF_TYPES
        and not attempt(replace(check, precision="fp32"), avoided).is_fault
    ):
        return HALF_TYPES
    if attempt(check, AVOIDABLE).is_fault:
        return PORTABLE
    if check.target in VARIANTS:
        return check.target
    for suspect in dict.fromkeys([check.target, *result.variants]):
        if suspect in AVOIDABLE and not attempt(check, avoided | {suspect}).is_fault:
            return suspect
    return None
