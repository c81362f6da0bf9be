"""Keeps a failure to print apart from a failure of the command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from clpace_tools.errors import BadInput


class _Stream:
    """Typer and Rich each end the process with status 1 if they see the error."""

    def __init__(self, stream: TextIO, holds_results: bool) -> None:
        self._stream = stream
        self._holds_results = holds_results

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            # What is still buffered would fail again as Python exits.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)
            if self._holds_results and not isinstance(error, BrokenPipeError):
                raise BadInput(f"cannot write the output: {error.strerror}") from error
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """A reader that has gone changes no exit status, and a result that is lost is BadInput."""
    output, errors = sys.stdout, sys.stderr
    sys.stdout = output and _Stream(output, holds_results=True)
    sys.stderr = errors and _Stream(errors, holds_results=False)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = output, errors
