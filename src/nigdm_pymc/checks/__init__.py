"""Predictive checks, comparison and prior sensitivity. They return tables."""
