"""The types of the dicts in results. An undefined value is None."""

from typing import TypedDict

from fmeasure.core.labels import Label

type Interval = list[float] | None  # [low, high]
type GroupKey = dict[str, object]  # the value in each grouping column


class ScoreRecord(TypedDict):
    """The scores that classes and averages share. `interval` belongs to `f`."""

    precision: float | None
    recall: float | None
    f: float | None
    e: float | None
    jaccard: float | None
    interval: Interval
    precision_interval: Interval
    recall_interval: Interval


class ClassRecord(ScoreRecord):
    """The counts and scores of one class."""

    label: Label
    tp: float
    fp: float
    fn: float
    support: float


class AverageRecord(ScoreRecord):
    """The scores of one average. `f_of_means` is the F of its precision and recall."""

    f_of_means: float | None


class FixRecord(TypedDict):
    """One kind of error, and the gain in the headline if it were corrected."""

    truth: Label | None
    predicted: Label | None
    count: float
    gain: float
    kind: str


class SystemRecord(TypedDict):
    """One system of a comparison. `rank` is its [best, worst] plausible rank."""

    name: str
    f: float
    interval: Interval
    precision: float
    recall: float
    rank: list[int]
    runs: int
    sd: float | None  # of F between runs


class PairRecord(TypedDict):
    """The test of F(b) - F(a). Only within a group can the difference be undefined."""

    a: str
    b: str
    difference: float
    interval: Interval
    p_value: float
    p_adjusted: float
    significant: bool


class GroupSystemRecord(TypedDict):
    """One system's F within a group."""

    name: str
    f: float | None
    sd: float | None  # between runs


class GroupComparisonRecord(TypedDict):
    """A comparison within one group. `worse` is true if a system is below the baseline."""

    key: GroupKey
    n: int
    systems: list[GroupSystemRecord]
    pairs: list[PairRecord]
    worse: bool


class SliceRecord(TypedDict):
    """A subset of rows with excess errors, and the gain in the headline without that excess."""

    conditions: dict[str, object]
    n: int
    f: float | None
    interval: Interval
    gain: float | None
    p_adjusted: float


class GateRecord(TypedDict):
    """The verdict of one gate on one system, overall or in one group."""

    gate: str
    passed: bool
    system: str | None
    group: GroupKey | None
    value: float | None
    verdict: str
