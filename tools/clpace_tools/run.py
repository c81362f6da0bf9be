"""Where release 0.1.0 kept `clpace run`."""

from clpace_tools.commands.run import run

__all__ = ["run"]
