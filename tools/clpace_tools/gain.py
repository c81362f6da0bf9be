"""Whether a model gains from the device, by its times there and on its CPU runtime."""

from dataclasses import dataclass

import numpy as np

from clpace import _core
from clpace_tools import timing
from clpace_tools.flags import Options
from clpace_tools.output import duration
from clpace_tools.runner import ClpaceRunner, Infer, open_on_cpu
from clpace_tools.timing import Timing
from clpace_tools.workload import Workload

# A model that takes the CPU longer than this and still loses has another problem than its size.
_SMALL_US = 1000
_SURELY_LARGE_US = 10 * _SMALL_US
_SAMPLING_US = 50_000
_LEAST_RUNS, _MOST_RUNS = 5, 100
_SETTLING_SECONDS = 0.2


@dataclass(frozen=True)
class Gain:
    ours: Timing
    cpu: Timing
    on_gpu: bool

    @property
    def is_loss(self) -> bool:
        return self.cpu.median_us < self.ours.p10_us

    @property
    def is_too_small(self) -> bool:
        return self.is_loss and self.cpu.median_us < _SMALL_US

    def describe(self) -> dict[str, object]:
        return {"clpace": vars(self.ours), "cpu": vars(self.cpu), "too_small": self.is_too_small}

    def __str__(self) -> str:
        cpu, ours = duration(self.cpu.median_us), duration(self.ours.median_us)
        times = f"{cpu} on the CPU runtime, {ours} with clpace"
        if self.is_too_small:
            device = "a GPU" if self.on_gpu else "OpenCL on this device"
            return f"{times}: the model is too small to gain from {device}"
        return times + ": `clpace profile` says where the time goes" * self.is_loss


def gain_of(workload: Workload, options: Options, ours: Timing) -> Gain:
    """Times the CPU runtime last, since its threads spin on for a while after a call."""
    return Gain(ours, _time_on_cpu(workload), _is_gpu(options))


def gain_if_small(workload: Workload, options: Options, runner: ClpaceRunner) -> Gain | None:
    """Takes a fraction of a second, and leaves larger models to `clpace bench`."""
    cpu = _time_on_cpu(workload, unless_above_us=_SURELY_LARGE_US)
    if cpu.median_us >= _SMALL_US:
        return None
    timing.settle(runner.infer, runner.is_settled, _SETTLING_SECONDS)
    return Gain(_time(runner.infer), cpu, _is_gpu(options))


def _time_on_cpu(workload: Workload, unless_above_us: float = np.inf) -> Timing:
    """A small model may be faster on one thread than on all."""

    def time_with(threads: int | None) -> Timing:
        return _time(open_on_cpu(workload.model, threads).bind(workload.inputs), unless_above_us)

    on_all = time_with(None)
    if on_all.median_us > _SURELY_LARGE_US:
        return on_all
    return min(on_all, time_with(1), key=lambda each: each.median_us)


def _time(infer: Infer, unless_above_us: float = np.inf) -> Timing:
    first = timing.sample(infer, 1)
    if first[0] > unless_above_us:
        return Timing.of(first)
    runs = int(np.clip(_SAMPLING_US / first[0], _LEAST_RUNS, _MOST_RUNS))
    return Timing.of(timing.sample(infer, runs))


def _is_gpu(options: Options) -> bool:
    return not _core.select_device(options.given()).is_cpu
