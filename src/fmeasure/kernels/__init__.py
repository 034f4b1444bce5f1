"""Numba kernels, their NumPy equivalents, and the policy that selects between them."""
