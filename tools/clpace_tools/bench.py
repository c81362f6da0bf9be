"""`clpace bench`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from clpace_tools import timing
from clpace_tools.agreement import Agreement
from clpace_tools.flags import MODEL_HELP, JsonFlag, ModelFlags, Options
from clpace_tools.output import duration, print_facts, print_json, print_table
from clpace_tools.peers.process import PeerProcess
from clpace_tools.peers.registry import PEERS, select_peers
from clpace_tools.runner import ClpaceRunner, Report, require_partition
from clpace_tools.summary import summarize
from clpace_tools.timing import Timing
from clpace_tools.workload import Workload, load_workload

_AGAINST_HELP = f"Peers to time too, separated by commas: all, or any of {', '.join(PEERS)}."


@dataclass(frozen=True)
class _Entry:
    """One engine's result on one model."""

    name: str
    device: str
    timing: Timing
    agreement: Agreement

    def describe(self) -> dict[str, object]:
        check = self.agreement.describe()
        return {"name": self.name, "device": self.device, **vars(self.timing), "check": check}


@dataclass(frozen=True)
class _Result:
    workload: Workload
    partitions: list[Report]
    ours: _Entry
    peers: list[_Entry]
    failures: dict[str, str]  # why each remaining peer has no time

    def speedup(self, peer: _Entry) -> float:
        return peer.timing.median_us / self.ours.timing.median_us

    def describe(self) -> dict[str, object]:
        peers = [{**peer.describe(), "speedup": self.speedup(peer)} for peer in self.peers]
        failures = [{"name": name, "failure": reason} for name, reason in self.failures.items()]
        return {
            **self.workload.describe(),
            "clpace": self.ours.describe(),
            "peers": peers + failures,
            "partitions": self.partitions,
        }


def bench(
    models: Annotated[list[str], typer.Argument(help=MODEL_HELP, show_default=False)],
    model_flags: ModelFlags,
    options: Options,
    runs: Annotated[int, typer.Option(min=1, help="Timed runs of each engine.")] = 100,
    against: Annotated[list[str] | None, typer.Option(help=_AGAINST_HELP)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time models from host array in to host array out, alone or against other engines."""
    names = [name.strip() for text in against or [] for name in text.split(",")]
    # Everything that can be bad input is found before anything is timed.
    workloads = [load_workload(model, model_flags) for model in models]
    lineups = [select_peers(names, workload.model) for workload in workloads]
    results = []
    with ExitStack() as stack:
        processes = {name: stack.enter_context(PeerProcess(name)) for name in set().union(*lineups)}
        for workload, lineup in zip(workloads, lineups, strict=True):
            peers = [processes[name] for name in lineup]
            results.append(_measure(workload, options, peers, runs))
            if not as_json:
                _print(results[-1])
    if as_json:
        print_json("bench", results=[result.describe() for result in results])
    for result in results:
        result.ours.agreement.require(result.workload.model.name)


def _measure(
    workload: Workload, options: Options, peers: Sequence[PeerProcess], runs: int
) -> _Result:
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    require_partition(workload.model, runner)
    for peer in peers:
        peer.load(workload, options)
    timing.warm_up(runner.infer, runner.is_settled)

    samplers: dict[str, timing.Sampler] = {"clpace": partial(timing.sample, runner.infer)}
    samples = timing.interleave(samplers | {peer.name: peer.sample for peer in peers}, runs)

    # Outputs are checked last, so that they come from the path that was timed.
    partitions = runner.reports()
    agreement = workload.check(runner.infer(), half=options.is_half)
    ours = _Entry("clpace", partitions[0]["device"], Timing.of(samples["clpace"]), agreement)
    entries, failures = [], {}
    for peer in peers:
        outputs = peer.outputs()
        if peer.failure is None:
            agreement = workload.check(outputs, half=peer.is_half)
            entries.append(_Entry(peer.name, peer.device, Timing.of(samples[peer.name]), agreement))
        else:
            failures[peer.name] = peer.failure
    return _Result(workload, partitions, ours, entries, failures)


def _print(result: _Result) -> None:
    print_facts(
        {
            "Model": result.workload.title(),
            **summarize(result.partitions),
            "Latency": result.ours.timing,
            "Check": result.ours.agreement,
        }
    )
    if result.peers:
        rows = [
            (
                entry.name,
                duration(entry.timing.median_us),
                entry.timing.spread(),
                f"{result.speedup(entry):.2f}x",
                f"{entry.agreement.error:.0e}{'' if entry.agreement.holds else ' DIFFERS'}",
                entry.device,
            )
            for entry in [result.ours, *result.peers]
        ]
        numeric = ["Median", "Middle 80%", "Relative", "Error"]
        print_table(["Engine", *numeric, "Device"], rows, numeric=numeric)
    if result.failures:
        print_table(["Not timed", "Reason"], result.failures.items())
