"""The Explanation: the derivation of one F-score, its gradient, and the meaning of beta."""

import math
import numbers
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import nan_to_none
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option, format_value
from fmeasure.core.types import Json
from fmeasure.core.validation import validate_fraction
from fmeasure.rendering.charts import PrecisionRecallPlot
from fmeasure.rendering.document import (
    Document,
    Remark,
    Section,
    Table,
    format_number,
    format_weight,
)
from fmeasure.results.base import ChartFactories, Result

type NumberFormatter = Callable[[float | None], str]

JSON_FIELDS = (
    *("precision", "recall", "beta", "f", "e", "arithmetic_mean", "geometric_mean"),
    *("d_precision", "d_recall", "balance_recall", "lever", "balanced_beta", "implied_cost_ratio"),
    *("tp", "fp", "fn", "tn", "cost_ratio", "beta_for_cost_ratio", "prevalence", "f_at_prevalence"),
)
DEFAULT_PREVALENCES = (0.5, 0.1, 0.01)
BALANCE_DESCRIPTIONS = frozendict(
    balanced="on that line, so precision and recall are worth the same",
    precision="on the high-recall side of that line, so a point of precision is worth more",
    recall="on the low-recall side of that line, so a point of recall is worth more",
)


class Explanation(Result):
    """The result of `explain`. A value that is undefined or was not requested is None.

    Attributes
    ----------
    f, e
        The F-score, and van Rijsbergen's E = 1 - F.
    arithmetic_mean, geometric_mean
        The other means of precision and recall, with the weights that F gives them.
    d_precision, d_recall
        The partial derivatives ∂F/∂P and ∂F/∂R.
    balance_recall
        βP, the recall at which the two derivatives are equal.
    lever
        The metric with the larger derivative: "precision", "recall" or "balanced".
    balanced_beta
        R/P, the β at which the two derivatives are equal.
    implied_cost_ratio
        The cost of a false negative in false positives that β implies.
    beta_for_cost_ratio, f_at_prevalence
        The answers to `cost_ratio` and `prevalence`.
    """

    def __init__(
        self,
        system: Counts | tuple[float, float],
        beta: float,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
    ) -> None:
        """`system` is binary counts, or (precision, recall)."""
        self.beta = beta
        self.tp = self.fp = self.fn = self.tn = None
        if isinstance(system, Counts):
            self.tp, self.fp, self.fn = outcomes = system.outcomes[:, -1].tolist()
            self.tn = system.tp[0].item() if system.settings.has_true_negatives else None
            if not any(outcomes):
                raise InputError(
                    "TP, FP and FN are all 0, so F is undefined. At least one must be positive.",
                    code="undefined_score",
                )
            system = metrics.compute_precision(*outcomes), metrics.compute_recall(*outcomes)
            self.f = float(metrics.compute_fbeta(*outcomes, beta=beta))
        else:
            self.f = float(metrics.compute_fbeta_from_rates(*system, beta))
        self.precision, self.recall = map(nan_to_none, system)
        precision, recall = self.precision or 0.0, self.recall or 0.0
        precision_weight, recall_weight = metrics.compute_harmonic_weights(beta)
        self.e = 1 - self.f
        self.arithmetic_mean = precision_weight * precision + recall_weight * recall
        self.geometric_mean = precision**precision_weight * recall**recall_weight
        self.d_precision, self.d_recall = map(
            _finite_or_none, metrics.compute_fbeta_gradient(precision, recall, beta)
        )
        self.balance_recall = _finite_or_none(beta * precision)
        self.lever = metrics.get_limiting_metric(precision, recall, beta)
        self.balanced_beta = _finite_or_none(metrics.divide_or_nan(recall, precision))
        self.implied_cost_ratio = _finite_or_none(
            metrics.divide_or_nan(1 + beta * beta, self.f) - 1
        )
        self.cost_ratio = self.beta_for_cost_ratio = self.prevalence = self.f_at_prevalence = None
        if cost_ratio is not None:
            self.cost_ratio = _validate_cost_ratio(cost_ratio)
            self.beta_for_cost_ratio = _solve_beta(self.cost_ratio, precision, recall)
        if prevalence is not None:
            self.f_at_prevalence = self.f_at(prevalence)
            self.prevalence = float(prevalence)
            if self.f_at_prevalence is None:
                raise InputError(
                    f"{format_option('prevalence')} needs counts with {format_option('tn')}, and "
                    "with both positive and negative rows.",
                    code="missing_option",
                )

    def f_at(self, prevalence: float) -> float | None:
        """Return F at another share of positive rows, with the same TPR and FPR. It needs TN."""
        prevalence = validate_fraction("prevalence", prevalence, inclusive=False)
        if self.tn is None or self.fp is None or self.recall is None or not self.fp + self.tn:
            return None
        tp = prevalence * self.recall
        fp = (1 - prevalence) * self.fp / (self.fp + self.tn)
        return float(metrics.compute_fbeta(tp, fp, prevalence - tp, beta=self.beta))

    @property
    def notes(self) -> list[str]:
        """An explanation has no caveats."""
        return []

    def to_dict(self) -> Json:
        """Return the attributes as plain JSON values."""
        values = {name: getattr(self, name) for name in JSON_FIELDS}
        return {"schema": 1, **values, "beta": metrics.serialize_beta(self.beta)}

    def build_document(self, digits: int, max_rows: int | None) -> Document:
        format_score = partial(format_number, digits=digits)
        name = metrics.format_f_name(self.beta)
        precision, recall = (
            "undefined" if value is None else format_score(value)
            for value in (self.precision, self.recall)
        )
        precision_weight, recall_weight = metrics.compute_harmonic_weights(self.beta)
        means = Table(
            [f"mean, weighting P by {precision_weight:.3g} and R by {recall_weight:.3g}", "value"],
            [
                [f"harmonic, which is {name}", format_score(self.f)],
                ["geometric", format_score(self.geometric_mean)],
                ["arithmetic", format_score(self.arithmetic_mean)],
            ],
        )
        values = self.to_dict()
        return Document(
            title=f"{name}, explained",
            verdict=(
                f"{name} is {format_score(self.f)} for precision {precision} and recall {recall}."
            ),
            sections=[Section("Three means", means, list(self.get_charts().values()))],
            remarks=[
                *self._describe_derivation(format_score),
                *self._describe_gradient(format_score),
                *self._describe_tradeoffs(format_score),
            ],
            csv_rows=[list(values), list(values.values())],
        )

    def get_charts(self) -> ChartFactories:
        point = np.array([[self.precision or 0], [self.recall or 0]])
        return {"precision_recall": lambda: PrecisionRecallPlot(self.beta, ["this system"], *point)}

    def _describe_derivation(self, format_score: NumberFormatter) -> Iterator[Remark]:
        p, r, f = map(format_score, (self.precision, self.recall, self.f))
        tp, fp, fn = (format_weight(count or 0) for count in (self.tp, self.fp, self.fn))
        beta_squared = self.beta * self.beta
        has_counts = self.tp is not None
        if has_counts:
            p_result = "is undefined" if self.precision is None else f"= {p}"
            r_result = "is undefined" if self.recall is None else f"= {r}"
            yield Remark("Precision:", f"P = TP / (TP + FP) = {tp} / ({tp} + {fp}) {p_result}")
            yield Remark("Recall:", f"R = TP / (TP + FN) = {tp} / ({tp} + {fn}) {r_result}")
        if 0 < beta_squared < math.inf:
            mean = (
                f"F = (1+β²) / (1/P + β²/R) = {1 + beta_squared:g} / (1/{p} + "
                f"{beta_squared:g}/{r}) = {f}"
            )
            yield Remark(
                "Mean:", mean if self.f else "A harmonic mean is 0 if precision or recall is 0."
            )
            formula = "F = (1+β²)TP / ((1+β²)TP + β²FN + FP)"
            if has_counts:
                numerator = f"{1 + beta_squared:g}×{tp}"
                formula += f" = {numerator} / ({numerator} + {beta_squared:g}×{fn} + {fp}) = {f}"
            yield Remark("In counts:", formula)
        else:
            yield Remark(
                "Mean:", f"At this β, F equals {'recall' if beta_squared else 'precision'}: {f}."
            )
        formula = f"E = 1 - F = {format_score(self.e)}. At β = 1, E is (FP + FN) / (2TP + FP + FN)"
        if has_counts and self.beta == 1:
            formula += f" = ({fp} + {fn}) / (2×{tp} + {fp} + {fn})"
        yield Remark(
            "Error:",
            f"{formula}: the symmetric difference of the true and predicted sets, over their "
            "sizes.",
        )

    def _describe_gradient(self, format_score: NumberFormatter) -> Iterator[Remark]:
        if self.lever is None:
            yield Remark(
                "Gradient:", "It is undefined with P and R both 0: F stays 0 until both rise."
            )
            return
        yield Remark(
            "Gradient:",
            f"∂F/∂P = {format_score(self.d_precision)} and ∂F/∂R = {format_score(self.d_recall)}.",
        )
        line = "R = βP"
        if self.balance_recall is not None:
            line += f", here R = {format_score(self.balance_recall)}"
        yield Remark(
            "Balance:",
            f"The two are equal where {line}. This system is {BALANCE_DESCRIPTIONS[self.lever]}.",
        )

    def _describe_tradeoffs(self, format_score: NumberFormatter) -> Iterator[Remark]:
        if self.balanced_beta is not None:
            yield Remark(
                "Choosing β:",
                f"This P and R are balanced at β = R/P = {format_score(self.balanced_beta)}.",
            )
        if self.implied_cost_ratio is not None:
            yield Remark(
                "Costs:",
                f"Tuning for β = {self.beta:g} at this F makes a false negative cost (1+β²)/F - 1 "
                f"= {format_score(self.implied_cost_ratio)} false positives.",
            )
        if self.cost_ratio is not None:
            answer = f"β = {format_score(self.beta_for_cost_ratio)} matches that"
            if self.beta_for_cost_ratio is None:
                answer = "no β matches that at this precision and recall, so raise the threshold"
            yield Remark(
                "Your costs:",
                f"A false negative costs {self.cost_ratio:g} false positives, and {answer}.",
            )
        prevalences = DEFAULT_PREVALENCES if self.prevalence is None else (self.prevalence,)
        if self.f_at(prevalences[0]) is not None:
            scores = ", ".join(
                f"{format_score(self.f_at(share))} at {share * 100:g}%" for share in prevalences
            )
            yield Remark("Prevalence:", f"With the same TPR and FPR, F would be {scores} positive.")


def _validate_cost_ratio(cost_ratio: object) -> float:
    if isinstance(cost_ratio, numbers.Real) and 0 < float(cost_ratio) < math.inf:
        return float(cost_ratio)
    raise InputError(
        f"{format_option('cost_ratio')} must be a number above 0, not {format_value(cost_ratio)}.",
        code="invalid_option",
    )


def _solve_beta(cost_ratio: float, precision: float, recall: float) -> float | None:
    """Solve cost_ratio = (1+β²)/F - 1 = 1/P + β²/R - 1 for β."""
    beta_squared = recall * (1 + cost_ratio - metrics.divide_or_nan(1.0, precision))
    return math.sqrt(beta_squared) if beta_squared >= 0 and recall else None


def _finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
