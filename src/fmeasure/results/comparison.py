"""The Comparison: paired tests and a ranking of systems on the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import to_json_list
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import (
    format_count,
    format_list,
    format_option,
    format_value,
    pluralize,
)
from fmeasure.core.labels import Label
from fmeasure.core.types import Array, Json
from fmeasure.core.validation import validate_integer
from fmeasure.rendering.document import Document
from fmeasure.results import comparison_document, gates
from fmeasure.results.base import (
    DEFAULT_DIGITS,
    IN_MEMORY_SOURCE,
    ChartFactories,
    DataSource,
    Result,
)
from fmeasure.results.comparison_document import LeaderboardView
from fmeasure.results.comparison_gates import (
    check_margin,
    check_regressions,
    is_regression,
    parse_gates,
)
from fmeasure.results.gates import Requirements
from fmeasure.results.metric_names import add_prefix, escape_names, to_floats
from fmeasure.results.mistakes import list_changed_rows
from fmeasure.results.records import (
    GateRecord,
    GroupComparisonRecord,
    GroupKey,
    Interval,
    PairRecord,
    SystemRecord,
)
from fmeasure.results.report import Report, validate_gated_headline
from fmeasure.stats import paired_test, student
from fmeasure.stats.estimates import Estimates, F
from fmeasure.stats.influence import compute_influence
from fmeasure.stats.small_classes import estimate_small_classes
from fmeasure.tasks.aggregation import aggregate_counts, aggregate_grouped_counts
from fmeasure.tasks.base import MatchResult

type SystemPair = tuple[str, str]

MAX_SYSTEM_COUNT = 200  # every pair is tested, so the time is quadratic
MAX_RUN_COUNT = 2000
DEFAULT_RESAMPLES = 9999


class _PairedSample(NamedTuple):
    """The independent units of the rows, and each system's estimate on them."""

    units: paired_test.PairedUnits
    estimates: Mapping[str, paired_test.SystemEstimate]


