"""Counts, their serialization, labels and the metric formulas."""
