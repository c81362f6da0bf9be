"""`clpace run`."""

from collections import defaultdict
from collections.abc import Sequence

from clpace_tools.checking.verdict import Verdict, examine
from clpace_tools.errors import CommandError
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.gain import gain_if_small
from clpace_tools.output import dimensions, print_facts, print_json, print_table, printable
from clpace_tools.runner import ClpaceRunner, Report, require_partition
from clpace_tools.summary import summarize
from clpace_tools.workload import load_workload

_NAMES_SHOWN = 3


def run(
    model: ModelArgument, model_flags: ModelFlags, options: Options, as_json: JsonFlag = False
) -> None:
    """Run a model, check it against the CPU runtime, and say what ran where."""
    workload = load_workload(model, model_flags)
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    verdict = examine(workload, options, runner)
    partitions, nodes_left = runner.partitions(), runner.nodes_left()
    gain = gain_if_small(workload, options, runner) if verdict.holds else None
    shapes = [output.shape for output in runner.first_outputs]
    if as_json:
        print_json(
            "run",
            **workload.describe(),
            outputs=shapes,
            **verdict.describe(),
            speed=gain and gain.describe(),
            partitions=partitions,
            nodes_left=nodes_left,
        )
    else:
        _print_nodes(nodes_left, "Left to the CPU: not supported", stranded=False)
        _print_nodes(nodes_left, "Left to the CPU: supported, but stranded", stranded=True)
        if runner.has_launched():
            print_facts(
                {
                    "Model": workload.title(),
                    **summarize(partitions),
                    "Outputs": ", ".join(map(dimensions, shapes)),
                    **_facts(verdict),
                    **({"Speed": gain} if gain else {}),
                }
            )
    require_partition(workload.model, runner)
    if not verdict.holds:
        where = f", first at {verdict.divergence}" if verdict.divergence else ""
        raise CommandError(printable(f"{model} {verdict.agreement}{where}"))


def _facts(verdict: Verdict) -> dict[str, object]:
    calls = f", over {verdict.calls} calls" * (verdict.calls > 1)
    facts = {
        "Check": f"{verdict.agreement}{calls}",
        "First wrong": verdict.divergence,
        "Note": verdict.note,
    }
    return {label: fact for label, fact in facts.items() if fact}


def _print_nodes(nodes: Sequence[Report], title: str, *, stranded: bool) -> None:
    groups = defaultdict(list)
    for node in nodes:
        if node["stranded"] == stranded:
            groups[node["op"], node["reason"]].append(node["name"])
    rows = [
        (
            op,
            len(names),
            reason,
            ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN),
        )
        for (op, reason), names in groups.items()
    ]
    if rows:
        print_table(["Operator", "Count", "Reason", "Nodes"], rows, title, ["Count"])
