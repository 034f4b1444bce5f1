"""The main calls of the library, with Numba loaded."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import metrics as sk

import fmeasure as fm
from benchmarks import data, isolated_peers, peers
from benchmarks.job import MILLION, RAPIDSTATS, READ_BASELINE, SKLEARN, TORCHMETRICS, Job


def prepare_sklearn_function(name, *arguments, extract_result=lambda result: result, **options):
    """Prepare the function `name` of fmeasure and of scikit-learn, with the same arguments."""
    return {
        library: lambda module=module: extract_result(getattr(module, name)(*arguments, **options))
        for library, module in (("fmeasure", fm), (SKLEARN, sk))
    }


def prepare_binary_f1(row_count, dtype=np.int64):
    """Prepare binary F1 on labels of `dtype`."""
    y_true, y_pred = (labels.astype(dtype) for labels in data.make_labels(row_count, 2))
    return {
        **prepare_sklearn_function("f1_score", y_true, y_pred),
        **peers.prepare_binary_peers(y_true, y_pred),
        READ_BASELINE: peers.prepare_read_baseline(y_true, y_pred),
    }


def prepare_macro_f1(make_inputs, row_count, class_count):
    """Prepare macro F1 on the labels or indicator matrices from `make_inputs`."""
    y_true, y_pred = make_inputs(row_count, class_count)
    return {
        **prepare_sklearn_function("f1_score", y_true, y_pred, average="macro"),
        TORCHMETRICS: peers.prepare_torchmetrics_f1(y_true, y_pred, class_count),
        READ_BASELINE: peers.prepare_read_baseline(y_true, y_pred),
    }


def prepare_weighted_f1():
    """Prepare macro F1 on 1M rows with sample weights."""
    y_true, y_pred = data.make_labels(MILLION, 10)
    weights = data.rng.random(MILLION)
    return prepare_sklearn_function(
        "f1_score", y_true, y_pred, average="macro", sample_weight=weights
    )


def prepare_string_f1(convert):
    """Prepare macro F1 on 1M string labels in the container that `convert` returns."""
    y_true, y_pred = map(convert, data.make_string_labels(MILLION))
    return prepare_sklearn_function("f1_score", y_true, y_pred, average="macro")


def prepare_sparse_f1():
    """Prepare macro F1 on sparse indicator matrices of 100k rows and 100k labels."""
    y_true, y_pred = data.make_sparse_indicators(100_000, 100_000)
    return prepare_sklearn_function("f1_score", y_true, y_pred, average="macro", zero_division=0)


def prepare_sklearn_curve(y_true, y_score):
    """Prepare `precision_recall_curve`, compared by every 1,000th precision."""
    return prepare_sklearn_function(
        "precision_recall_curve", y_true, y_score, extract_result=lambda curve: curve[0][::1000]
    )


def prepare_curve():
    """Prepare the precision-recall curve of 1M scores."""
    y_true, y_score = data.make_scores(MILLION)
    return {
        **prepare_sklearn_curve(y_true, y_score),
        RAPIDSTATS: isolated_peers.prepare_rapidstats_curve(y_true, y_score),
    }


def prepare_best_threshold(row_count, transform_scores=None):
    """Prepare the search for the threshold with the maximum F1."""
    y_true, y_score = data.make_scores(row_count)
    if transform_scores:
        y_score = transform_scores(y_score)
    return {
        "fmeasure": lambda: fm.best_threshold(y_true, y_score).f,
        SKLEARN: peers.prepare_sklearn_best_f1(y_true, y_score),
        RAPIDSTATS: isolated_peers.prepare_rapidstats_best_f1(y_true, y_score),
    }


def prepare_interval(full_report):
    """Prepare the 95% CI of binary F1 on 100k rows, alone or as part of the full report."""
    y_true, y_pred = data.make_labels(100_000, 2)

    def compute_interval():
        return fm.evaluate(y_true, y_pred).interval

    def compute_full_report():
        return fm.evaluate(y_true, y_pred).to_dict()["headline"]["interval"]

    return {
        "fmeasure": compute_full_report if full_report else compute_interval,
        RAPIDSTATS: isolated_peers.prepare_rapidstats_interval(y_true, y_pred),
    }


def prepare_comparison(resample_count=199):
    """Prepare the p-value of the difference in macro F1 between two systems on 100k rows."""
    from scipy.stats import permutation_test

    row_count = 100_000
    y_true, pred_a = data.make_labels(row_count, 10)
    is_copied = data.rng.random(row_count) < data.COPY_PROBABILITY
    pred_b = np.where(is_copied, y_true, data.rng.integers(10, size=row_count))

    def compute_difference(first_pred, second_pred):
        second_f1 = sk.f1_score(y_true, second_pred, average="macro")
        return second_f1 - sk.f1_score(y_true, first_pred, average="macro")

    options = {"permutation_type": "samples", "n_resamples": resample_count, "batch": 20, "rng": 0}
    return {
        "fmeasure": lambda: fm.compare(y_true, {"a": pred_a, "b": pred_b}).pairs[0]["p_value"],
        "SciPy": lambda: permutation_test((pred_a, pred_b), compute_difference, **options).pvalue,
    }


def prepare_spans(token_count, *, strict=False, use_count_spans=False):
    """Prepare span F1 through `fmeasure.seqeval`, or through `count_spans`."""
    from seqeval import metrics
    from seqeval.scheme import IOB2

    from fmeasure import seqeval

    true_tags, pred_tags = data.make_bio_tags(token_count)
    options = {"mode": "strict", "scheme": IOB2} if strict else {}

    def run_count_spans():
        return fm.Report(fm.count_spans(true_tags, pred_tags)).value

    run_f1_score = partial(seqeval.f1_score, true_tags, pred_tags, **options)
    return {
        "fmeasure": run_count_spans if use_count_spans else run_f1_score,
        "seqeval": lambda: metrics.f1_score(true_tags, pred_tags, **options),
    }


def insert_outlier(scores):
    """Overwrite the first of `scores` with 1e30, and return the array."""
    scores[0] = 1e30
    return scores


JOBS = [
    Job(
        "Binary F1, 10M int64",
        partial(prepare_binary_f1, 10 * MILLION),
        {SKLEARN: 200, "fast-stats": 3, "mmu": 3},
    ),
    Job(
        "Binary F1, 10M bool",
        partial(prepare_binary_f1, 10 * MILLION, bool),
        {SKLEARN: 400, "fast-stats": 3, "mmu": 3},
    ),
    Job(
        "Macro F1, 10 classes, 10M",
        partial(prepare_macro_f1, data.make_labels, 10 * MILLION, 10),
        {SKLEARN: 180, TORCHMETRICS: 7},
    ),
    Job(
        "Macro F1, 1,000 classes, 10M",
        partial(prepare_macro_f1, data.make_labels, 10 * MILLION, 1000),
        {SKLEARN: 150, TORCHMETRICS: 5},
    ),
    Job(
        "Binary F1, 100 rows",
        lambda: prepare_sklearn_function("f1_score", *data.make_labels(100, 2)),
        {SKLEARN: 100},
    ),
    Job(
        "Macro F1, 100 rows",
        lambda: prepare_sklearn_function("f1_score", *data.make_labels(100, 10), average="macro"),
        {SKLEARN: 100},
    ),
    Job("Macro F1 with weights, 1M", prepare_weighted_f1, {SKLEARN: 50}),
    Job(
        "`classification_report`, 1M",
        lambda: prepare_sklearn_function("classification_report", *data.make_labels(MILLION, 10)),
        {SKLEARN: 100},
    ),
    Job("1M strings, list", partial(prepare_string_f1, np.ndarray.tolist), {SKLEARN: 35}),
    Job("1M strings, NumPy", partial(prepare_string_f1, np.asarray), {SKLEARN: 35}),
    Job("1M strings, pandas", partial(prepare_string_f1, pd.Series), {SKLEARN: 200}),
    Job(
        "Multilabel, 100k × 100",
        partial(prepare_macro_f1, data.make_indicators, 100_000, 100),
        {SKLEARN: 80, TORCHMETRICS: 20},
    ),
    Job("Sparse multilabel, 100k × 100k", prepare_sparse_f1, {SKLEARN: 5}),
    Job("`precision_recall_curve`, 1M", prepare_curve, {SKLEARN: 5, RAPIDSTATS: 2.5}),
    Job(
        "Best threshold, 10M",
        partial(prepare_best_threshold, 10 * MILLION),
        {SKLEARN: 40, RAPIDSTATS: 12},
    ),
    Job(
        "Best threshold, 10M near 0",
        partial(prepare_best_threshold, 10 * MILLION, lambda scores: scores**60),
        {RAPIDSTATS: 3},
    ),
    Job(
        "Best threshold, 10M with an outlier",
        partial(prepare_best_threshold, 10 * MILLION, insert_outlier),
        {RAPIDSTATS: 3},
    ),
    Job(
        "Best threshold, 10M of 5 values",
        partial(prepare_best_threshold, 10 * MILLION, lambda scores: (scores * 4).round()),
        {RAPIDSTATS: 3},
        tolerance=1,
    ),
    Job(
        "`evaluate` and its interval, 100k",
        partial(prepare_interval, full_report=False),
        {RAPIDSTATS: 500},
        tolerance=1e-3,
    ),
    Job(
        "`evaluate` and all of `to_dict`, 100k",
        partial(prepare_interval, full_report=True),
        {RAPIDSTATS: 500},
        tolerance=1e-3,
    ),
    Job("`compare`, 100k, 10 classes", prepare_comparison, {"SciPy": 200}, tolerance=0.1),
    Job("Span F1, 1M tokens", partial(prepare_spans, MILLION), {"seqeval": 20}),
    Job(
        "Span F1, 1M tokens, strict", partial(prepare_spans, MILLION, strict=True), {"seqeval": 20}
    ),
    Job(
        "`count_spans`, 1M tokens",
        partial(prepare_spans, MILLION, use_count_spans=True),
        {"seqeval": 20},
    ),
]
