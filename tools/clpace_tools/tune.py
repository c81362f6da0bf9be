"""`clpace tune`."""

import contextlib
import dataclasses
import shutil
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.progress import BarColumn, Progress, TextColumn

from clpace.library import call
from clpace_tools import timing
from clpace_tools.agreement import compare
from clpace_tools.flags import MODEL_HELP, JsonFlag, ModelFlags, Options
from clpace_tools.output import duration, print_facts, print_json, print_table, remarks
from clpace_tools.runner import ClpaceRunner, require_partition
from clpace_tools.tuning.layer import Layer, layers_of
from clpace_tools.tuning.probe import Ceilings, probe
from clpace_tools.tuning.search import confirm, search
from clpace_tools.tuning.store import Entries, TuningStore
from clpace_tools.workload import Workload, load_workload

_SAVE_EVERY_SECONDS = 5
_COMPARISON_SECONDS = 0.15
_LEAST_RUNS, _MOST_RUNS = 60, 300
# The rest of the budget goes to the run-offs and to timing the models.
_SEARCH_SHARE = 0.8


@dataclasses.dataclass(frozen=True)
class _Outcome:
    workload: Workload
    kernels: list[dict[str, Any]]
    signatures: set[str]  # of every entry that bears on the model
    before: timing.Timing
    after: timing.Timing
    correct: bool

    @property
    def improved(self) -> bool:
        return self.correct and self.after.median_us <= self.before.median_us

    def floor_us(self, ceilings: Ceilings | None) -> float | None:
        if ceilings is None:
            return None
        return sum(ceilings.floor_us(k["operations"], k["bytes"]) for k in self.kernels)


def tune(
    models: Annotated[list[str], typer.Argument(help=MODEL_HELP, show_default=False)],
    model_flags: ModelFlags,
    options: Options,
    budget: Annotated[float, typer.Option(min=1, help="Seconds to spend, roughly.")] = 90,
    as_json: JsonFlag = False,
) -> None:
    """Find the fastest kernels for the models on this device, and keep them for both runtimes."""
    deadline = time.monotonic() + _SEARCH_SHARE * budget
    workloads = [load_workload(model, model_flags) for model in models]
    store = TuningStore(options.given())
    earlier = store.entries()
    device = call("select_device", options=options.given())
    current = [_open(workload, options) for workload in workloads]
    for runner in current:
        timing.warm_up(runner.infer, runner.is_settled)
    ceilings = probe(device, (report for runner in current for report in runner.reports()))

    # Candidates are built in a scratch folder, so that they do not crowd the user's cache.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = dataclasses.replace(options, cache_dir=folder)
        with contextlib.suppress(OSError):  # they can be compiled again
            shutil.copytree(store.path.parents[1] / "programs", Path(folder, "programs"))
        subjects = [_open(workload, scratch) for workload in workloads]
        layers = layers_of(report for runner in subjects for report in runner.reports())
        store.resume(layers)
        interrupted = _search(layers, store, scratch, deadline)
        winners = _winners(layers, ceilings.launch_us if ceilings else 0)
        store.write_measurements(layers)
        searched = {layer.signature for layer in layers if layer.times}
        proposal = {key: entry for key, entry in earlier.items() if key not in searched} | winners
        TuningStore(scratch.given()).write_entries(proposal)
        for workload in workloads:
            proposal |= _replays_that_pay(workload, scratch)
        TuningStore(scratch.given()).write_entries(proposal)
        outcomes = [_compare(*each, scratch) for each in zip(workloads, current, strict=True)]

    # Layers can be shared, and a model that did not gain keeps every kernel that it had.
    vetoed = set().union(*(outcome.signatures for outcome in outcomes if not outcome.improved))
    kept = {key: entry for key, entry in proposal.items() if key not in vetoed}
    store.write_entries(kept | {key: entry for key, entry in earlier.items() if key in vetoed})
    summary = {
        "device": device["name"],
        "file": str(store.path),
        "interrupted": interrupted,
        "layers": len(layers),
        "layers_kept": len(kept.keys() & winners.keys()),
        "choices_measured": sum(len(layer.times) for layer in layers),
        "choices_rejected": sum(len(layer.rejected) for layer in layers),
    }
    if as_json:
        results = [_describe(outcome, ceilings) for outcome in outcomes]
        print_json("tune", **summary, ceilings=ceilings and vars(ceilings), results=results)
    else:
        _print(summary, ceilings, outcomes)


