"""`clpace pace`."""

from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.pace import become_paced

_FLUSH_HELP = "adaptive, period, never, doubling, or a number of kernels per flush."


def pace(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
    flush: Annotated[str, typer.Option(metavar="POLICY", help=_FLUSH_HELP)] = "adaptive",
    report: Annotated[Path | None, typer.Option(help="Write what was found, as JSON.")] = None,
) -> None:
    """Run any OpenCL program with its flushes placed by the model."""
    become_paced(command, flush, report)
