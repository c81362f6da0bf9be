"""A partition's program, joined with the names of the model's nodes."""

from collections.abc import Iterable
from dataclasses import dataclass

from clpace import _core
from clpace_tools.runner import ClpaceRunner


@dataclass(frozen=True)
class CompiledPartition:
    number: int
    program: _core.Program
    node_names: list[str]

    def nodes(self, origins: Iterable[int]) -> list[str]:
        return [self.node_names[origin] for origin in origins]

    def kernel_files(self) -> dict[str, str]:
        """Each kernel's source by its file name, in order. No name from the model is in either."""
        variants = {launch.kernel: launch.variant for launch in self.program.launches}
        return {
            f"partition{self.number}-kernel{index}-{variants[index]}.cl": source
            for index, source in enumerate(self.program.kernels)
        }

    def describe(self) -> dict[str, object]:
        graph = [
            {
                "value": operation.value,
                "operation": operation.name,
                "attributes": operation.attributes,
                "operands": operation.operands,
                "type": operation.type,
                "shape": operation.shape,
                "is_output": operation.is_output,
                "nodes": self.nodes(operation.origins),
            }
            for operation in self.program.graph
        ]
        launches = [
            {
                "signature": launch.signature,
                "kernel": launch.kernel,
                "variant": launch.variant,
                "choice": launch.choice,
                "chosen_by": launch.chosen_by,
                "group_size": launch.group_size,
                "groups": launch.groups,
                "after": launch.after,
                "values": launch.values,
                "nodes": self.nodes(launch.origins),
            }
            for launch in self.program.launches
        ]
        return {"graph": graph, "launches": launches, "kernels": list(self.kernel_files())}


def compiled_partitions(runner: ClpaceRunner) -> list[CompiledPartition]:
    """Leaves out a partition that has no launch, or has not been planned."""
    reports = [report for report in runner.partitions() if report["launches"]]
    return [
        CompiledPartition(
            number, _core.program(report["id"]), [node["name"] for node in report["nodes_taken"]]
        )
        for number, report in enumerate(reports)
    ]