class Comparison(Result):
    """A leaderboard, with a paired test of each pair of systems. `compare` returns one.

    Attributes
    ----------
    systems
        Each system's scores and plausible ranks.
    pairs
        The test of each difference F(b) - F(a).
    groups
        The same tests within each group.
    """

    def __init__(
        self,
        matches: MatchResult,
        run_indices: Mapping[str, Sequence[int]],
        *,
        baseline: str | None = None,
        resamples: int = DEFAULT_RESAMPLES,
        require: Requirements = (),
        require_groups: Requirements = (),
        margin: float | None = None,
        fail_if_worse: bool = False,
        source: DataSource = IN_MEMORY_SOURCE,
        **report_options: Any,
    ) -> None:
        """`run_indices` maps each system to the indices of its runs in `matches.systems`."""
        if baseline is not None and baseline not in run_indices:
            raise InputError(
                f"{format_option('baseline', baseline)} is not one of the systems: "
                f"{format_list(run_indices, 20)}.",
                code="invalid_system",
            )
        self.baseline = baseline
        self.resamples = validate_integer("resamples", resamples, 1)
        self._matches = matches
        self._run_indices = run_indices
        self._source = source
        first = Report(aggregate_counts(matches), **report_options)
        self.metric = first.metric
        self.confidence = first.confidence
        self.n = first.n
        self.signature = first.signature
        self._alpha = 1 - self.confidence
        self._run_reports = {
            name: [first.with_counts(aggregate_counts(matches, i)) if i else first for i in indices]
            for name, indices in run_indices.items()
        }
        for name, reports in self._run_reports.items():
            if any(report.value is None for report in reports):
                raise InputError(
                    f"The {first.name} of {format_value(name)} is undefined, because TP, FP and FN "
                    "are all 0. Choose another class or average.",
                    code="undefined_score",
                )
        self._tested_pairs = list(combinations(run_indices, 2))
        if baseline is not None:
            self._tested_pairs = [(baseline, name) for name in run_indices if name != baseline]
        self._gates = parse_gates(require, require_groups, margin, fail_if_worse, baseline)
        requirements = [*self._gates.requirements, *self._gates.group_requirements]
        if requirements:
            gates.validate_has_groups(self._gates.group_requirements, bool(matches.rows.group_keys))
            system_metrics = self._get_system_metrics(self._tested_pairs[0][1])
            gates.validate_metric_names(self._gates.requirements, system_metrics | self.metrics())
            gates.validate_metric_names(self._gates.group_requirements, system_metrics)
            validate_gated_headline(first, requirements, report_options.get("average"))

    def metrics(self, *, escape: bool = False) -> dict[str, float]:
        """Return a flat dict of floats for gates and experiment trackers, with NaN where undefined.

        Parameters
        ----------
        escape
            Replace the characters that MLflow rejects in names, as `<` by `_x3C_`.

        Returns
        -------
        dict
            The keys of `Report.metrics` after each system's name, as in `new/f` and
            `new/week=1/f`, averaged over runs. A system that is tested against a baseline, or
            against the only other system, also has `difference`, its `_low` and `_high`, and
            `p_value`.
        """
        values: dict[str, float] = {}
        for name in self._run_indices:
            system_values = self._get_system_metrics(name)
            for key, group_values in self._group_metrics[name]:
                system_values |= add_prefix(key, group_values)
            values |= add_prefix(name, system_values)
        return escape_names(values) if escape else values

    @cached_property
    def gates(self) -> list[GateRecord]:
        """The verdict of each gate on each system other than the baseline."""
        if not self._gates.is_active:
            return []
        candidates = [name for name in self._run_indices if name != self.baseline]
        values = self.metrics() if self._gates.requirements else {}
        records = []
        for requirement in self._gates.requirements:
            if requirement.metric_name in values:  # it names its system
                records.append(gates.check_requirement(requirement, values, None))
                continue
            for name in candidates:
                records.append(
                    gates.check_requirement(requirement, self._get_system_metrics(name), name)
                )
        for requirement, name in product(self._gates.group_requirements, candidates):
            records += gates.check_groups(requirement, self._group_metrics[name], name)
        if (margin := self._gates.margin) is not None:
            records += [check_margin(pair, margin) for pair in self.pairs]
        if self._gates.fail_if_worse:
            records += [*check_regressions(pair, self.groups) for pair in self.pairs]
        for name in candidates:
            records += gates.check_answered(self._count_unanswered(name), name)
        return records

    @cached_property
    def reports(self) -> dict[str, Report]:
        """Each system's report. With several runs, it is that of the median run."""
        return {
            name: sorted(reports, key=lambda report: report.value or 0)[len(reports) // 2]
            for name, reports in self._run_reports.items()
        }

    @cached_property
    def pairs(self) -> list[PairRecord]:
        """The test of each difference F(b) - F(a). With a baseline, that is always a."""
        return self._test_pairs(self._overall_sample, self._tested_pairs)[0]

    @cached_property
    def systems(self) -> list[SystemRecord]:
        """Each system's scores and its best and worst plausible rank, in the order given."""
        pairs = self.pairs
        if self.baseline is not None:
            all_pairs = list(combinations(self._run_indices, 2))
            pairs = self._test_pairs(self._overall_sample, all_pairs)[0]
        ranks = {name: [1, len(self._run_indices)] for name in self._run_indices}
        for pair in pairs:
            if pair["significant"]:
                worse, better = sorted((pair["a"], pair["b"]), key=self._get_mean_f)
                ranks[worse][0] += 1
                ranks[better][1] -= 1
        return [
            SystemRecord(
                name=name,
                f=self._get_mean_f(name),
                interval=self._get_interval(name),
                precision=_compute_mean([report.precision for report in reports]),
                recall=_compute_mean([report.recall for report in reports]),
                rank=ranks[name],
                runs=len(reports),
                sd=to_json_list(self._overall_sample.estimates[name].run_deviation)[0],
            )
            for name, reports in self._run_reports.items()
        ]

    @cached_property
    def groups(self) -> list[GroupComparisonRecord]:
        """The same pairs within each group. All groups share one family-wise error rate."""
        if not (group_keys := self._matches.rows.group_keys):
            return []
        sample = self._estimate_systems(self._matches)
        values = {
            name: (to_json_list(estimate.value), to_json_list(estimate.run_deviation))
            for name, estimate in sample.estimates.items()
        }
        row_counts = aggregate_grouped_counts(self._matches).total_moments[0].tolist()
        return [
            GroupComparisonRecord(
                key=group_keys.get_key(i),
                n=int(row_counts[i]),
                systems=[
                    {"name": name, "f": f[i], "sd": sd[i]} for name, (f, sd) in values.items()
                ],
                pairs=pairs,
                worse=self.baseline is not None and any(map(is_regression, pairs)),
            )
            for i, pairs in enumerate(self._test_pairs(sample, self._tested_pairs))
        ]

    @property
    def regressions(self) -> list[tuple[PairRecord, GroupKey | None]]:
        """Each pair whose b is significantly worse than its a, with its group's key or None."""
        pairs: list[tuple[PairRecord, GroupKey | None]] = [(pair, None) for pair in self.pairs]
        pairs += [(pair, group["key"]) for group in self.groups for pair in group["pairs"]]
        return [(pair, key) for pair, key in pairs if is_regression(pair)]

    @property
    def verdict(self) -> str:
        """The conclusion on the two best systems, or on the baseline."""
        return comparison_document.format_verdict(self._view, DEFAULT_DIGITS)

    @cached_property
    def labels(self) -> list[Label]:
        """The labels that are classes of any system."""
        reports = [*runs for runs in self._run_reports.values()]
        return list(dict.fromkeys([*report.labels for report in reports]))

    def changes(self, a: str, b: str) -> Array:
        """Compute the change in each class's F between two systems.

        Parameters
        ----------
        a, b
            The names of the systems.

        Returns
        -------
        ndarray
            F under b minus F under a, for each of `labels`.
        """
        return self._class_scores[b] - self._class_scores[a]

    def list_changed_rows(self) -> Mapping[str, Sequence[object]]:
        """Return the rows that each pair's b fixed or broke. The rows must have been kept."""
        pairs = [(self._run_indices[a][0], self._run_indices[b][0]) for a, b in self._tested_pairs]
        columns = list_changed_rows(self._matches, list(self._run_indices), pairs)
        return self._source.join_input_columns(columns)

    @cached_property
    def notes(self) -> list[str]:
        """Caveats that apply to this comparison."""
        input_notes = {name: report.get_input_notes() for name, report in self.reports.items()}
        first, *others = input_notes.values()
        shared = [note for note in first if all(note in notes for notes in others)]
        per_system = [
            f"{name}: {note}"
            for name, notes in input_notes.items()
            for note in notes
            if note not in shared
        ]
        for system in self.systems:
            if not system["interval"]:
                reason = self.reports[system["name"]].missing_interval_reason
                reason = reason or "its classes have too few rows"
                per_system.append(f"{system['name']} has no CI: {reason}.")
        return [*self._generate_row_notes(), *self._source.notes, *shared, *per_system]

    def to_dict(self) -> Json:
        """Return the comparison as plain JSON values. A difference is F(b) - F(a)."""
        return {
            "schema": 1,
            "name": self.metric.name,
            "average": self.metric.average,
            "beta": metrics.serialize_beta(self.metric.beta),
            "n": self.n,
            "baseline": self.baseline,
            "systems": self.systems,
            "pairs": [{**pair, "classes": self._serialize_changes(pair)} for pair in self.pairs],
            "groups": self.groups,
            "verdict": self.verdict,
            "gates": self.gates,
            "input": self.input_spec.to_dict(),
            "notes": list(self.notes),
            "signature": self.signature,
        }

    def build_document(self, digits: int, max_rows: int | None) -> Document:
        return comparison_document.build_document(
            self._view, self.notes, self._source, self.gates, digits, max_rows
        )

    def get_charts(self) -> ChartFactories:
        return comparison_document.get_charts(self._view)

    @cached_property
    def _view(self) -> LeaderboardView:
        cluster_count = None
        if self._matches.settings.has_clusters:
            cluster_count = int(self._overall_sample.units.multiplicities.sum())
        return LeaderboardView(
            next(iter(self.reports.values())),
            self.systems,
            self.pairs,
            self.groups,
            self.baseline,
            self.labels,
            self.changes,
            cluster_count,
            {name: self._count_unanswered(name) for name in self._run_indices},
        )

    @cached_property
    def _overall_sample(self) -> _PairedSample:
        return self._estimate_systems(self._matches.drop_groups())

    def _estimate_systems(self, matches: MatchResult) -> _PairedSample:
        units = paired_test.PairedUnits(matches.rows)
        system_estimates = {}
        for name, indices in self._run_indices.items():
            runs = {
                i: Estimates(
                    aggregate_grouped_counts(matches, i, self.metric.positive), self.metric
                )
                for i in indices
            }
            values = np.array([run.get_values(self.metric.average)[F] for run in runs.values()])
            influences = [compute_influence(matches, i, run) for i, run in runs.items()]
            estimate = paired_test.SystemEstimate.from_runs(values, influences, units)
            if len(runs) == 1:
                estimate = estimate._replace(small_classes=estimate_small_classes(runs[indices[0]]))
            system_estimates[name] = estimate
        return _PairedSample(units, system_estimates)

    def _test_pairs(
        self, sample: _PairedSample, pairs: Sequence[SystemPair]
    ) -> list[list[PairRecord]]:
        """Return the records of the pairs for each group, Holm-adjusted over all of them."""
        units, estimates = sample
        differences = [
            paired_test.compute_difference(estimates[a], estimates[b], units, self.resamples)
            for a, b in pairs
        ]
        # Each field has shape (pair_count, group_count).
        tests = paired_test.PairedDifference(*map(np.array, zip(*differences, strict=True)))
        adjusted = paired_test.adjust_holm(tests.p_value.ravel()).reshape(tests.p_value.shape)
        bounds = tests.compute_bounds(paired_test.compute_holm_level(adjusted, self._alpha))
        bounds[..., units.sum_by_group(units.multiplicities) < 2] = np.nan
        records: list[list[PairRecord]] = [[] for _ in range(units.group_count)]
        for i, (a, b) in enumerate(pairs):
            columns = map(
                to_json_list, (tests.value[i], bounds[:, i].T, tests.p_value[i], adjusted[i])
            )
            for group, difference, interval, p_value, p_adjusted in zip(
                records, *columns, strict=True
            ):
                group.append(
                    PairRecord(
                        a=a,
                        b=b,
                        difference=difference,
                        interval=interval,
                        p_value=p_value,
                        p_adjusted=p_adjusted,
                        significant=p_adjusted <= self._alpha,
                    )
                )
        return records

    def _count_unanswered(self, name: str) -> int:
        return max(report.unanswered_count for report in self._run_reports[name])

    def _get_system_metrics(self, name: str) -> dict[str, float]:
        values = _average_metrics([report.get_own_metrics() for report in self._run_reports[name]])
        low, high = self._get_interval(name) or (None, None)
        return (
            values
            | to_floats({"f_low": low, "f_high": high})
            | self._get_pair_metrics(name, self.pairs)
        )

    @cached_property
    def _group_metrics(self) -> dict[str, list[tuple[GroupKey, dict[str, float]]]]:
        return {name: self._compute_group_metrics(name) for name in self._run_indices}

    def _compute_group_metrics(self, name: str) -> list[tuple[GroupKey, dict[str, float]]]:
        if not self.groups:
            return []
        report = self._run_reports[name][0]
        run_groups = [
            report.split_groups(aggregate_grouped_counts(self._matches, i, self.metric.positive))
            for i in self._run_indices[name]
        ]
        return [
            (
                group["key"],
                _average_metrics([summary.get_own_metrics() for summary in summaries])
                | self._get_pair_metrics(name, group["pairs"]),
            )
            for group, *summaries in zip(self.groups, *run_groups, strict=True)
        ]

    def _get_pair_metrics(self, name: str, pairs: Sequence[PairRecord]) -> dict[str, float]:
        has_reference = self.baseline is not None or len(pairs) == 1
        if not (
            pair := next((pair for pair in pairs if has_reference and pair["b"] == name), None)
        ):
            return {}
        low, high = pair["interval"] or (None, None)
        bounds = {"difference_low": low, "difference_high": high}
        return to_floats(
            {"difference": pair["difference"], **bounds, "p_value": pair["p_adjusted"]}
        )

    def _get_mean_f(self, name: str) -> float:
        return _compute_mean([report.value for report in self._run_reports[name]])

    def _get_interval(self, name: str) -> Interval:
        units, estimates = self._overall_sample
        if estimates[name].run_count == 1 or not self.reports[name].interval:
            return self.reports[name].interval
        z = student.compute_critical_z(self._alpha)
        return estimates[name].compute_bounds(units, z)[:, 0].tolist()

    @cached_property
    def _class_scores(self) -> dict[str, Array]:
        """Each system's mean F over its runs, for each of `labels`."""

        def align_scores(report: Report) -> Array:
            by_label = dict(zip(report.labels, report.get_class_scores().tolist(), strict=True))
            return np.array([by_label.get(label) for label in self.labels], float)

        return {
            name: np.mean(list(map(align_scores, reports)), axis=0)
            for name, reports in self._run_reports.items()
        }

    def _serialize_changes(self, pair: PairRecord) -> list[Json]:
        changes = zip(self.labels, to_json_list(self.changes(pair["a"], pair["b"])), strict=True)
        return [{"label": label, "difference": change} for label, change in changes]

    def _generate_row_notes(self) -> Iterator[str]:
        """Yield notes where the systems are not scored on all rows, or not on the same rows."""
        noun = self.metric.task.row_noun
        first = next(iter(self.reports.values()))
        dropped_count = first.counts.statistics.counters.dropped_rows
        if any(map(self._count_unanswered, self._run_indices)):
            yield (
                f"{format_option('missing', 'drop')} reduced every system's test set by "
                f"{format_count(dropped_count, noun)}, to {self.n:,}. A system gains by omitting "
                f"its hard {pluralize(noun)}; {format_option('missing', 'wrong')} counts them "
                "against that system alone."
            )
        if len({report.get_scored_row_counts() for report in self.reports.values()}) > 1:
            yield (
                f"The systems are averaged over different {pluralize(noun)}, because one with "
                f"nothing true or predicted is skipped. With {format_option('empty', 1)}, all are "
                "averaged over the same."
            )


def _average_metrics(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each metric over the runs, or NaN if any run lacks it."""
    return {name: sum(run.get(name, np.nan) for run in runs) / len(runs) for name in runs[0]}


def _compute_mean(values: Sequence[float | None]) -> float:
    """Return the mean, counting None as 0."""
    return sum(value or 0.0 for value in values) / len(values)


def validate_system_count(system_count: int, run_count: int) -> None:
    """Reject more systems, or more runs of all systems, than the limits."""
    for count, limit, noun in (
        (system_count, MAX_SYSTEM_COUNT, "systems"),
        (run_count, MAX_RUN_COUNT, "runs"),
    ):
        if count > limit:
            raise InputError(
                f"The comparison has {count:,} {noun}, and the limit is {limit:,}. Score each "
                "system by itself, and compare the best.",
                code="limit_exceeded",
            )
