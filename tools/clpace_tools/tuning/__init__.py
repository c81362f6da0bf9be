"""Finds the fastest kernel for each layer on one device."""
