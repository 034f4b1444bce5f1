"""Release gates: requirements on a result's metrics, and the verdict on each."""

import difflib
import math
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import (
    format_count,
    format_group_key,
    format_list,
    format_option,
    format_value,
)
from fmeasure.results.records import GateRecord, GroupKey

# The metric's name may contain an operator, as in f/<=50K.
REQUIREMENT_PATTERN = re.compile(
    r"\s*(\S.*?)\s*(>=|<=|>|<)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*", re.ASCII
)
OPERATORS = frozendict({">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt})
MAX_REQUIREMENT_LENGTH = 1000
ROUNDING_TOLERANCE = 1e-12
MIN_DIGITS, MAX_DIGITS = 3, 12
MAX_LISTED_FAILURES = 10  # per requirement and system

type Requirements = str | Iterable[str | Requirement]
type Metrics = Mapping[str, float]


class Requirement(NamedTuple):
    """A bound on one metric. `gate` names the option and its value, for the verdict."""

    gate: str
    metric_name: str
    operator: str
    bound: float

    def is_met(self, value: float) -> bool:
        """Return whether `value` meets the bound, allowing for rounding. NaN never does."""
        return OPERATORS[self.operator](
            self.bound if abs(value - self.bound) <= ROUNDING_TOLERANCE else value, self.bound
        )

    def format_metric(self, value: float) -> str:
        """Format a value with enough digits to tell it from the bound."""
        if math.isnan(value):
            return "undefined"
        digit_counts = range(MIN_DIGITS, MAX_DIGITS)
        digits = next(
            (
                count
                for count in digit_counts
                if self.is_met(round(value, count)) == self.is_met(value)
            ),
            MAX_DIGITS,
        )
        return f"{value:z.{digits}f}"


def parse_requirements(option_name: str, texts: Requirements) -> list[Requirement]:
    """Parse texts such as "recall>=0.9". They are never evaluated as code."""
    requirements = []
    for text in [texts] if isinstance(texts, str) else texts:
        if isinstance(text, Requirement):
            requirements.append(text)
            continue
        is_valid = isinstance(text, str) and len(text) <= MAX_REQUIREMENT_LENGTH
        if not (match := is_valid and REQUIREMENT_PATTERN.fullmatch(text)):
            raise InputError(
                f"{format_option(option_name)} takes a metric, one of >=, <=, > and <, and a "
                f"number, as in 'recall>=0.9'; got {format_value(text)}. Quote it in a shell.",
                code="invalid_option",
            )
        name, comparison, bound = match.groups()
        if abs(float(bound)) > 1:
            raise InputError(
                f"{format_option(option_name, text)} has a bound outside -1 to 1, the range of "
                "every metric. Write 90% as 0.9.",
                code="invalid_option",
            )
        requirements.append(
            Requirement(format_option(option_name, text), name, comparison, float(bound))
        )
    return requirements


def validate_metric_names(requirements: Iterable[Requirement], names: Collection[str]) -> None:
    """Reject a requirement on an unknown metric, which must neither pass nor fail."""
    for requirement in requirements:
        if requirement.metric_name not in names:
            similar_names = difflib.get_close_matches(requirement.metric_name, names, 1)
            suggestion = "".join(f" Did you mean {format_value(name)}?" for name in similar_names)
            raise InputError(
                f"{requirement.gate} names no metric.{suggestion} The metrics are "
                f"{format_list(names, 16, str)}.",
                code="invalid_option",
            )


def make_gate_record(
    gate: str,
    is_passed: bool,
    finding: str,
    *,
    system: str | None = None,
    group: GroupKey | None = None,
    value: float | None = None,
) -> GateRecord:
    """Create a record whose verdict names the gate, the system, the group and `finding`."""
    subjects = filter(None, [system, format_group_key(group) if group else None])
    location = "".join(f" for {subject}" for subject in [" in ".join(subjects)] if subject)
    verdict = f"{'PASS' if is_passed else 'FAIL'} {gate}{location}: {finding}."
    value = None if value is None or math.isnan(value) else value
    return GateRecord(
        gate=gate, passed=is_passed, system=system, group=group, value=value, verdict=verdict
    )


def check_requirement(
    requirement: Requirement, metrics: Metrics, system: str | None, group: GroupKey | None = None
) -> GateRecord:
    """Return the verdict on one set of metrics. An undefined metric fails."""
    value = metrics.get(requirement.metric_name, math.nan)
    finding = f"{requirement.metric_name} is {requirement.format_metric(value)}"
    return make_gate_record(
        requirement.gate,
        requirement.is_met(value),
        finding,
        system=system,
        group=group,
        value=value,
    )


def check_groups(
    requirement: Requirement, groups: Sequence[tuple[GroupKey, Metrics]], system: str | None
) -> Iterator[GateRecord]:
    """Yield the groups that fail, the worst first, or else one verdict for all groups.

    A group is exempt if its truth leaves the metric undefined, as one without positives does for
    recall. If the predictions do, as none do for precision, it fails.
    """
    name = requirement.metric_name
    records = [
        check_requirement(requirement, metrics, system, key)
        for key, metrics in groups
        if name in metrics and not (math.isnan(metrics[name]) and math.isnan(metrics["recall"]))
    ]
    sign = 1 if ">" in requirement.operator else -1
    records.sort(
        key=lambda record: -math.inf if record["value"] is None else sign * record["value"]
    )
    failures = [record for record in records if not record["passed"]]
    yield from failures[:MAX_LISTED_FAILURES]
    if len(failures) > MAX_LISTED_FAILURES:
        finding = f"{format_count(len(failures), 'group')} of {len(records):,} fail in total"
        yield make_gate_record(requirement.gate, False, finding, system=system)
    elif not records:
        yield make_gate_record(
            requirement.gate, False, f"{name} is undefined in every group", system=system
        )
    elif not failures:
        worst_value, worst_group = records[0]["value"] or 0, records[0]["group"] or {}
        finding = (
            f"{format_count(len(records), 'group')} checked, and the closest is "
            f"{format_group_key(worst_group)}, where {name} is "
            f"{requirement.format_metric(worst_value)}"
        )
        if exempt_count := len(groups) - len(records):
            finding += f". The truth leaves it undefined in {exempt_count:,} more"
        yield make_gate_record(requirement.gate, True, finding, system=system, value=worst_value)


def check_answered(unanswered_count: float, system: str | None) -> Iterator[GateRecord]:
    """Yield a failure if rows were dropped for lacking a prediction, which could pass any gate."""
    if unanswered_count:
        remedy = f"{format_option('missing', 'wrong')} and {format_option('missing_truth', 'drop')}"
        finding = (
            f"{format_count(unanswered_count, 'row')} with a truth had no prediction, and a gate "
            f"cannot drop those. Use {remedy}"
        )
        yield make_gate_record(
            format_option("missing", "drop"), False, finding, system=system, value=unanswered_count
        )


def validate_has_groups(requirements: Sequence[Requirement], has_groups: bool) -> None:
    """Reject requirements on groups if there are none."""
    if requirements and not has_groups:
        raise InputError(
            f"{format_option('require_groups')} needs groups. Add {format_option('by')}.",
            code="missing_option",
        )
