"""Keeps the commands importable from where release 0.1.0 had them."""

from collections.abc import Callable
from importlib import import_module


def former_command(module: str) -> Callable[[str], object]:
    """A `__getattr__` for a library module, which finds the command of the same name on demand."""
    command = module.rpartition(".")[2]

    def find(name: str) -> object:
        if name != command:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(f"clpace_tools.commands.{command}"), command)

    return find
