"""Runs a peer in a process of its own, where it cannot crash, hang or talk over the benchmark.

The peer times itself, so the messages between the processes are no part of any figure.
"""

import dataclasses
import multiprocessing
import os
import tempfile
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from clpace_tools import timing
from clpace_tools.errors import CommandError, one_line
from clpace_tools.flags import Options
from clpace_tools.model import Array, Model, relayout
from clpace_tools.peers.engine import Job
from clpace_tools.peers.registry import PEERS
from clpace_tools.workload import Workload

_REPLY_SECONDS = 300
_REASON_LENGTH = 400


class PeerProcess:
    """Once a step has failed, `failure` says why, and steps do nothing until the next `load`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.device = ""
        self.is_half = False
        self.failure: str | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="clpace-peer-")
        self._log = Path(self._folder.name, "log")
        self._process, self._connection = self._spawn()

    def __enter__(self) -> "PeerProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def load(self, workload: Workload, options: Options) -> None:
        """Replaces the peer's model, and warms it up."""
        if self.failure is not None:  # a failed GPU context is not to be trusted again
            self._process, self._connection = self._spawn()
            self.failure = None
        model = dataclasses.replace(workload.model)  # without its serialized form
        self.device, self.is_half = self._call(("", False), "load", model, workload.inputs, options)

    def sample(self, runs: int) -> list[float]:
        samples: list[float] = self._call([], "sample", runs)
        return samples

    def outputs(self, first: bool = False) -> list[Array]:
        """Of a new call, or of the first one."""
        outputs: list[Array] = self._call([], "outputs", first)
        return outputs

    def _call(self, on_failure: object, method: str, *arguments: object) -> Any:
        if self.failure is None:
            try:
                return self._exchange(method, arguments)
            except CommandError as error:
                self._stop()
                self.failure = f"{error}{self._logged_error()}"[:_REASON_LENGTH]
        return on_failure

    def _exchange(self, method: str, arguments: tuple[object, ...]) -> Any:
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(_REPLY_SECONDS):
                raise CommandError(f"no answer in {_REPLY_SECONDS} s")
            reply = self._connection.recv()
        except (EOFError, OSError) as error:
            self._process.join(_REPLY_SECONDS)
            raise CommandError(f"crashed with status {self._process.exitcode}") from error
        if isinstance(reply, CommandError):
            raise reply
        return reply

    def _logged_error(self) -> str:
        """LiteRT's exceptions give only source locations; the cause is in its log."""
        lines = self._log.read_text(errors="replace").splitlines()
        return next((f" ({line})" for line in lines if line.startswith("ERROR")), "")

    def _spawn(self) -> tuple[BaseProcess, Connection]:
        self._log.write_bytes(b"")
        context = multiprocessing.get_context("spawn")  # GPU drivers do not survive a fork
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self.name, theirs, self._log), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


class _Worker:
    """The other end of a PeerProcess. Arrays come and go in the workload's layout."""

    def __init__(self, name: str) -> None:
        self._peer = PEERS[name]

    def load(self, model: Model, inputs: list[Array], options: Options) -> tuple[str, bool]:
        if model.network is None and not self._peer.reads_files:
            raise CommandError("it runs only the built-in networks")
        self._format = model.format
        own_model = model.in_format(self._peer.format)
        self._results = model.network.outputs if model.network else ()
        sources = [model.network.input] if model.network else []
        own_inputs = relayout(inputs, model.format, self._peer.format, sources)
        self._engine = self._peer.start(Job(own_model, own_inputs, options))
        self._first_outputs = self._engine.first_outputs or self._engine.infer()
        timing.warm_up(self._engine.infer, self._engine.is_settled)
        return self._engine.device, self._engine.is_half

    def sample(self, runs: int) -> list[float]:
        return timing.sample(self._engine.infer, runs)

    def outputs(self, first: bool) -> list[Array]:
        outputs = self._first_outputs if first else self._engine.infer()
        return relayout(outputs, self._peer.format, self._format, self._results)


def _serve(name: str, connection: Connection, log: Path) -> None:
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    worker = _Worker(name)
    while True:
        method, arguments = connection.recv()
        try:
            reply = getattr(worker, method)(*arguments)
        except Exception as error:  # whatever a peer raises is its row in the table
            reply = CommandError(one_line(error))
        connection.send(reply)
