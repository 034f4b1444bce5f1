"""The definition of a benchmark job, and the constants that the suites share."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

MILLION = 1_000_000
DEFAULT_TARGET_SPEEDUP = 2
SKLEARN = "scikit-learn"
TORCHMETRICS = "TorchMetrics"
RAPIDSTATS = "rapidstats"
# The key of a job's lower bound on time, which is printed in its own column and has no target.
READ_BASELINE = "read"


class Job(NamedTuple):
    """One row of the benchmark table.

    Attributes:
        name: The row's title.
        prepare: Generates the inputs and returns `{library: call}`, with "fmeasure" first. A call
            is an `IsolatedCall` or a function of no arguments that returns the result to compare.
            A peer's result of None is not compared.
        target_speedups: The minimum speedup over each peer, by default `DEFAULT_TARGET_SPEEDUP`.
        tolerance: The absolute tolerance between the results of fmeasure and a peer.
        max_megabytes: The limit on peak memory, for a job whose call is a `ProcessCall`.
    """

    name: str
    prepare: Callable[[], dict]
    target_speedups: Mapping[str, float] = frozendict()
    tolerance: float = 1e-6
    max_megabytes: float | None = None
