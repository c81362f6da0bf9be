"""`clpace tune`."""

import dataclasses
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer
from clpace.library import call
from rich.progress import BarColumn, Progress, TextColumn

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
_COMPARISON_RUNS = 60
# The rest of the budget goes to the run-offs and to timing the models.
_SEARCH_SHARE = 0.8


@dataclasses.dataclass(frozen=True)
class _Outcome:
    workload: Workload
    kernels: list[dict[str, Any]]
    before: timing.Timing
    after: timing.Timing
    correct: bool

    @property
    def improved(self) -> bool:
        return self.correct and self.after.median_us <= self.before.median_us

    def signatures(self) -> set[str]:
        return {kernel["signature"] for kernel in self.kernels}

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
    ceilings = probe(device)

    # Candidates are built in a scratch folder, so that they do not crowd the user's cache.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = dataclasses.replace(options, cache_dir=folder)
        subjects = [_open(workload, scratch) for workload in workloads]
        layers = layers_of(report for runner in subjects for report in runner.reports())
        store.resume(layers)
        interrupted = _search(layers, store, scratch, deadline)
        winners = _winners(layers)
        store.write_measurements(layers)
        TuningStore(scratch.given()).write_entries(earlier | winners)
        outcomes = [_compare(workload, options, scratch) for workload in workloads]

    # Layers can be shared, and a model that did not gain keeps every kernel that it had.
    vetoed = set().union(*(o.signatures() for o in outcomes if not o.improved))
    kept = {signature: entry for signature, entry in winners.items() if signature not in vetoed}
    store.write_entries(store.entries() | kept)
    summary = {
        "device": device["name"],
        "file": str(store.path),
        "interrupted": interrupted,
        "layers": len(layers),
        "layers_kept": len(kept),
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
                total = duration(sum(layer.weight() for layer in measured))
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


def _winners(layers: Sequence[Layer]) -> Entries:
    entries = {}
    for layer in layers:
        if choice := confirm(layer):
            facts = {"source": layer.sources[choice], "us": layer.times[choice]}
            entries[layer.signature] = {"choice": choice, **facts}
    return entries


def _compare(workload: Workload, current: Options, proposed: Options) -> _Outcome:
    runners = {"before": _open(workload, current), "after": _open(workload, proposed)}
    for runner in runners.values():
        timing.warm_up(runner.infer, runner.is_settled)
    samplers = {name: partial(timing.sample, runner.infer) for name, runner in runners.items()}
    samples = timing.interleave(samplers, _COMPARISON_RUNS)
    agreement = compare(runners["after"].infer(), runners["before"].infer(), half=current.is_half)
    kernels = [kernel for report in runners["after"].reports() for kernel in report["kernels"]]
    before, after = (timing.Timing.of(samples[name]) for name in runners)
    return _Outcome(workload, kernels, before, after, agreement.holds)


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
            "Ceilings": ceilings or "not measured: pyopencl is missing or does not list the device",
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
