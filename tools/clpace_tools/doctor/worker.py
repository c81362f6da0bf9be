"""Calls functions in another process, so that a driver's crash or hang loses only that call."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Literal, TypeVar

from clpace_tools.errors import one_line

_Result = TypeVar("_Result")
Mishap = Literal["failed", "crashed", "hung"]


class CallLost(Exception):
    def __init__(self, kind: Mishap, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


class Worker:
    def __init__(self, timeout_seconds: float) -> None:
        self._timeout = timeout_seconds
        self._child: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[[], _Result]) -> _Result:
        """Raises CallLost. A missing module is no fault of the driver's, and passes through."""
        process, pipe = self._child = self._child or _start()
        try:
            pipe.send(function)
            if not pipe.poll(self._timeout):
                self.close()
                raise CallLost("hung", f"no answer in {self._timeout:g} s")
            result: _Result = pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise CallLost("crashed", f"the process ended with {process.exitcode}") from None
        if isinstance(result, ModuleNotFoundError):
            raise result
        if isinstance(result, RuntimeError):
            self.close()
            raise CallLost("failed", str(result))
        return result

    def close(self) -> None:
        """The next call gets a new process."""
        if self._child is not None:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join(self._timeout)  # one that is stuck inside the kernel's driver never ends
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far,), daemon=True)
    process.start()
    far.close()
    return process, near


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a driver prints must not mix with the report
    while True:
        result: Any
        try:
            result = pipe.recv()()
        except ModuleNotFoundError as error:
            result = error
        except Exception as error:  # the runtimes' exceptions share no narrower base
            result = RuntimeError(one_line(error))
        pipe.send(result)
