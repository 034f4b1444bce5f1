"""The gates of a comparison: no regression, non-inferiority, and requirements on each candidate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_group_key, format_list, format_option
from fmeasure.core.validation import validate_fraction
from fmeasure.rendering.document import format_interval, format_number, format_p_value
from fmeasure.results import gates
from fmeasure.results.base import DEFAULT_DIGITS
from fmeasure.results.gates import Requirement, Requirements
from fmeasure.results.records import GateRecord, GroupComparisonRecord, GroupKey, PairRecord


class ComparisonGates(NamedTuple):
    """The validated gates. Each applies to every system but the baseline."""

    requirements: Sequence[Requirement]
    group_requirements: Sequence[Requirement]
    margin: float | None
    fail_if_worse: bool

    @property
    def is_active(self) -> bool:
        """Whether any gate was requested."""
        has_requirements = bool(self.requirements or self.group_requirements)
        return has_requirements or self.margin is not None or self.fail_if_worse


def parse_gates(
    require: Requirements,
    require_groups: Requirements,
    margin: float | None,
    fail_if_worse: bool,
    baseline: str | None,
) -> ComparisonGates:
    """Validate the options of the gates."""
    for name, is_set in (("margin", margin is not None), ("fail_if_worse", fail_if_worse)):
        if is_set and baseline is None:
            raise InputError(
                f"{format_option(name)} needs {format_option('baseline')}, the system to test "
                "against.",
                code="missing_option",
            )
    return ComparisonGates(
        gates.parse_requirements("require", require),
        gates.parse_requirements("require_groups", require_groups),
        None if margin is None else validate_fraction("margin", margin),
        fail_if_worse,
    )


def is_regression(pair: PairRecord) -> bool:
    """Return whether b is significantly worse than a."""
    return pair["significant"] and pair["difference"] < 0


def check_margin(pair: PairRecord, margin: float) -> GateRecord:
    """Pass only if the whole confidence interval of the difference is above -margin."""
    low = pair["interval"][0] if pair["interval"] else None
    is_passed = low is not None and low > -margin
    conclusion = f"a loss of {margin:g} is {'' if is_passed else 'not '}ruled out"
    finding = f"{_describe_pair(pair)}, so {conclusion}"
    return gates.make_gate_record(
        format_option("margin", margin), is_passed, finding, system=pair["b"], value=low
    )


def check_regressions(
    pair: PairRecord, groups: Sequence[GroupComparisonRecord]
) -> Iterator[GateRecord]:
    """Yield the significant regressions of the pair's b, overall and in groups, or else a pass."""
    gate, system = format_option("fail_if_worse", True), pair["b"]
    tests: list[tuple[PairRecord, GroupKey | None]] = [(pair, None)]
    tests += [
        (other, group["key"])
        for group in groups
        for other in group["pairs"]
        if other["b"] == system
    ]
    regressions = [(test, key) for test, key in tests if is_regression(test)]
    for test, key in regressions[: gates.MAX_LISTED_FAILURES]:
        finding = f"{_describe_pair(test)}, which is significantly worse"
        yield gates.make_gate_record(
            gate, False, finding, system=system, group=key, value=test["difference"]
        )
    if regressions:
        return
    is_untestable_loss = pair["interval"] is None and pair["difference"] < 0
    conclusion = (
        "is a loss that has no test" if is_untestable_loss else "is not significantly worse"
    )
    finding = f"{_describe_pair(pair)}, which {conclusion}"
    untested_keys = [key for test, key in tests if key and test["interval"] is None]
    if tested_count := len(groups) - len(untested_keys):
        finding += f". None of {format_count(tested_count, 'tested group')} is significantly worse"
    if untested_keys:
        finding += f". Not testable: {format_list(untested_keys, format_item=format_group_key)}"
    yield gates.make_gate_record(
        gate, not is_untestable_loss, finding, system=system, value=pair["difference"]
    )


def _describe_pair(pair: PairRecord) -> str:
    difference = format_number(pair["difference"], DEFAULT_DIGITS, "+")
    interval = format_interval(pair["interval"], DEFAULT_DIGITS)
    return (
        f"{difference} against {pair['a']} (CI {interval}, adjusted p "
        f"{format_p_value(pair['p_adjusted'])})"
    )
