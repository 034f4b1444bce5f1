"""The Threshold: the F-optimal decision threshold, and its expected score on new data."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fmeasure.core import metrics
from fmeasure.core.arrays import index_optional
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.core.labels import Label
from fmeasure.core.types import Array, Json
from fmeasure.core.validation import validate_choice, validate_fraction, validate_integer
from fmeasure.inputs import indicators
from fmeasure.inputs.canonical import Matrix
from fmeasure.inputs.containers import to_matrix
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.inputs.scored_rows import BinaryScores, ScoreInput, validate_no_nan
from fmeasure.inputs.scores import apply_threshold
from fmeasure.kernels import threads
from fmeasure.rendering.document import Document
from fmeasure.results import threshold_document
from fmeasure.results.base import IN_MEMORY_SOURCE, ChartFactories, DataSource, Result
from fmeasure.results.records import Interval
from fmeasure.results.report import Report
from fmeasure.results.threshold_document import ThresholdView
from fmeasure.stats import constraints, threshold_search
from fmeasure.stats.constraints import ThresholdObjective
from fmeasure.stats.curves import ThresholdCurve, compute_curve, sort_by_score
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.stats.threshold_search import NEVER_POSITIVE, OperatingPoint
from fmeasure.tasks import multilabel
from fmeasure.tasks.dispatch import match_predictions

PADDING_LABEL = -1  # in the cross-fitted matrices, for elements that the input ignores
DEFAULT_THRESHOLD = 0.5
TIE_TOLERANCE = 1e-12


class Threshold(Result):
    """The best threshold for the rule `score >= threshold`. `best_threshold` returns one.

    Attributes
    ----------
    threshold
        Midway between the lowest score that is predicted positive and the next lower score, or
        an array with a threshold for each of `labels`.
    f, precision, recall
        The scores at the threshold on the rows that selected it. They are optimistic, unlike
        `held_out_f`.
    """

    def __init__(
        self,
        data: ScoreInput,
        *,
        beta: float = 1.0,
        positive: Label | None = None,
        average: str | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        confidence: float = 0.95,
        seed: int = 0,
        source: DataSource = IN_MEMORY_SOURCE,
    ) -> None:
        self.objective = ThresholdObjective(
            metrics.validate_beta(beta),
            0.0 if min_precision is None else validate_fraction("min_precision", min_precision),
            0.0 if min_recall is None else validate_fraction("min_recall", min_recall),
            validate_fraction("confidence", confidence, inclusive=False),
        )
        self.seed = validate_integer("seed", seed)
        self._source = source
        # The held-out estimates are computed on demand, so the caller's arrays are copied.
        data = data._replace(weight=None if data.weight is None else data.weight.copy())
        self.metric, self._problems = _make_binary_problems(
            data, self.objective.beta, positive, average
        )
        self._is_multilabel = data.is_multilabel
        self._rows = RowMetadata(len(data.score), data.weight, cluster=data.cluster)
        self.n = len(data.score if data.is_multilabel else self._problems[0].score)
        self.labels = list(data.labels) if self.metric.average == "macro" else None
        labels: Sequence[Label | None] = [None] if self.labels is None else self.labels
        optima = list(map(self._optimize, self._problems, labels, strict=True))
        self.operating_points = [point for point, _ in optima]
        self._objectives = [objective for _, objective in optima]
        self._tuned_indices = [
            i for i, point in enumerate(self.operating_points) if point is not NEVER_POSITIVE
        ]
        if not self._tuned_indices:
            raise InputError(
                "There are no positive rows, so every threshold has F = 0. Check "
                f"{format_option('positive')}, or use data that has positives.",
                code="undefined_score",
            )
        thresholds = [point.threshold for point in self.operating_points]
        self.threshold: Any = np.array(thresholds) if self.labels else thresholds[0]
        outcomes = [(point.tp, point.fp, point.fn) for point in self.operating_points]
        self._fbeta = metrics.make_fbeta(self.objective.beta)
        self.f = _average_over_labels(self._fbeta, outcomes)
        self.precision = _average_over_labels(metrics.compute_precision, outcomes)
        self.recall = _average_over_labels(metrics.compute_recall, outcomes)

    def predict(self, scores: ArrayLike) -> Array:
        """Apply the threshold.

        Parameters
        ----------
        scores
            A score per row, or a column per label. Named columns are matched by name.

        Returns
        -------
        ndarray
            1 where score >= threshold and 0 elsewhere, with the shape of `scores`.
        """
        matrix = to_matrix(scores, "scores")
        values = matrix.to_numbers()
        if self.labels:
            if values.ndim != 2:
                raise InputError(
                    f"scores needs a column for each of {format_list(self.labels)}.",
                    code="shape_mismatch",
                )
            tuned = Matrix(np.empty((0, len(self.labels))), self.labels)
            matrices = {"the tuned scores": tuned, "scores": matrix}
            _, (_, values) = indicators.align_label_columns(matrices, None)
        elif values.ndim > 1 and values.shape[1] > 1 and not self._is_multilabel:
            raise InputError(
                f"scores has shape {values.shape}. Pass only the positive class's scores, such as "
                "probabilities[:, 1].",
                code="shape_mismatch",
            )
        validate_no_nan(values)
        return apply_threshold(values, np.asarray(self.threshold)).astype(np.int64)

    @cached_property
    def held_out(self) -> Report | None:
        """The report on 10-fold cross-fitted predictions, or None with too few positives."""
        if not all(
            threshold_search.can_cross_fit(self._sorted_problems[i]) for i in self._tuned_indices
        ):
            return None
        predictions = [
            threshold_search.cross_fit_predictions(
                self._sorted_problems[i], self._objectives[i], self.seed
            )
            for i in self._tuned_indices
        ]
        options: dict[str, Any]
        if self.labels:
            y_true, y_pred = np.full(
                (2, self._rows.row_count, len(predictions)), PADDING_LABEL, np.int8
            )
            for column, (rows, is_predicted) in enumerate(predictions):
                y_true[rows.row_indices, column] = rows.is_positive
                y_pred[rows.row_indices, column] = is_predicted
            inputs: dict[str, Any] = {"y_true": Matrix(y_true), "y_pred": Matrix(y_pred)}
            options = {"task": "multilabel", "ignore": PADDING_LABEL}
            options |= {"sample_weight": self._rows.weight, "cluster": self._rows.cluster}
        else:
            [(rows, is_predicted)] = predictions
            inputs = {"y_true": rows.is_positive, "y_pred": is_predicted}
            options = {"sample_weight": rows.weight, "cluster": rows.cluster}
        return Report(
            match_predictions(
                inputs,
                SpecBuilder({name: value for name, value in options.items() if value is not None}),
                is_batch=True,
            ),
            beta=self.objective.beta,
            positive=None if self.labels else True,
            confidence=self.objective.confidence if self.objective.confidence > 0.5 else 0.95,
        )

    @property
    def held_out_f(self) -> float | None:
        """The F to expect on new data. It needs two positive rows."""
        return self.held_out.value if self.held_out else None

    @property
    def held_out_interval(self) -> Interval:
        """The confidence interval of `held_out_f`."""
        return self.held_out.interval if self.held_out else None

    @property
    def held_out_precision(self) -> float | None:
        """The precision to expect on new data."""
        return self.held_out.precision if self.held_out else None

    @property
    def held_out_recall(self) -> float | None:
        """The recall to expect on new data."""
        return self.held_out.recall if self.held_out else None

    @cached_property
    def f_at_half(self) -> float | None:
        """F at the threshold 0.5, or None where the scores are not probabilities."""
        curves = [self._curves[i] for i in self._tuned_indices]
        if any(curve.threshold[0] < 0 or curve.threshold[-1] > 1 for curve in curves):
            return None
        outcomes = [curve.get_outcomes(DEFAULT_THRESHOLD) for curve in curves]
        return _average_over_labels(self._fbeta, outcomes)

    @cached_property
    def near_best(self) -> Any:
        """The range of thresholds around the best whose F is within 0.01 of it, as [low, high]."""
        find_range = threshold_search.find_near_best_range
        ranges = list(
            map(find_range, self._curves, self.operating_points, self._objectives, strict=True)
        )
        return ranges if self.labels else ranges[0]

    @cached_property
    def curve(self) -> dict[str, Array]:
        """Columns with a row per distinct score in ascending order, for each label in turn."""
        curves = self._curves
        threshold, tp, fp = map(np.concatenate, zip(*curves, strict=True))
        fn = np.concatenate([curve.tp[0] - curve.tp for curve in curves])
        if self._problems[0].weight is None:
            tp, fp, fn = (column.astype(np.int64) for column in (tp, fp, fn))
        lengths = [len(curve.tp) for curve in curves]
        return {
            **({"label": np.repeat(self.labels, lengths)} if self.labels else {}),
            "threshold": threshold,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "precision": metrics.compute_precision(tp, fp, fn),
            "recall": metrics.compute_recall(tp, fp, fn),
            "f": self._fbeta(tp, fp, fn),
        }

    @cached_property
    def notes(self) -> list[str]:
        """Caveats that apply to this threshold."""
        return [*self._source.notes, *self._generate_notes()]

    def to_dict(self) -> Json:
        """Return the result as plain JSON values. An infinite threshold is the text "inf"."""
        return {
            "schema": 1,
            "name": self.metric.name,
            "n": self.n,
            "beta": metrics.serialize_beta(self.objective.beta),
            "positive": self.metric.positive,
            "labels": self.labels,
            "input": self.input_spec.to_dict(),
            "threshold": _serialize_floats(
                self.threshold.tolist() if self.labels else self.threshold
            ),
            "f": self.f,
            "precision": self.precision,
            "recall": self.recall,
            "held_out_f": self.held_out_f,
            "held_out_interval": self.held_out_interval,
            "held_out_precision": self.held_out_precision,
            "held_out_recall": self.held_out_recall,
            "f_at_half": self.f_at_half,
            "near_best": _serialize_floats(self.near_best),
            "notes": list(self.notes),
        }

    def build_document(self, digits: int, max_rows: int | None) -> Document:
        return threshold_document.build_document(
            self._view, self.to_dict(), self._source, digits, max_rows
        )

    def get_charts(self) -> ChartFactories:
        return threshold_document.get_charts(self._view)

    @property
    def _view(self) -> ThresholdView:
        return ThresholdView(
            self.labels,
            self.operating_points,
            self.objective.beta,
            lambda: self._curves,
            lambda: self.held_out.confidence if self.held_out else self.objective.confidence,
        )

    @cached_property
    def _sorted_problems(self) -> list[BinaryScores]:
        return [sort_by_score(rows) if len(rows.score) else rows for rows in self._problems]

    @cached_property
    def _curves(self) -> list[ThresholdCurve]:
        return list(map(compute_curve, self._sorted_problems))

    def _optimize(
        self, rows: BinaryScores, label: Label | None
    ) -> tuple[OperatingPoint, ThresholdObjective]:
        """Return the best feasible point, and the objective adjusted for weights and clusters."""
        objective = self.objective
        if self.labels and not len(rows.score):
            return NEVER_POSITIVE, objective
        empirical = threshold_search.find_best_point(rows, objective._replace(confidence=0.5))
        if not empirical.tp + empirical.fn:
            return NEVER_POSITIVE, objective
        point = empirical
        if objective.is_constrained and objective.confidence > 0.5:
            objective = objective.adjust_for_design(rows, empirical.threshold)
            if empirical.is_feasible:
                point = threshold_search.find_best_point(rows, objective)
        if not point.is_feasible:
            feasible = constraints.find_feasible_constraint(
                objective, compute_curve(sort_by_score(rows))
            )
            raise threshold_document.make_infeasible_error(objective, feasible, empirical, label)
        return point, objective

    def _generate_notes(self) -> Iterator[str]:
        if self.labels:
            points = zip(self.labels, self.operating_points, strict=True)
            if labels := [label for label, point in points if point is NEVER_POSITIVE]:
                yield (
                    f"No row is positive for {format_list(labels)}, so it is not predicted or "
                    "averaged."
                )
        elif self.operating_points[0].lowest_positive_score == self._curves[0].threshold[0]:
            yield (
                "This threshold predicts every row as positive. Check that high scores stand for "
                "this class."
            )
        if self.objective.is_constrained:
            yield threshold_document.format_constraint_note(self.objective)
        if self.held_out_f is None:
            yield "There is no held-out F: it needs two positive rows, or clusters, per label."
        if self.f_at_half is None:
            yield "The scores are not all between 0 and 1, so 0.5 is not a default for them."
        elif self.objective.is_constrained:
            return
        elif self.f_at_half >= self.f - TIE_TOLERANCE:
            yield "Tuning does not help on these rows: 0.5 scores as well as the best threshold."
        elif self.held_out_f is not None and self.held_out_f <= self.f_at_half:
            yield "There are too few rows to show that the tuned threshold beats 0.5 on new data."


def _make_binary_problems(
    data: ScoreInput, beta: float, positive: Label | None, average: str | None
) -> tuple[MetricSpec, list[BinaryScores]]:
    """Return the metric, and a copy of the labels and scores for each threshold to find."""
    make_metric = partial(MetricSpec, multilabel.TASK, beta=beta)
    if not data.is_multilabel or positive is not None:
        validate_choice("average", average, ("binary", None))
        label = data.resolve_positive(positive, "positive")
        rows = data.binarize(label)
        rows = rows._replace(
            is_positive=np.require(rows.is_positive, requirements="O"),
            score=threads.copy_parallel(rows.score),
        )
        return make_metric("binary", positive=label), [rows]
    validate_choice("average", average, ("macro", "micro", None))
    row_indices = np.arange(len(data.score))
    if average == "micro":
        row_indices = row_indices.repeat(len(data.labels))
        # The labels of one row are not independent, so each row is a cluster.
        cluster = row_indices if data.cluster is None else data.cluster.take(row_indices)
        weight = index_optional(data.weight, row_indices)
        rows = BinaryScores(data.truth.flatten(), data.score.flatten(), weight, cluster)
        if data.is_included is not None:
            rows = rows.take(data.is_included.ravel())
        return make_metric("micro"), [rows]
    columns = zip(data.truth.T.copy(), data.score.T.copy(), strict=True)
    problems = [BinaryScores(*column, data.weight, data.cluster, row_indices) for column in columns]
    if data.is_included is not None:
        problems = list(map(BinaryScores.take, problems, data.is_included.T, strict=True))
    return make_metric("macro"), problems


def _average_over_labels(metric: metrics.MetricFunction, outcomes: Sequence[Any]) -> float:
    """Return the macro average of (TP, FP, FN) triples, without those that are all 0."""
    table = np.array(outcomes, float).T
    return float(metrics.compute_average(metric, table, table.sum(axis=0) > 0, False))


def _serialize_floats(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_serialize_floats, value))
    return str(value) if abs(value) == np.inf else value
