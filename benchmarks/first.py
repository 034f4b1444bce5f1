"""The first call in a process, after the imports, with compiled code cached."""

from functools import partial

from sklearn import metrics as sk

import fmeasure as fm
from benchmarks import data
from benchmarks.calls import prepare_sklearn_curve, prepare_sklearn_function, prepare_spans
from benchmarks.job import MILLION, SKLEARN, Job


def prepare_macro_f1(make_inputs, *shape):
    """Prepare macro F1 on `make_inputs(*shape)`."""
    return prepare_sklearn_function(
        "f1_score", *make_inputs(*shape), average="macro", zero_division=0
    )


def prepare_report(row_count):
    """Prepare the full report on 10 classes, compared by its macro F1."""
    y_true, y_pred = data.make_labels(row_count, 10)

    def run_sklearn():
        return sk.classification_report(y_true, y_pred, output_dict=True)["macro avg"]["f1-score"]

    return {
        "fmeasure": lambda: fm.evaluate(y_true, y_pred).to_dict()["headline"]["value"],
        SKLEARN: run_sklearn,
    }


JOBS = [
    Job("Macro F1, 100 rows", partial(prepare_macro_f1, data.make_labels, 100, 10)),
    Job(
        "Macro F1, 1.2M rows",
        partial(prepare_macro_f1, data.make_labels, 1_200_000, 10),
        {SKLEARN: 25},
    ),
    Job(
        "Macro F1, 10M rows",
        partial(prepare_macro_f1, data.make_labels, 10 * MILLION, 10),
        {SKLEARN: 25},
    ),
    Job("Macro F1, 1M strings", partial(prepare_macro_f1, data.make_string_labels, MILLION)),
    Job(
        "Binary F1, 1M rows",
        lambda: prepare_sklearn_function("f1_score", *data.make_labels(MILLION, 2)),
        {SKLEARN: 25},
    ),
    Job(
        "Multilabel, 20k × 50",
        partial(prepare_macro_f1, data.make_indicators, 20_000, 50),
        {SKLEARN: 15},
    ),
    Job(
        "Sparse multilabel, 20k × 5k",
        partial(prepare_macro_f1, data.make_sparse_indicators, 20_000, 5000),
    ),
    Job(
        "`precision_recall_curve`, 200k",
        lambda: prepare_sklearn_curve(*data.make_scores(200_000)),
        {SKLEARN: 2.5},
    ),
    Job("`evaluate` and `to_dict`, 100 rows", partial(prepare_report, 100), {SKLEARN: 1}),
    Job("`evaluate` and `to_dict`, 1M rows", partial(prepare_report, MILLION)),
    Job("Span F1, 50k tokens", partial(prepare_spans, 50_000)),
]
