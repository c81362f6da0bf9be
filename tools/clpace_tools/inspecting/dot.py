"""Draws the graph in Graphviz's language, with a box around the work of each launch."""

from collections.abc import Iterator, Sequence

from clpace import _core
from clpace_tools.inspecting.partition import CompiledPartition
from clpace_tools.output import dimensions, printable
from clpace_tools.profiling.record import label_of

# Graphviz gives a meaning to these inside a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(partitions: Sequence[CompiledPartition]) -> str:
    lines = ["digraph model {", '  graph [fontname="sans-serif", labeljust=l]']
    lines.append('  node [fontname="sans-serif", shape=box, style=filled, fillcolor=white]')
    for partition in partitions:
        lines += (f"  {line}" for line in _partition(partition))
    return "\n".join([*lines, "}\n"])


def _partition(partition: CompiledPartition) -> Iterator[str]:
    def name(value: int) -> str:
        return f"p{partition.number}_v{value}"

    # Weights would double the number of boxes.
    shown = {
        op.value: op for op in partition.program.graph if op.name != "constant" or op.is_output
    }
    yield f"subgraph cluster_p{partition.number} {{"
    yield f"  label={_label(f'partition {partition.number}')}"
    for value, operation in shown.items():
        yield f"  {name(value)} [{_attributes(operation, partition.nodes(operation.origins))}]"
        operands = (operand for operand in operation.operands if operand in shown)
        yield from (f"  {name(operand)} -> {name(value)}" for operand in operands)
    unboxed = set(shown)  # Graphviz lets a node lie in one box only
    for index, launch in enumerate(partition.program.launches):
        members = sorted(unboxed.intersection(launch.values))
        unboxed.difference_update(members)
        yield f"  subgraph cluster_p{partition.number}_launch{index} {{"
        yield f"    label={_label(f'launch {index}: {launch.variant}')} bgcolor=aliceblue"
        yield from (f"    {name(value)}" for value in members)
        yield "  }"
    yield "}"


def _attributes(operation: _core.Operation, nodes: list[str]) -> str:
    lines = [
        f"%{operation.value} = {operation.name} {operation.attributes}".rstrip(),
        f"{operation.type} {dimensions(operation.shape)}",
    ]
    if nodes:
        lines.append(label_of(nodes))
    return f"label={_label(*lines)}" + ", peripheries=2" * operation.is_output


def _label(*lines: str) -> str:
    return '"' + "\\n".join(printable(line).translate(_ESCAPES) for line in lines) + '"'
