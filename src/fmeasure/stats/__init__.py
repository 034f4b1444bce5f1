"""Inference from counts: confidence intervals, tests, thresholds, baselines and error gains."""
