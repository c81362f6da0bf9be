"""Calls a function in a new process, since a process finds OpenCL only once."""

import multiprocessing
import os
import sys
from pathlib import Path
from unittest import mock

import clpace

ROOT = Path(__file__).parents[2]
# Far beyond any honest run: it only turns a hang into a failure.
HANG_SECONDS = 1200


def chosen_device():
    try:
        device = clpace.library.call("select_device", options={})
    except clpace.Error:
        return None
    return device["name"], device["driver"]


def _serve(pipe, function, arguments):
    pipe.send(function(*arguments))


class Child:
    def __init__(self, function, arguments, environment):
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, function, arguments), daemon=True
        )
        # pytest names the function's module from the root.
        search_path = [*sys.path, str(ROOT)]
        with mock.patch.dict(os.environ, environment), mock.patch.object(sys, "path", search_path):
            self._process.start()
        far_end.close()

    def exit_code(self):
        self._process.join(HANG_SECONDS)
        return self._process.exitcode

    def result(self):
        assert self._pipe.poll(HANG_SECONDS), "the process hangs"
        try:
            return self._pipe.recv()
        finally:
            assert self.exit_code() == 0, "the process failed: see its standard error"