def _open(workload: Workload, options: Options) -> ClpaceRunner:
    runner = ClpaceRunner(workload.model, workload.inputs, options)
    require_partition(workload.model, runner)
    return runner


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


def _winners(layers: Sequence[Layer], launch_us: float) -> Entries:
    entries = {}
    for layer in layers:
        if (choice := confirm(layer)) and layer.pays(launch_us):
            facts = {"source": layer.sources[choice], "us": layer.times[choice]}
            entries[layer.signature] = {"choice": choice, **facts}
    return entries


def _replays_that_pay(workload: Workload, scratch: Options) -> Entries:
    """Where the driver has command buffers, tries the model with them."""
    plain = _open(workload, scratch)
    signatures = [r["replay_signature"] for r in plain.reports() if "replay_signature" in r]
    if not signatures:
        return {}
    entries = {signature: {"choice": "replay", "source": ""} for signature in signatures}
    store = TuningStore(scratch.given())
    store.write_entries(store.entries() | entries)
    replayed = _open(workload, scratch)
    before, after = _time_both(plain, replayed)
    identical = all(map(np.array_equal, plain.infer(), replayed.infer()))
    return entries if identical and after.p90_us < before.median_us else {}


def _compare(workload: Workload, old: ClpaceRunner, proposed: Options) -> _Outcome:
    new = _open(workload, proposed)
    before, after = _time_both(old, new)
    agreement = compare(new.infer(), old.infer(), half=proposed.is_half, slack=workload.slack)
    kernels = [kernel for report in new.reports() for kernel in report["kernels"]]
    signatures = set()
    for report in old.reports() + new.reports():
        signatures |= {k["signature"] for k in report["kernels"] + report["alternatives"]}
        signatures.add(report.get("replay_signature"))
    return _Outcome(workload, kernels, signatures, before, after, agreement.holds)


def _time_both(*runners: ClpaceRunner) -> list[timing.Timing]:
    for runner in runners:
        timing.warm_up(runner.infer, runner.is_settled)
    samplers = {runner: partial(timing.sample, runner.infer) for runner in runners}
    runs = _COMPARISON_SECONDS * 1e6 / min(samplers[runners[0]](3))
    samples = timing.interleave(samplers, int(np.clip(runs, _LEAST_RUNS, _MOST_RUNS)))
    return [timing.Timing.of(samples[runner]) for runner in runners]


def _describe(outcome: _Outcome, ceilings: Ceilings | None) -> dict[str, object]:
    return {
        **outcome.workload.describe(),
        "before": vars(outcome.before),
        "after": vars(outcome.after),
        "floor_us": outcome.floor_us(ceilings),
        "outputs_agree": outcome.correct,
        "kept": outcome.improved,
    }


def _print(summary: dict[str, Any], ceilings: Ceilings | None, outcomes: list[_Outcome]) -> None:
    print_facts(
        {
            "Device": summary["device"],
            "Ceilings": ceilings or "not measured",
            "Search": "{choices_measured} kernels timed for {layers} layers; "
            "{choices_rejected} failed or gave a wrong result".format_map(summary),
            "Kept": "{layers_kept} layers, in {file}".format_map(summary),
        }
    )
    rows = [
        (
            outcome.workload.model.name,
            duration(outcome.before.median_us),
            duration(outcome.after.median_us),
            duration(floor) if (floor := outcome.floor_us(ceilings)) else "",
            "kept" if outcome.improved else "slower" if outcome.correct else "outputs differ",
        )
        for outcome in outcomes
    ]
    numeric = ["Before", "After", "Floor"]
    print_table(["Model", *numeric, "Result"], rows, numeric=numeric)
