"""The specification of a metric: its average, its β and the classes that it includes."""

from typing import NamedTuple

from fmeasure.core import metrics
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_count, format_list, format_option
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.labels import (
    Label,
    is_binary,
    make_unknown_label_error,
    normalize_label,
    serialize_positive_label,
    to_label_list,
)
from fmeasure.core.options import validate_empty
from fmeasure.core.types import Array, Data
from fmeasure.core.validation import validate_choice
from fmeasure.tasks.base import Task
from fmeasure.tasks.registry import get_task

CLASS_AVERAGES = ("micro", "macro", "weighted")
AVERAGES = (*CLASS_AVERAGES, "samples")


class MetricSpec(NamedTuple):
    """A fully specified F-score. Build one from user options with `resolve`."""

    task: Task
    average: str  # one of AVERAGES, or "binary" for the positive class only
    beta: float
    positive: Label | None = None
    exclude: tuple[Label, ...] = ()
    empty: int | str = "skip"
    label_column_count: int | None = None  # set if `name` should include it

    @classmethod
    def resolve(
        cls,
        counts: Counts,
        beta: float = 1.0,
        positive: Data = None,
        average: str | None = None,
        exclude: Data = (),
        empty: int | str | None = None,
    ) -> MetricSpec:
        """Validate the options against `counts`, and infer those that are None."""
        validate_choice("average", average, ("binary", *AVERAGES, None))
        settings = counts.settings
        task = get_task(settings)
        if not counts.statistics.profiles:
            task = task._replace(has_row_mean=False)
        if empty is None:
            empty = task.default_empty if settings.empty is None else settings.empty
        elif "empty" not in task.options:
            raise make_inapplicable_error("empty", f"the task {task.name!r}")
        excluded_labels = tuple(to_label_list(exclude, "exclude"))
        for label in excluded_labels:
            if label not in counts.labels and label not in settings.ignore:
                raise make_unknown_label_error("exclude", label, counts.labels)
        positive = _resolve_positive_class(counts, task, normalize_label(positive), excluded_labels)
        if average is None:
            uses_default = positive is None or task.has_row_mean_per_label
            average = task.default_average if uses_default else "binary"
        metric = cls(
            task=task,
            average=average,
            beta=metrics.validate_beta(beta),
            positive=positive,
            exclude=excluded_labels,
            empty=validate_empty(empty),
            label_column_count=settings.label_column_count,
        )
        metric._validate_options(counts)
        return metric

    def _validate_options(self, counts: Counts) -> None:
        """Raise `InputError` if the options conflict with each other or with the task."""
        if self.average == "binary" and self.positive is None:
            raise InputError(
                f"{format_option('average', 'binary')} requires a positive class. Set it with "
                f"{format_option('positive')}; the labels are {format_list(counts.labels)}.",
                code="missing_option",
            )
        if self.positive in self.exclude:
            raise InputError(
                f"{format_option('positive', self.positive)} is also in "
                f"{format_option('exclude')}. Remove it from one of the two options.",
                code="conflicting_options",
            )
        if self.exclude and self.positive is None and set(counts.classes) <= set(self.exclude):
            raise InputError(
                f"{format_option('exclude')} contains every class ({format_list(self.exclude)}). "
                "Leave at least one class to score.",
                code="conflicting_options",
            )
        if self.average not in (*self.averages, "binary"):
            is_due_to_exclude = self.task.has_row_mean and self.exclude
            qualifier = f" with {format_option('exclude')}" if is_due_to_exclude else ""
            raise InputError(
                f"{format_option('average', self.average)} does not apply to the task "
                f"{self.task.name!r}{qualifier}. Choose one of "
                f"{format_list(self.averages, format_item=str)}.",
                code="inapplicable_option",
            )

    @property
    def averages(self) -> tuple[str, ...]:
        """The averages that are defined for `task` and `exclude`."""
        task = self.task
        class_averages = CLASS_AVERAGES if task.has_classes else ("micro",)
        has_samples = task.has_row_mean and (task.has_row_mean_per_label or not self.exclude)
        return (*class_averages, "samples") if has_samples else class_averages

    def with_average(self, average: str) -> MetricSpec:
        """Return a copy with `average` replaced."""
        return self._replace(average=average)

    @property
    def metric_name(self) -> str:
        """The name without the average, such as "F2" or "Dice"."""
        return self.task.f1_name if self.beta == 1 else metrics.format_f_name(self.beta)

    @property
    def name(self) -> str:
        """The display name, such as "macro F1"."""
        default_template = "{f}" if self.average == "binary" else f"{self.average} {{f}}"
        template = self.task.average_titles.get(self.average, default_template)
        name = template.format(f=self.metric_name)
        if self.is_single_class:
            return f"{name} of {self.task.label_noun} {self.positive}"
        if self.label_column_count:
            included_count = self.label_column_count - len(self.exclude)
            return f"{name} over {format_count(included_count, 'label column')}"
        return name

    @property
    def is_single_class(self) -> bool:
        """Whether only the positive class is scored."""
        is_per_label = self.average == "samples" and self.task.has_row_mean_per_label
        return self.positive is not None and (self.average == "binary" or is_per_label)

    @property
    def is_pooled(self) -> bool:
        """Whether this is the F of summed counts. The binary average sums over one class."""
        return self.average in ("binary", "micro")

    def get_included_slots(self, counts: GroupedCounts) -> Array:
        """Return the boolean mask of the slots in the average.

        A label that is only predicted is not a class, but it lowers micro precision.
        """
        if self.is_single_class:
            return counts.get_slot_mask([self.positive])
        is_included = ~counts.get_slot_mask(self.exclude)
        return is_included if self.is_pooled else is_included & counts.is_class

    def compute_class_weights(self, outcomes: Array, is_included: Array) -> Array:
        """Return each class's unnormalized weight. In a mean, one with no TP, FP or FN has 0."""
        if self.is_pooled:
            return is_included
        tp, fp, fn = outcomes
        return (tp + fn if self.average == "weighted" else tp + fp + fn > 0) * is_included


def _resolve_positive_class(
    counts: Counts, task: Task, positive: Label | None, excluded_labels: tuple[Label, ...]
) -> Label | None:
    """Return the label that matches `positive`, else the default positive class, else None."""
    labels = counts.labels
    settings = counts.settings
    may_be_binary = counts.task == "binary" or (
        task.has_row_mean_per_label and not settings.label_column_count
    )
    defaults_to_one = (
        may_be_binary
        and is_binary(counts.true_labels)
        and 1 not in excluded_labels + counts.statistics.unlisted_labels
    )
    high_score_label = settings.positive_label
    if high_score_label is not None and (
        positive is None or serialize_positive_label(positive) == high_score_label
    ):
        for label in labels:
            if serialize_positive_label(label) == high_score_label and label not in excluded_labels:
                positive = label
                break
    if positive is None:
        if not defaults_to_one:
            return None
        positive = 1
    if positive in labels:
        return labels[labels.index(positive)]
    if defaults_to_one and positive == 1:
        return True if labels and isinstance(labels[0], bool) else 1
    raise make_unknown_label_error("positive", positive, labels)
