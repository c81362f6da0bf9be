"""The search: rounds over the layers, costliest first, with other processes compiling ahead."""

import contextlib
import multiprocessing
import signal
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.pool import AsyncResult, Pool

import clpace
from clpace import _core
from clpace_tools.runner import usable_cores
from clpace_tools.tuning.guide import Guide
from clpace_tools.tuning.layer import Layer

_CHOICES_PER_VISIT = 10
_KERNELS_PER_PROGRAM = 4
_MAX_WORKERS = 14
_TIMING_ROUNDS = 7
_FINAL_ROUNDS = 31
# A layer is left alone after this many visits that gained less than 1%.
_PATIENCE = 5

_Visit = tuple[Layer, list[str], list["AsyncResult[None]"]]


def search(layers: Sequence[Layer], options: Mapping[str, str], deadline: float) -> Iterator[Layer]:
    """Yields each layer after measuring more of its choices. `deadline` is a monotonic time."""
    workers = max(1, min(usable_cores() - 1, _MAX_WORKERS))
    device = _core.select_device(dict(options))
    guide = Guide(layers, device.compute_units)
    # A CPU device would be timed against its own compiler.
    lookahead = 1 if device.is_cpu else workers
    idle_visits = dict.fromkeys((layer.signature for layer in layers), 0)
    with multiprocessing.get_context("spawn").Pool(workers, _ignore_interrupts) as pool:
        compiler = _Compiler(pool, options)
        while active := [layer for layer in layers if idle_visits[layer.signature] < _PATIENCE]:
            waiting = deque(sorted(active, key=lambda x: (-x.weight(), -x.uses * x.operations)))
            started: deque[_Visit] = deque()
            while waiting or started:
                while waiting and len(started) < lookahead:
                    layer = waiting.popleft()
                    choices = guide.next_choices(layer, _CHOICES_PER_VISIT, _favourites(layers))
                    started.append((layer, choices, compiler.start(layer, choices)))
                layer, choices, builds = started.popleft()
                for build in builds:
                    build.wait(max(0, deadline - time.monotonic()))
                if time.monotonic() >= deadline:
                    return
                before = layer.weight()
                if choices:
                    layer.measure(layer.ranking()[:1] + choices, _TIMING_ROUNDS)
                gained = layer.weight() < 0.99 * before
                idle_visits[layer.signature] = 0 if gained else idle_visits[layer.signature] + 1
                yield layer


def confirm(layer: Layer, incumbent: str | None = None) -> str | None:
    """The winner of a longer run-off, since the best of many short timings is partly luck.

    `incumbent` is the choice in use. It takes part, so that only a faster one can replace it.
    """
    finalists = layer.finalists()
    if finalists:
        slow = layer.times[finalists[0]] > 100
        if incumbent and incumbent in layer.choices and incumbent not in finalists:
            finalists.append(incumbent)
        layer.measure(finalists, _TIMING_ROUNDS if slow else _FINAL_ROUNDS)
    return next((choice for choice in layer.ranking() if choice in finalists), None)


def _favourites(layers: Sequence[Layer]) -> list[str]:
    votes = Counter(choice for layer in layers for choice in layer.ranking()[:2])
    return [choice for choice, _ in votes.most_common()]


class _Compiler:
    """Builds kernels into the cache folder, from where the measuring process loads them."""

    def __init__(self, pool: Pool, options: Mapping[str, str]) -> None:
        self._pool = pool
        self._options = {**options, "log_level": "error"}
        self._builds: dict[int, AsyncResult[None]] = {}

    def start(self, layer: Layer, choices: Sequence[str]) -> list["AsyncResult[None]"]:
        sources = layer.kernel_sources(choices) if choices else []
        new = [source for source in dict.fromkeys(sources) if hash(source) not in self._builds]
        for at in range(0, len(new), _KERNELS_PER_PROGRAM):
            batch = new[at : at + _KERNELS_PER_PROGRAM]
            build = self._pool.apply_async(_compile, (self._options, batch))
            self._builds.update(dict.fromkeys(map(hash, batch), build))
        return [self._builds[hash(source)] for source in sources]


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _compile(options: dict[str, str], sources: Sequence[str]) -> None:
    with contextlib.suppress(clpace.Error):  # measuring reports it, for the kernel at fault
        _core.build_kernels(options, sources)
