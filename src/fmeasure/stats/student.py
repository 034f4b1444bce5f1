"""Student's t distribution, by Wallace's (1959) transformation to a normal deviate.

The transformation and its inverse have closed forms, so a test and its interval agree exactly, and
scoring does not import SciPy. A 95% CI is 4% too wide at 2 degrees of freedom, and 0.5% at 4.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from fmeasure.core.types import Array

# Above this exponent an interval already covers [0, 1], and t² would overflow.
MAX_EXPONENT = 200
MIN_TAIL_PROBABILITY = 1e-300


@lru_cache(maxsize=16)
def compute_critical_z(alpha: float) -> float:
    """Return the two-sided normal critical value at significance level `alpha`."""
    return -NormalDist().inv_cdf(alpha / 2)


def convert_z_to_t(z: float, degrees_of_freedom: Array) -> Array:
    """Return the t value with the same tail probability as the normal deviate `z` >= 0."""
    scaled_z = z * (8 * degrees_of_freedom + 3) / (8 * degrees_of_freedom + 1)
    exponent = scaled_z**2 / degrees_of_freedom
    return np.sqrt(degrees_of_freedom * np.expm1(np.minimum(exponent, MAX_EXPONENT)))


def convert_t_to_z(t: Array, degrees_of_freedom: Array | float) -> Array:
    """Return the normal deviate with the same tail probability as `t`."""
    magnitude = (
        np.sqrt(degrees_of_freedom * np.log1p(t * t / degrees_of_freedom))
        * (8 * degrees_of_freedom + 1)
        / (8 * degrees_of_freedom + 3)
    )
    return np.sign(t) * magnitude


def compute_upper_tail(z: Array) -> Array:
    """Return the normal upper-tail probability of `z`, floored at `MIN_TAIL_PROBABILITY`."""
    tails = [math.erfc(scaled_z) / 2 for scaled_z in (z.ravel() / math.sqrt(2)).tolist()]
    return np.maximum(tails, MIN_TAIL_PROBABILITY).reshape(z.shape)


def compute_degrees_of_freedom(unit_counts: Array) -> Array:
    """Return the degrees of freedom of a variance over `unit_counts` units, floored at 1."""
    return np.maximum(unit_counts - 1, 1)
