"""Times models on clpace, in turns with other engines."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from clpace_tools import timing
from clpace_tools.agreement import Agreement
from clpace_tools.flags import Options
from clpace_tools.gain import Gain, gain_of
from clpace_tools.moved import former_command
from clpace_tools.peers.process import PeerProcess
from clpace_tools.peers.registry import select_peers
from clpace_tools.runner import Report
from clpace_tools.timing import Timing
from clpace_tools.workload import Workload


@dataclass(frozen=True)
class Entry:
    """One engine's result on one model."""

    name: str
    device: str
    timing: Timing
    agreement: Agreement

    def describe(self) -> dict[str, object]:
        check = self.agreement.describe()
        return {"name": self.name, "device": self.device, **vars(self.timing), "check": check}


@dataclass(frozen=True)
class Result:
    workload: Workload
    partitions: list[Report]
    ours: Entry
    peers: list[Entry]
    failures: dict[str, str]  # why each remaining peer has no time
    gain: Gain

    def speedup(self, peer: Entry) -> float:
        return peer.timing.median_us / self.ours.timing.median_us

    def describe(self) -> dict[str, object]:
        peers = [{**peer.describe(), "speedup": self.speedup(peer)} for peer in self.peers]
        failures = [{"name": name, "failure": reason} for name, reason in self.failures.items()]
        return {
            **self.workload.describe(),
            "clpace": self.ours.describe(),
            "peers": peers + failures,
            "speed": self.gain.describe(),
            "partitions": self.partitions,
        }


def time_workloads(
    workloads: Sequence[Workload], options: Options, peer_names: Sequence[str], runs: int
) -> Iterator[Result]:
    # Everything that can be bad input is found before anything is timed.
    lineups = [select_peers(peer_names, workload.model) for workload in workloads]
    with ExitStack() as stack:
        processes = {name: stack.enter_context(PeerProcess(name)) for name in set().union(*lineups)}
        for workload, lineup in zip(workloads, lineups, strict=True):
            yield _measure(workload, options, [processes[name] for name in lineup], runs)


def _measure(
    workload: Workload, options: Options, peers: Sequence[PeerProcess], runs: int
) -> Result:
    runner = workload.open(options)
    for peer in peers:
        peer.load(workload, options)
    timing.warm_up(runner.infer, runner.is_settled)

    samplers: dict[str, timing.Sampler] = {"clpace": partial(timing.sample, runner.infer)}
    samples = timing.interleave(samplers | {peer.name: peer.sample for peer in peers}, runs)

    # Outputs are checked last, so that they come from the path that was timed.
    partitions = runner.partitions()
    agreement = workload.check_under(options, workload.outputs_of(runner))
    ours = Entry("clpace", partitions[0]["device"], Timing.of(samples["clpace"]), agreement)
    entries, failures = [], {}
    for peer in peers:
        outputs = peer.outputs(first=workload.has_state)
        if peer.failure is None:
            half_sums = options.sums_in_half and peer.name.startswith("clpace")
            agreement = workload.check(outputs, half=peer.is_half, half_sums=half_sums)
            entries.append(Entry(peer.name, peer.device, Timing.of(samples[peer.name]), agreement))
        else:
            failures[peer.name] = peer.failure
    gain = gain_of(workload, options, ours.timing)
    return Result(workload, partitions, ours, entries, failures, gain)


__getattr__ = former_command(__name__)
