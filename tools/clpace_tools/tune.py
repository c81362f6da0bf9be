"""Tunes models: searches their layers, then keeps what makes each whole model faster."""

import contextlib
import dataclasses
import shutil
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import BarColumn, Progress, TextColumn

from clpace import _core
from clpace_tools import timing
from clpace_tools.avoid_file import AvoidFile
from clpace_tools.errors import BadInput
from clpace_tools.flags import Options
from clpace_tools.moved import former_command
from clpace_tools.output import duration, remarks
from clpace_tools.runner import ClpaceRunner, require_partition
from clpace_tools.scratch import scratch_folder
from clpace_tools.tuning.layer import Layer, layers_of
from clpace_tools.tuning.probe import Ceilings, probe
from clpace_tools.tuning.search import confirm, search
from clpace_tools.tuning.store import Entries, TuningStore
from clpace_tools.workload import Workload

_SAVE_EVERY_SECONDS = 5
_COMPARISON_SECONDS = 0.15
_LEAST_RUNS, _MOST_RUNS = 60, 300
# The rest of the budget goes to the run-offs and to timing the models.
_SEARCH_SHARE = 0.8
_OTHER_STORAGE = {"buffer": "image", "image": "buffer"}


@dataclasses.dataclass(frozen=True)
class Outcome:
    workload: Workload
    kernels: list[dict[str, Any]]
    signatures: set[str]  # of every entry that bears on the model
    before: timing.Timing
    after: timing.Timing
    correct: bool
    changed: bool  # otherwise both times are of the same kernels
    searched: bool  # some kernel was timed for it

    @property
    def improved(self) -> bool:
        return self.correct and self.after.median_us <= self.before.median_us

    @property
    def verdict(self) -> str:
        if not self.correct:
            return "outputs differ"
        if not self.changed:
            return "same kernels" if self.searched else "not tuned"
        return "kept" if self.improved else "slower"

    def floor_us(self, ceilings: Ceilings | None) -> float | None:
        if ceilings is None:
            return None
        return sum(ceilings.floor_us(k["operations"], k["bytes"]) for k in self.kernels)


@dataclasses.dataclass(frozen=True)
class Summary:
    device: str
    file: str
    interrupted: bool
    layers: int
    layers_kept: int
    choices_measured: int
    choices_rejected: int
    layers_not_reached: int  # that have choices, of which none was timed


@dataclasses.dataclass(frozen=True)
class Tuning:
    summary: Summary
    ceilings: Ceilings | None
    outcomes: list[Outcome]


def tune_workloads(workloads: Sequence[Workload], options: Options, seconds: float) -> Tuning:
    """Searches for about that long, and stores the choices that made the models faster."""
    store = TuningStore(options.given())
    earlier = store.entries()
    avoided = _avoided(options)
    device = _core.select_device(options.given())
    current = [workload.open(options) for workload in workloads]
    for runner in current:
        timing.warm_up(runner.infer, runner.is_settled)
    ceilings = probe(
        _core.devices()[device.index], (report for runner in current for report in runner.reports())
    )

    # Candidates are built in a scratch folder, so that they do not crowd the user's cache.
    with scratch_folder() as folder:
        scratch = dataclasses.replace(options, cache_dir=folder)
        with contextlib.suppress(OSError):  # they can be compiled again
            shutil.copytree(store.path.parents[1] / "programs", Path(folder, "programs"))
        AvoidFile(scratch.given()).write(avoided)
        storages = _choose_storages(workloads, earlier, scratch)
        TuningStore(scratch.given()).write_entries(storages)
        subjects = [workload.open(scratch) for workload in workloads]
        layers = layers_of((report for runner in subjects for report in runner.reports()), avoided)
        store.resume(layers)
        interrupted = _search(layers, store, scratch, time.monotonic() + _SEARCH_SHARE * seconds)
        winners = _winners(layers, earlier, ceilings.launch_us if ceilings else 0)
        store.write_measurements(layers)
        searched = {layer.signature for layer in layers if layer.times}
        proposal = {key: entry for key, entry in earlier.items() if key not in searched}
        proposal |= storages | winners
        TuningStore(scratch.given()).write_entries(proposal)
        for workload in workloads:
            proposal |= _replays_that_pay(workload, scratch)
        TuningStore(scratch.given()).write_entries(proposal)
        outcomes = [
            _compare(*each, scratch, searched) for each in zip(workloads, current, strict=True)
        ]

    # Layers can be shared, and a model that did not gain keeps every kernel that it had.
    vetoed = set().union(*(outcome.signatures for outcome in outcomes if not outcome.improved))
    kept = {key: entry for key, entry in proposal.items() if key not in vetoed}
    store.update_entries(
        earlier, kept | {key: entry for key, entry in earlier.items() if key in vetoed}
    )
    summary = Summary(
        device=device.name,
        file=str(store.path),
        interrupted=interrupted,
        layers=len(layers),
        layers_kept=len(kept.keys() & winners.keys()),
        choices_measured=sum(len(layer.times) for layer in layers),
        choices_rejected=sum(len(layer.rejected) for layer in layers),
        layers_not_reached=sum(bool(x.offered) and not (x.times or x.rejected) for x in layers),
    )
    return Tuning(summary, ceilings, outcomes)


def _avoided(options: Options) -> frozenset[str]:
    try:
        return AvoidFile(options.given()).read()
    except BadInput as error:
        raise BadInput(f"{error}. Run clpace doctor to write it again") from error


