"""Learns from the tuner's measurements why one kernel is faster than another."""
