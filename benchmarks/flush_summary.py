"""Prints the results of flush.py against its targets. Also takes its JSON files as arguments."""

import json
import sys
from pathlib import Path
from typing import Any

Cell = dict[str, Any]

_HEADER = (
    f"{'model':14} {'costs':16} {'best':>5} {'µs':>7} |{'adapt':>6}{'pred':>6}{'period':>7}"
    f"{'live':>6} |{'never':>6}{'2':>6}{'10':>6}{'24':>6}{'doubl':>6} |{'error':>6}{'noise':>6}"
    " cold change learn"
)
_LEGEND = """adapt, period, live: % slower than the best fixed period; pred: the same, predicted.
never to doubl: % slower than adaptive. error: mean % between prediction and sweep.
noise: % between two interpreters that never flush.
cold, change: inferences to settle. live is the interpreter whose costs changed.
learn: the slowest inference while learning, over a settled one."""


def print_summary(cells: list[Cell]) -> bool:
    """Returns whether every target was met."""
    print(cells[0]["device"], _HEADER, sep="\n")
    missed = [_print_row(cell) for cell in cells]
    print(_LEGEND, f"{missed.count([])} of {len(cells)} settings meet every target.", sep="\n")
    return not any(missed)


def _print_row(cell: Cell) -> list[str]:
    medians = {policy: timing["median_us"] for policy, timing in cell["final"].items()}
    ratios = cell.get("to_adaptive", medians)
    best = min((p for p in ratios if p.isdigit() or p == "never"), key=ratios.__getitem__)

    def slower(policy: str, than: str = best) -> float:
        return float(100 * (ratios[policy] / ratios[than] - 1))

    predicted = {point["policy"]: point["predicted_us"] for point in cell["sweep"]}
    least = min(us for policy, us in predicted.items() if policy.isdigit() or policy == "never")
    expected = 100 * (predicted["adaptive"] / least - 1)
    defers = cell["at_end"]["adaptive"][0]["costs"]["defers"]
    change = cell.get("runs_after_change", 0)
    slowest = cell["slowest_learning_us"] / medians["adaptive"]
    targets = {
        "adaptive": slower("adaptive") <= 2 if defers else slower("adaptive", "never") <= 1,
        "gain": expected > -1 or slower("adaptive") < 0,
        "period": slower("period") <= 5,
        "live": slower("live") <= 2,
        "error": cell["mean_error"] <= 0.05,
        "learning": slowest <= 2,
        "counts": cell["counts_agree"],
        "outputs": cell["identical"],
    }
    missed = [name for name, is_met in targets.items() if not is_met]
    others = "".join(
        f"{slower(p, 'adaptive'):6.1f}" for p in ("never", "2", "10", "24", "doubling")
    )
    print(
        f"{cell['model'][:14]:14} {cell['costs']:16} {best:>5} {medians[best]:7.0f} |"
        f"{slower('adaptive'):6.1f}{expected:6.1f}{slower('period'):7.1f}{slower('live'):6.1f} |"
        f"{others} |{100 * cell['mean_error']:6.1f}{abs(slower('twin', 'never')):6.1f}",
        f"{cell['cold_runs']:4} {change:6} {slowest:5.1f}",
        *(["MISSED", *missed] if missed else []),
    )
    return missed


if __name__ == "__main__":
    files = [json.loads(Path(name).read_text()) for name in sys.argv[1:]]
    sys.exit(0 if print_summary([cell for file in files for cell in file["cells"]]) else 1)
