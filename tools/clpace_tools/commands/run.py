"""`clpace run`."""

from collections import defaultdict

from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.output import dimensions, print_facts, print_json, print_table
from clpace_tools.runner import ClpaceRunner, require_partition
from clpace_tools.summary import summarize
from clpace_tools.workload import load_workload

_NAMES_SHOWN = 3


def run(
    model: ModelArgument, model_flags: ModelFlags, options: Options, as_json: JsonFlag = False
) -> None:
    """Run a model once, check it against the CPU runtime, and say what ran where."""
    workload = load_workload(model, model_flags)
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    agreement = workload.check_under(options, runner.first_outputs)
    reports = runner.reports()
    shapes = [output.shape for output in runner.first_outputs]
    if as_json:
        print_json(
            "run",
            **workload.describe(),
            outputs=shapes,
            check=agreement.describe(),
            partitions=reports,
            nodes_left=runner.nodes_left(),
        )
    else:
        _print_nodes_left(runner.nodes_left())
        if reports:
            print_facts(
                {
                    "Model": workload.title(),
                    **summarize(reports),
                    "Outputs": ", ".join(map(dimensions, shapes)),
                    "Check": agreement,
                }
            )
    require_partition(workload.model, runner)
    agreement.require(model)


def _print_nodes_left(nodes: list[dict[str, str]]) -> None:
    groups = defaultdict(list)
    for node in nodes:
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
        print_table(["Operator", "Count", "Reason", "Nodes"], rows, "Left to the CPU", ["Count"])
