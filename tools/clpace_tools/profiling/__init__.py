"""Finds where an inference spends its time, and why two measurements differ."""
