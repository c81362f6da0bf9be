"""The check that `clpace run` makes."""

import re
from dataclasses import dataclass

import numpy as np

from clpace_tools.agreement import Agreement
from clpace_tools.checking.cpu_paths import last_of
from clpace_tools.checking.divergence import Divergence, first_divergence
from clpace_tools.errors import CommandError
from clpace_tools.flags import Options
from clpace_tools.output import remarks
from clpace_tools.runner import ClpaceRunner
from clpace_tools.workload import Workload

_CALLS_WITH_STATE = 4
# Their results jump where two values are nearly equal.
_CHOOSING_OPERATORS = re.compile(
    "topk|arg_?(max|min)|nonzero|non_?max|greater|less|round|floor|ceil|postprocess", re.IGNORECASE
)


@dataclass(frozen=True)
class Verdict:
    agreement: Agreement
    has_launched: bool  # otherwise the CPU was compared with itself
    calls: int
    divergence: Divergence | None = None
    note: str | None = None

    @property
    def holds(self) -> bool:
        return self.agreement.holds and self.has_launched

    def describe(self) -> dict[str, object]:
        more = {"agrees": self.holds, "calls": self.calls, "note": self.note}
        return {
            "check": self.agreement.describe() | more,
            "first_divergence": self.divergence and self.divergence.describe(),
        }


def examine(workload: Workload, options: Options, runner: ClpaceRunner) -> Verdict:
    """For a runner that has made only its first call."""
    agreement = workload.check_under(options, runner.first_outputs)
    if agreement.holds and workload.has_state:
        workload = workload.after(_CALLS_WITH_STATE)
        agreement = workload.check_under(options, last_of(runner.infer, _CALLS_WITH_STATE - 1))
    divergence, note = None, None
    if agreement.holds:
        if not any(map(np.any, workload.expected)):
            note = "every output is zero, which proves little. Give --input real data"
    elif runner.has_launched() and not agreement.is_empty:
        try:
            with remarks.status("Looking for the first wrong node"):
                divergence = first_divergence(workload, options)
            if _CHOOSING_OPERATORS.search(divergence.node.op):
                note = "that node's inputs agree, and a near tie may rightly fall the other way"
        except CommandError as error:
            note = f"the first wrong node was not found: {error}"
    return Verdict(agreement, runner.has_launched(), workload.calls, divergence, note)
