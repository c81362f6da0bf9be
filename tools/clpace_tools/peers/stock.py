"""The CPU runtimes, and clpace itself through the other runtime."""

from clpace_tools import runner
from clpace_tools.peers.engine import Engine, Job


def on_cpu(job: Job) -> Engine:
    return Engine(runner.open_on_cpu(job.model).bind(job.inputs), f"{runner.usable_cores()} cores")


def on_clpace(job: Job) -> Engine:
    ours = runner.ClpaceRunner(job.model, job.inputs, job.options)
    runner.require_partition(job.model, ours)
    device = ours.reports()[0]["device"]
    return Engine(ours.infer, device, job.options.is_half, ours.is_settled, ours.first_outputs)
