"""Conversion of any container to NumPy arrays and codes, and of scores to predictions."""
