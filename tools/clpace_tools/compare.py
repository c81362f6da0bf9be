"""Where release 0.1.0 kept `clpace compare`."""

from clpace_tools.commands.compare import compare

__all__ = ["compare"]
