"""Where release 0.1.0 kept `clpace devices`."""

from clpace_tools.commands.devices import devices

__all__ = ["devices"]
