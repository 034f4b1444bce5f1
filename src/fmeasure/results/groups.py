"""The groups of a report, from the rows' group keys or from a Counts per group."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from fmeasure.core.counts import Counts
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.inputs.row_metadata import GroupKeys
from fmeasure.stats import subgroup_test
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.tasks.aggregation import GroupSplitter, aggregate_grouped_counts
from fmeasure.tasks.base import MatchResult


class ReportGroups(NamedTuple):
    """The counts of all groups, with deferred access to one group's `Counts` and to the tests."""

    keys: GroupKeys
    counts: GroupedCounts
    get_counts: Callable[[int], Counts]
    run_tests: Callable[[], subgroup_test.SubgroupTests]


def group_matches(matches: MatchResult, metric: MetricSpec, confidence: float) -> ReportGroups:
    """Return the groups of the first system's rows."""
    assert matches.rows.group_keys is not None
    return ReportGroups(
        matches.rows.group_keys,
        aggregate_grouped_counts(matches, 0, metric.positive),
        GroupSplitter(matches).get_counts,
        partial(subgroup_test.find_worse_groups, matches, metric, confidence),
    )


def group_counts(
    groups: Mapping[Any, Counts], by: str | Sequence[str], metric: MetricSpec, confidence: float
) -> ReportGroups:
    """Return a group for each `Counts`. With several columns in `by`, each key is a tuple."""
    if isinstance(by, str):
        keys = GroupKeys([by], [(key,) for key in groups])
    else:
        keys = GroupKeys(by, list(map(tuple, groups)))
    parts = list(groups.values())
    counts = GroupedCounts.from_counts(parts, metric.positive)
    run_tests = partial(subgroup_test.find_worse_groups_from_counts, counts, metric, confidence)
    return ReportGroups(keys, counts, parts.__getitem__, run_tests)
