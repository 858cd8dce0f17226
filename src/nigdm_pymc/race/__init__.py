"""Races of diffusing or ballistic accumulators, on arrays."""
