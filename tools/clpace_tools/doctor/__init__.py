"""Checks a device's kernels against the CPU, and measures what its driver charges."""
