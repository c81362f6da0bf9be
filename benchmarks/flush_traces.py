"""Records what the host sees of one model at every flush period, for tests/native to replay."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import typer

from clpace import _core
from clpace_tools import timing
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.runner import ClpaceRunner
from clpace_tools.sweep_experiment import longest_partition, open_runner
from clpace_tools.workload import load_workload


def record(runner: ClpaceRunner, traces: list[dict[str, Any]], runs: int) -> list[float]:
    (report,) = runner.reports()
    runner.infer()  # wakes the threads of this runner's queue
    _core.log_traces(report["id"], "host")
    for _ in range(runs):
        runner.infer()
    traces += (
        {
            "upload_us": round(trace.upload_us),
            "batches": [[end, round(us, 1), round(flush, 1)] for end, us, flush in trace.batches],
            "download_us": round(trace.download_us),
        }
        for trace in _core.log_traces(report["id"], None)
    )
    return []


def main(model: str, output: Path, runs: int = 11, model_format: str | None = None) -> None:
    workload = load_workload(model, ModelFlags(format=model_format))
    never = open_runner(workload, Options(), "never")
    kernels = longest_partition(never)
    runners = [open_runner(workload, Options(), str(period)) for period in range(1, kernels)]
    traces: list[dict[str, Any]] = []
    samplers = {runner: partial(record, runner, traces) for runner in [*runners, never]}
    timing.interleave(samplers, runs, block_runs=1)
    device = never.reports()[0]["device"]
    head = {"version": 1, "device": device, "model": Path(model).name, "kernels": kernels}
    output.write_text(json.dumps(head | {"runs": traces}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    typer.run(main)