def _choose_storages(workloads: Sequence[Workload], earlier: Entries, scratch: Options) -> Entries:
    """Returns the entries that say where these models keep their activations."""
    store = TuningStore(scratch.given())
    chosen: Entries = {}
    for workload in workloads:
        store.write_entries(earlier | chosen)
        present = workload.open(scratch)
        others = {
            report["storage_signature"]: {"choice": _OTHER_STORAGE[report["storage"]], "source": ""}
            for report in present.reports()
            if "storage_signature" in report
        }
        chosen = {key: earlier[key] for key in others if key in earlier} | chosen
        store.write_entries(earlier | chosen | others)
        if others and _other_storage_pays(workload, present, scratch):
            chosen |= others
    return chosen


def _other_storage_pays(workload: Workload, present: ClpaceRunner, proposed: Options) -> bool:
    other = ClpaceRunner(workload.model, workload.inputs, proposed)
    # The option, the avoid file and a driver's refusal all outrank an entry.
    if [r["storage"] for r in other.reports()] == [r["storage"] for r in present.reports()]:
        return False
    before, after = _time_both(present, other)
    return _agree(workload, present, other, proposed) and _wins_beyond_noise(before, after)


def _search(layers: Sequence[Layer], store: TuningStore, options: Options, deadline: float) -> bool:
    """Returns whether the user interrupted it."""
    start = saved = time.monotonic()
    columns = BarColumn(), TextColumn("{task.description}")
    try:
        with Progress(*columns, console=remarks, transient=True) as progress:
            bar = progress.add_task("compiling", total=max(deadline - start, 1))
            for _ in search(layers, options.given(), deadline):
                measured = [layer for layer in layers if layer.times]
                total = duration(sum(x.weight() for x in measured if not x.replaces))
                status = f"{len(measured)} of {len(layers)} layers, {total} in their kernels"
                progress.update(bar, completed=time.monotonic() - start, description=status)
                if time.monotonic() > saved + _SAVE_EVERY_SECONDS:
                    store.write_measurements(layers)
                    saved = time.monotonic()
    except KeyboardInterrupt:
        store.write_measurements(layers)
        remarks.print("Interrupted: checking what was found. The same command resumes from here.")
        return True
    return False


def _winners(layers: Sequence[Layer], earlier: Entries, launch_us: float) -> Entries:
    # A fusion is judged against its parts, so every layer is timed again first.
    choices = [confirm(layer, earlier.get(layer.signature, {}).get("choice")) for layer in layers]
    entries = {}
    for layer, choice in zip(layers, choices, strict=True):
        if choice and layer.pays(launch_us):
            facts = {"source": layer.sources[choice], "us": layer.times[choice]}
            entries[layer.signature] = {"choice": choice, **facts}
    return entries


def _replays_that_pay(workload: Workload, scratch: Options) -> Entries:
    """Where the driver has command buffers, tries the model with them."""
    plain = workload.open(scratch)
    signatures = [r["replay_signature"] for r in plain.reports() if "replay_signature" in r]
    if not signatures:
        return {}
    entries = {signature: {"choice": "replay", "source": ""} for signature in signatures}
    store = TuningStore(scratch.given())
    store.write_entries(store.entries() | entries)
    replayed = workload.open(scratch)
    before, after = _time_both(plain, replayed)
    identical = all(map(np.array_equal, workload.outputs_of(plain), workload.outputs_of(replayed)))
    return entries if identical and _wins_beyond_noise(before, after) else {}


def _compare(
    workload: Workload, old: ClpaceRunner, proposed: Options, searched: set[str]
) -> Outcome:
    new = ClpaceRunner(workload.model, workload.inputs, proposed)
    require_partition(workload.model, new)
    before, after = _time_both(old, new)
    correct = _agree(workload, old, new, proposed)
    kernels = [kernel for report in new.reports() for kernel in report["kernels"]]
    signatures = set()
    for report in old.reports() + new.reports():
        signatures |= {k["signature"] for k in report["kernels"] + report["alternatives"]}
        signatures |= {report.get("replay_signature"), report.get("storage_signature")}
    changed = _what_runs(old) != _what_runs(new)
    return Outcome(
        workload, kernels, signatures, before, after, correct, changed, bool(searched & signatures)
    )


def _what_runs(runner: ClpaceRunner) -> list[object]:
    return [
        (it["storage"], it["replays"], [(k["signature"], k["variant"]) for k in it["kernels"]])
        for it in runner.reports()
    ]


def _agree(workload: Workload, old: ClpaceRunner, new: ClpaceRunner, options: Options) -> bool:
    as_before = dataclasses.replace(workload, expected=workload.outputs_of(old))
    return as_before.check_under(options, workload.outputs_of(new)).holds


def _wins_beyond_noise(before: timing.Timing, after: timing.Timing) -> bool:
    return after.p90_us < before.median_us


def _time_both(*runners: ClpaceRunner) -> list[timing.Timing]:
    for runner in runners:
        timing.warm_up(runner.infer, runner.is_settled)
    samplers = {runner: partial(timing.sample, runner.infer) for runner in runners}
    runs = _COMPARISON_SECONDS * 1e6 / min(samplers[runners[0]](3))
    samples = timing.interleave(samplers, int(np.clip(runs, _LEAST_RUNS, _MOST_RUNS)))
    return [timing.Timing.of(samples[runner]) for runner in runners]


__getattr__ = former_command(__name__)
