"""Starts a command under the layer that paces its flushes."""

import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import clpace
from clpace import _core
from clpace_tools.documents import require_writable, write_text
from clpace_tools.errors import BadInput, CommandError
from clpace_tools.output import json_document


# A shell's exit statuses, which the command's own cannot be mistaken for.
class _CannotRun(CommandError):
    exit_status = 126


class _NotFound(CommandError):
    exit_status = 127


def become_paced(command: Sequence[str], flush: str, report: Path | None) -> NoReturn:
    """Replaces this process, so the exit status, signals and streams are the command's own."""
    _core.cache_folder({"flush": flush})  # checks the policy, with no device
    require_writable([report])
    environment = _starting_environment()
    environment |= _layer_variables(environment) | {"CLPACE_PACE_FLUSH": flush}
    if report is not None:
        write_text(report, json_document("pace", processes={}) + "\n")
        environment["CLPACE_PACE_REPORT"] = str(report.absolute())
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        failure = _NotFound if isinstance(error, FileNotFoundError) else _CannotRun
        raise failure(f"cannot run {command[0]}: {getattr(error, 'strerror', error)}") from error


def _starting_environment() -> dict[str, str]:
    """As it was before Python, and the modules that it imported, added to it."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])


def _layer_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Both ways in, since there is no telling which loader the program will use."""
    layer = Path(clpace.get_layer_path())
    if ":" in str(layer):
        raise BadInput(f"a list of libraries cannot hold {layer}; install clpace elsewhere")
    added = {"OPENCL_LAYERS": str(layer), "LD_PRELOAD": str(layer)}
    if " " in str(layer):  # which ends an entry of LD_PRELOAD
        added |= {"LD_PRELOAD": layer.name, "LD_LIBRARY_PATH": str(layer.parent)}
    # A loader puts the last of its layers nearest to the program.
    return {
        name: ":".join(filter(None, [environment.get(name), entry]))
        for name, entry in added.items()
    }
