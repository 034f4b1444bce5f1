"""Every function, container, dtype and average at about 100, 100k and 10M rows."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import metrics as sk

import fmeasure as fm
from benchmarks import data, peers
from benchmarks.calls import prepare_best_threshold, prepare_sklearn_function, prepare_spans
from benchmarks.job import MILLION, SKLEARN, TORCHMETRICS, Job

MACRO_OPTIONS = frozendict(average="macro", zero_division=0)
RANKING_FUNCTIONS = ("average_precision_score", "precision_recall_curve")
LABEL_FUNCTIONS = tuple(
    name
    for name in fm.__all__
    if name not in RANKING_FUNCTIONS
    and name.islower()
    and hasattr(sk, name)
    and not name.startswith("_")
)
# TorchMetrics allocates a dense confusion matrix.
MAX_TORCHMETRICS_CLASSES = 1000


def convert_to_tensor(labels):
    """Return a torch tensor that shares the memory of `labels`."""
    import torch

    return torch.from_numpy(labels)


NUMERIC_CONVERTERS = frozendict(
    {
        **{
            str(np.dtype(dtype)): partial(np.ndarray.astype, dtype=dtype)
            for dtype in ("i1", "i4", "u8", "f4", ">i4")
        },
        "strided": lambda labels: labels.repeat(2)[::2],
        "negative": lambda labels: labels - 100,
        "sparse ids": lambda labels: labels * 1_000_000_007,
        "sorted": np.sort,
        "constant": np.zeros_like,
        "list": np.ndarray.tolist,
        "pandas": pd.Series,
        "pandas Int64": partial(pd.Series, dtype="Int64"),
        "Polars": pl.Series,
        "Arrow": pa.array,
        "torch": convert_to_tensor,
    }
)
STRING_CONVERTERS = frozendict(
    {
        "NumPy": np.asarray,
        "object": lambda labels: labels.astype(object),
        "categorical": partial(pd.Series, dtype="category"),
        "Polars": pl.Series,
        "Arrow": pa.array,
    }
)


def prepare_numeric_f1(row_count, class_count, convert=np.asarray, average="macro"):
    """Prepare F1 on numeric labels, against each peer that takes the converted input as it is."""
    y_true, y_pred = map(convert, data.make_labels(row_count, class_count))
    calls = prepare_sklearn_function("f1_score", y_true, y_pred, average=average, zero_division=0)
    if not isinstance(y_true, np.ndarray) or not y_true.dtype.isnative:
        return calls
    if class_count == 2:
        return calls | peers.prepare_binary_peers(y_true, y_pred)
    has_class_indices = y_true.dtype == np.int64 and 0 <= y_true.min() <= y_true.max() < class_count
    if class_count <= MAX_TORCHMETRICS_CLASSES and has_class_indices and average:
        calls[TORCHMETRICS] = peers.prepare_torchmetrics_f1(y_true, y_pred, class_count, average)
    return calls


def prepare_string_f1(row_count, convert, prefix="class_"):
    """Prepare macro F1 on string labels in the container that `convert` returns."""
    y_true, y_pred = map(convert, data.make_string_labels(row_count, prefix=prefix))
    return prepare_sklearn_function("f1_score", y_true, y_pred, **MACRO_OPTIONS)


def prepare_label_function(name, row_count):
    """Prepare one of `LABEL_FUNCTIONS` on 10 classes."""
    options = {"beta": 2} if name == "fbeta_score" else {}
    if name.endswith("_score") and name != "accuracy_score":
        options |= MACRO_OPTIONS
    return prepare_sklearn_function(name, *data.make_labels(row_count, 10), **options)


def prepare_multilabel_f1(row_count, label_count, average, convert=np.asarray):
    """Prepare F1 on indicator matrices of shape `(row_count, label_count)`."""
    y_true, y_pred = map(convert, data.make_indicators(row_count, label_count))
    calls = prepare_sklearn_function("f1_score", y_true, y_pred, average=average, zero_division=0)
    if average != "samples" and isinstance(y_true, np.ndarray):
        calls[TORCHMETRICS] = peers.prepare_torchmetrics_f1(y_true, y_pred, label_count, average)
    return calls


def prepare_ranking_function(name, score_count, *, weighted=False, label_count=1):
    """Prepare one of `RANKING_FUNCTIONS` on `score_count` scores in `label_count` columns."""
    y_true, y_score = (
        values.reshape(-1, label_count).squeeze() for values in data.make_scores(score_count)
    )
    options = {"sample_weight": data.rng.random(len(y_true))} if weighted else {}

    def compute_checksum(result):
        return np.sum(result[0] if isinstance(result, tuple) else result) / len(y_true)

    return prepare_sklearn_function(
        name, y_true, y_score, extract_result=compute_checksum, **options
    )


def prepare_samples_average_precision(row_count):
    """Prepare average precision over 10 labels, averaged across rows."""
    y_true, y_score = (values.reshape(-1, 10) for values in data.make_scores(row_count * 10))
    return prepare_sklearn_function("average_precision_score", y_true, y_score, average="samples")


def prepare_report(make_inputs, *shape):
    """Prepare the full report on `make_inputs(*shape)`, compared by its weighted F1."""
    y_true, y_pred = make_inputs(*shape)
    run_sklearn = partial(
        sk.classification_report, y_true, y_pred, output_dict=True, zero_division=0
    )
    return {
        "fmeasure": lambda: fm.evaluate(y_true, y_pred).to_dict()["averages"]["weighted"]["f"],
        SKLEARN: lambda: run_sklearn()["weighted avg"]["f1-score"],
    }


def prepare_label_sets(row_count):
    """Prepare micro F1 on Python sets of up to 4 of 5,000 labels."""
    from sklearn.preprocessing import MultiLabelBinarizer

    y_true, y_pred = (
        list(map(set, labels.reshape(-1, 4).tolist()))
        for labels in data.make_labels(4 * row_count, 5000)
    )

    def run_sklearn():
        binarizer = MultiLabelBinarizer(sparse_output=True).fit(y_true + y_pred)
        return sk.f1_score(
            binarizer.transform(y_true), binarizer.transform(y_pred), average="micro"
        )

    return {
        "fmeasure": lambda: fm.Report(fm.count_sets(y_true, y_pred), average="micro").value,
        SKLEARN: run_sklearn,
    }


def prepare_grouped_frame(row_count, group_count, library):
    """Prepare macro F1 per group of a `library.DataFrame`. scikit-learn always gets pandas."""
    y_true, y_pred = data.make_labels(row_count, 5)
    columns = {"y": y_true, "p": y_pred, "g": data.rng.integers(group_count, size=row_count)}
    frame = library.DataFrame(columns)
    pandas_frame = pd.DataFrame(columns)
    return {
        "fmeasure": lambda: [
            fm.Report(counts).value for counts in fm.count_frame(frame, by="g").values()
        ],
        SKLEARN: lambda: [
            sk.f1_score(group.y, group.p, **MACRO_OPTIONS) for _, group in pandas_frame.groupby("g")
        ],
    }


def prepare_batches(class_count, batch_count=2000, batch_size=64):
    """Prepare macro F1 accumulated over batches."""
    import torch
    from torchmetrics.classification import MulticlassF1Score

    y_true, y_pred = data.make_labels(batch_count * batch_size, class_count)
    batches = list(zip(np.split(y_true, batch_count), np.split(y_pred, batch_count), strict=True))

    def run_torchmetrics():
        metric = MulticlassF1Score(class_count, validate_args=False)
        for batch_true, batch_pred in batches:
            metric.update(torch.from_numpy(batch_pred), torch.from_numpy(batch_true))
        return metric.compute()

    return {
        "fmeasure": lambda: fm.Report(sum(fm.count(*batch) for batch in batches)).value,
        TORCHMETRICS: run_torchmetrics,
    }


def generate_sized_jobs(row_count, size_label):
    """Yield the jobs that run at every size."""
    # Some jobs are capped at 1M rows, because their peers take minutes on more.
    capped_count = min(row_count, MILLION)
    capped_label = size_label if row_count < MILLION else "1M"

    def make_job(name, prepare, *arguments, **options):
        return Job(f"{name}, {size_label}", partial(prepare, row_count, *arguments, **options))

    def make_capped_job(name, prepare, *arguments):
        return Job(f"{name}, {capped_label}", partial(prepare, capped_count, *arguments))

    for name, convert in NUMERIC_CONVERTERS.items():
        yield make_job(name, prepare_numeric_f1, 10, convert)
    for name in ("int8", "float32"):
        yield make_job(f"binary {name}", prepare_numeric_f1, 2, NUMERIC_CONVERTERS[name], "binary")
    yield make_job("binary int64", prepare_numeric_f1, 2, average="binary")
    for name, convert in STRING_CONVERTERS.items():
        yield make_capped_job(f"strings, {name}", prepare_string_f1, convert)
    yield make_capped_job("long strings", prepare_string_f1, np.asarray, "x" * 100)
    for class_count in (100, 1000, 30_000, MILLION):
        yield make_job(f"{class_count:,} classes", prepare_numeric_f1, class_count)
    for average in ("micro", "weighted", None):
        yield make_job(f"average={average}", prepare_numeric_f1, 10, average=average)
    for name in LABEL_FUNCTIONS:
        yield make_job(name, partial(prepare_label_function, name))
    for name in RANKING_FUNCTIONS:
        yield make_job(name, partial(prepare_ranking_function, name))
        yield make_job(f"{name}, weights", partial(prepare_ranking_function, name), weighted=True)
    yield make_job(
        "average_precision_score, 10 labels",
        partial(prepare_ranking_function, "average_precision_score"),
        label_count=10,
    )
    yield make_job("best_threshold", prepare_best_threshold)
    for average in ("macro", "samples"):
        yield make_capped_job(f"multilabel × 5, {average}", prepare_multilabel_f1, 5, average)
    yield make_job("evaluate", partial(prepare_report, data.make_labels), 10)
    yield make_capped_job(
        "evaluate multilabel × 20", partial(prepare_report, data.make_indicators), 20
    )
    yield make_capped_job("count_sets", prepare_label_sets)
    yield Job(f"seqeval.f1_score, {capped_label} tokens", partial(prepare_spans, capped_count))
    for library in (pd, pl):
        yield make_job(f"count_frame, {library.__name__}", prepare_grouped_frame, 3, library)


JOBS = [
    *generate_sized_jobs(100, "100"),
    *generate_sized_jobs(100_000, "100k"),
    *generate_sized_jobs(10 * MILLION, "10M"),
    Job(
        "average_precision_score, samples, 2,000", partial(prepare_samples_average_precision, 2000)
    ),
    Job("multilabel, 1,000 × 20,000", partial(prepare_multilabel_f1, 1000, 20_000, "macro")),
    Job(
        "multilabel frame, 100k × 100",
        partial(prepare_multilabel_f1, 100_000, 100, "micro", pd.DataFrame),
    ),
    Job(
        "evaluate, 1,000,000 classes, 10M",
        partial(prepare_report, data.make_labels, 10 * MILLION, MILLION),
    ),
    Job(
        "evaluate, sparse 100k × 100k",
        partial(prepare_report, data.make_sparse_indicators, 100_000, 100_000),
    ),
    Job("10,000 groups, 1M", partial(prepare_grouped_frame, MILLION, 10_000, pl)),
    Job("2,000 batches, 10 classes", partial(prepare_batches, 10)),
    Job("2,000 batches, 1,000 classes", partial(prepare_batches, 1000)),
]
