"""Metric classes with TorchMetrics' parameters and its conventions for averages and 0/0."""

from typing import Any, Literal

import numpy as np
import torch

from fmeasure.compat.docstrings import TORCHMETRICS_PARAMETERS, fill_docstring
from fmeasure.compat.torchmetrics.batches import BINARY_CLASS_COUNT
from fmeasure.compat.torchmetrics.state import CountingMetric
from fmeasure.compat.types import ClassAverage
from fmeasure.core import metrics
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_value
from fmeasure.core.validation import validate_choice, validate_fraction, validate_integer
from fmeasure.results.report import Report

type TaskName = Literal["binary", "multiclass", "multilabel"]

DEFAULT_THRESHOLD = 0.5


class _ScoreMetric(CountingMetric):
    """A metric that computes a function of TP, FP and FN, which is Fβ unless overridden."""

    plot_lower_bound = 0.0
    plot_upper_bound = 1.0
    beta = 1.0

    def __init__(
        self,
        task: TaskName,
        threshold: float = DEFAULT_THRESHOLD,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Literal[ClassAverage, "none"] | None = "micro",
        multidim_average: Literal["global"] = "global",
        top_k: int | None = 1,
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        logits: bool = False,
        **kwargs: Any,
    ) -> None:
        task_name = task.lower() if isinstance(task, str) else task
        validate_choice("task", task_name, ("binary", "multiclass", "multilabel"))
        validate_choice("average", average, ("micro", "macro", "weighted", "none", None))
        if multidim_average != "global" or top_k not in (1, None):
            raise InputError(
                "fmeasure.torch supports only top_k=1 and multidim_average='global', but got "
                f"top_k={format_value(top_k)} and "
                f"multidim_average={format_value(multidim_average)}. For a mean over rows, use "
                "fmeasure.evaluate.",
                code="inapplicable_option",
            )
        label_count = BINARY_CLASS_COUNT
        if task_name == "multilabel":
            label_count = validate_integer("num_labels", num_labels, minimum=1)
        elif task_name == "multiclass":
            label_count = validate_integer("num_classes", num_classes, minimum=2)
            if threshold != DEFAULT_THRESHOLD:
                raise make_inapplicable_error(
                    "threshold", "task='multiclass', which predicts the argmax of the scores"
                )
        threshold = validate_fraction("threshold", threshold)
        super().__init__(task_name, label_count, threshold, logits, ignore_index, **kwargs)
        self.average: str | None = None if average == "none" else average
        if task_name == "binary":
            self.average = "binary"
        self.zero_division = validate_fraction("zero_division", zero_division)

    def _get_metric_function(self) -> metrics.MetricFunction:
        return metrics.make_fbeta(self.beta)

    def compute(self) -> torch.Tensor:
        """Return the float32 score of all batches: a scalar, or one per label if not averaged."""
        outcomes = self._compute_outcomes()
        if self.average == "binary":
            outcomes = outcomes[:, 1]
        elif self.average == "micro":
            outcomes = outcomes.sum(axis=1)
        score = metrics.fill_nan(self._get_metric_function()(*outcomes), self.zero_division)
        if self.average in ("macro", "weighted"):
            is_included = (outcomes.sum(axis=0) > 0) | self.is_multilabel
            weights = is_included if self.average == "macro" else outcomes[0] + outcomes[2]
            score = metrics.fill_nan(metrics.compute_weighted_mean(score, weights), 0.0)
        return torch.as_tensor(np.asarray(score, np.float32), device=self.cells.device)

    def report(self, **options: Any) -> Report:
        """Return a `Report` of all batches, with confidence intervals, a baseline and fixes.

        `options` are passed to `Report`. In a distributed run, every process must call this method.
        """
        defaults: dict[str, Any] = {"beta": self.beta}
        if "positive" not in options:
            defaults["average"] = self.average or "macro"
        return Report(self.counts(), **(defaults | options))


@fill_docstring(TORCHMETRICS_PARAMETERS)
class F1Score(_ScoreMetric):
    """Accumulate F1, the harmonic mean of precision and recall, over batches.

    As in TorchMetrics, `preds` is the first argument, and scores have their classes on axis 1.

    Parameters
    ----------
    $task
    $options

    Examples
    --------
    >>> F1Score("binary")(torch.tensor([0.9, 0.2, 0.1, 0.7]), torch.tensor([1, 1, 0, 1]))
    tensor(0.8000)
    """


@fill_docstring(TORCHMETRICS_PARAMETERS)
class FBetaScore(_ScoreMetric):
    """Accumulate Fβ, a weighted harmonic mean of precision and recall, over batches.

    Parameters
    ----------
    $task
    beta : float, default 1.0
        The importance of recall relative to precision, from 0 to infinity.
    $options

    Examples
    --------
    >>> FBetaScore("binary", beta=2)(torch.tensor([0.9, 0.6]), torch.tensor([1, 0]))
    tensor(0.8333)
    """

    def __init__(self, task: TaskName, beta: float = 1.0, *args: Any, **kwargs: Any) -> None:
        super().__init__(task, *args, **kwargs)
        self.beta = metrics.validate_beta(beta)


@fill_docstring(TORCHMETRICS_PARAMETERS)
class Precision(_ScoreMetric):
    """Accumulate precision, TP / (TP + FP), over batches.

    Parameters
    ----------
    $task
    $options

    Examples
    --------
    >>> Precision("binary")(torch.tensor([0.9, 0.6]), torch.tensor([1, 0]))
    tensor(0.5000)
    """

    def _get_metric_function(self) -> metrics.MetricFunction:
        return metrics.compute_precision


@fill_docstring(TORCHMETRICS_PARAMETERS)
class Recall(_ScoreMetric):
    """Accumulate recall, TP / (TP + FN), over batches.

    Parameters
    ----------
    $task
    $options

    Examples
    --------
    >>> Recall("binary")(torch.tensor([0.9, 0.2]), torch.tensor([1, 1]))
    tensor(0.5000)
    """

    def _get_metric_function(self) -> metrics.MetricFunction:
        return metrics.compute_recall
