"""Simulations that measure the coverage, error rates and bias of the statistical methods."""
