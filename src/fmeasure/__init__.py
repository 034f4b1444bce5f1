"""Precision, recall and F-scores: fast, exact, and with error bars."""

from fmeasure.api.counting import count, count_frame, count_sets, count_spans
from fmeasure.api.diagnosis import mistakes, slices
from fmeasure.api.evaluation import compare, evaluate
from fmeasure.api.explanation import explain
from fmeasure.api.files import compare_files, evaluate_files
from fmeasure.api.thresholds import best_threshold
from fmeasure.compat.sklearn.averaging import UndefinedMetricWarning
from fmeasure.compat.sklearn.matrices import confusion_matrix, multilabel_confusion_matrix
from fmeasure.compat.sklearn.ranking import average_precision_score, precision_recall_curve
from fmeasure.compat.sklearn.scores import (
    accuracy_score,
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from fmeasure.compat.sklearn.text_report import classification_report
from fmeasure.core.counts import Counts
from fmeasure.core.errors import AmbiguousInputError, InputError
from fmeasure.core.version import __version__
from fmeasure.inputs.inference.spec import InputSpec
from fmeasure.results.comparison import Comparison
from fmeasure.results.explanation import Explanation
from fmeasure.results.report import Report
from fmeasure.results.slices import Slices
from fmeasure.results.threshold import Threshold

__all__ = [
    "AmbiguousInputError",
    "Comparison",
    "Counts",
    "Explanation",
    "InputError",
    "InputSpec",
    "Report",
    "Slices",
    "Threshold",
    "UndefinedMetricWarning",
    "__version__",
    "accuracy_score",
    "average_precision_score",
    "best_threshold",
    "classification_report",
    "compare",
    "compare_files",
    "confusion_matrix",
    "count",
    "count_frame",
    "count_sets",
    "count_spans",
    "evaluate",
    "evaluate_files",
    "explain",
    "f1_score",
    "fbeta_score",
    "jaccard_score",
    "mistakes",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "slices",
]
