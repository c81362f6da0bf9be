"""The `clpace` command."""
