"""Finds the first node of a model whose result is wrong.

A probe cuts the model's list of nodes in two, makes outputs of the tensors that cross the cut, and
checks them. The other nodes stay fused as they were, so a fault of a fused kernel still shows.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from clpace_tools.agreement import Agreement
from clpace_tools.checking.cpu_paths import last_of
from clpace_tools.checking.outline import Node, Outline, Tensor
from clpace_tools.errors import CommandError, one_line
from clpace_tools.flags import Options
from clpace_tools.model import Model
from clpace_tools.runner import ClpaceRunner
from clpace_tools.workload import Workload


@dataclass(frozen=True)
class Divergence:
    node: Node
    agreement: Agreement  # of the tensors that cross the cut after it

    def describe(self) -> dict[str, object]:
        return {"name": self.node.name, "op": self.node.op, "check": self.agreement.describe()}

    def __str__(self) -> str:
        return f"{self.node.op} '{self.node.name}'"


def first_divergence(workload: Workload, options: Options) -> Divergence:
    """Bisects a workload that failed its check. Raises CommandError if it cannot."""
    try:
        outline = _outline(workload.model)
        nodes = _fed_by_inputs(outline)
        found, right, wrong = None, 0, len(nodes) + 1  # counts of nodes before a cut
        while wrong - right > 1:
            cut = (right + wrong) // 2
            agreement = _probe(workload, options, outline, _crossing(nodes, cut, outline.outputs))
            if agreement.holds or agreement.is_empty:
                right = cut
            else:
                found, wrong = Divergence(nodes[cut - 1], agreement), cut
    except Exception as error:  # the runtimes' and protobuf's exceptions share no narrower base
        raise CommandError(one_line(error)) from error
    if found is None:
        raise CommandError("the difference did not show again")
    return found


def _outline(model: Model) -> Outline:
    if model.is_ort_format:
        raise CommandError("that takes the .onnx file")
    if model.format == "onnx":
        from clpace_tools.checking.onnx_file import outline
    else:
        from clpace_tools.checking.tflite_file import outline
    return outline(model)


def _fed_by_inputs(outline: Outline) -> list[Node]:
    """The other nodes prepare weights, which must stay constants."""
    fed, nodes = set(outline.inputs), []
    for node in outline.nodes:
        if fed.intersection(node.inputs):
            fed.update(node.outputs)
            nodes.append(node)
    return nodes


def _crossing(nodes: Sequence[Node], cut: int, outputs: Sequence[Tensor]) -> list[Tensor]:
    needed = set(outputs).union(*(node.inputs for node in nodes[cut:]))
    return [tensor for node in nodes[:cut] for tensor in node.outputs if tensor in needed]


def _probe(
    workload: Workload, options: Options, outline: Outline, tensors: Sequence[Tensor]
) -> Agreement:
    added = [tensor for tensor in tensors if tensor not in outline.outputs]
    model = dataclasses.replace(workload.model, content=outline.with_outputs(added))
    probe = workload.of_copy(model, list(map([*outline.outputs, *added].index, tensors)))
    runner = ClpaceRunner(model, probe.inputs, dataclasses.replace(options, log_level="error"))
    outputs = last_of(runner.infer, probe.calls - 1) if probe.calls > 1 else runner.first_outputs
    return probe.check_under(options, outputs)
