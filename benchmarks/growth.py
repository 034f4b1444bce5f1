"""Calls that no peer makes, each at three sizes, to show how time scales with the input."""

from functools import partial

import numpy as np
import pandas as pd

import fmeasure as fm
from benchmarks import data
from benchmarks.job import MILLION, Job

CLASS_COUNT = 7
MIN_GROUP_COUNT = 5
IGNORE_INDEX = -100


def make_group_ids(row_count, rows_per_group):
    """Return random int64 ids of shape `(row_count,)`, from at least `MIN_GROUP_COUNT` groups."""
    return data.rng.integers(max(row_count // rows_per_group, MIN_GROUP_COUNT), size=row_count)


def make_five_groups(row_count):
    """Return random int64 ids from 0 to 4."""
    return make_group_ids(row_count, rows_per_group=row_count)


make_cluster_ids = partial(make_group_ids, rows_per_group=20)
make_large_groups = partial(make_group_ids, rows_per_group=1000)


def make_cluster_names(row_count):
    """Return a Series of cluster ids as strings, such as "user-12"."""
    return pd.Series(make_cluster_ids(row_count)).astype(str).radd("user-")


def make_weeks(row_count):
    """Return a Series of weekly periods that span about a year."""
    timestamps = data.rng.integers(1_760_000_000, 1_790_000_000, size=row_count)
    return pd.Series(pd.to_datetime(timestamps, unit="s")).dt.to_period("W")


def make_multilabel_scores(score_count):
    """Return indicators and scores of shape `(score_count // 10, 10)`."""
    return [values.reshape(-1, 10) for values in data.make_scores(score_count)]


def make_evaluate_call(*arguments, **options):
    """Return a call that computes the full report of `fm.evaluate`."""
    return lambda: fm.evaluate(*arguments, **options).to_dict()


def make_labels_call(row_count, class_count=CLASS_COUNT, **option_generators):
    """Return an `evaluate` call on labels. Each option's value is generated from `row_count`."""
    options = {name: generate(row_count) for name, generate in option_generators.items()}
    return make_evaluate_call(*data.make_labels(row_count, class_count), **options)


def make_logits_call(row_count):
    """Return an `evaluate` call on float32 class scores."""
    y_true = data.rng.integers(CLASS_COUNT, size=row_count)
    return make_evaluate_call(y_true, data.rng.random((row_count, CLASS_COUNT), np.float32))


def make_scores_call(row_count, make_inputs):
    """Return an `evaluate` call that thresholds the scores from `make_inputs` at 0.5."""
    return make_evaluate_call(*make_inputs(row_count), threshold=0.5)


def make_padded_call(token_count, task):
    """Return an `evaluate` call on sequences of 40 tag ids padded to 50."""
    y_true, y_pred = (labels.reshape(-1, 50) for labels in data.make_labels(token_count, 3))
    y_true[:, 40:] = IGNORE_INDEX
    return make_evaluate_call(
        y_true, y_pred, ignore=IGNORE_INDEX, names=["O", "B-X", "I-X"], task=task
    )


def make_offsets_call(span_count, **options):
    """Return an `evaluate` call on documents of 5 `(start, end, type)` spans."""
    all_starts = np.arange(5) * 9 + data.rng.integers(3, size=(2, span_count // 5, 5))
    true_spans, pred_spans = (
        [[(start, start + 5, "XY"[start % 2]) for start in starts] for starts in documents]
        for documents in all_starts.tolist()
    )
    return make_evaluate_call(true_spans, pred_spans, **options)


def make_texts_call(text_count, mean_length, task):
    """Return an `evaluate` call on texts of `mean_length` words."""
    return make_evaluate_call(*data.make_texts(text_count, mean_length), task=task)


def make_records_call(row_count):
    """Return an `evaluate` call on records with a scalar, an object and a list."""
    true_records, pred_records = (
        [
            {"kind": value % 3, "at": {"page": value}, "tags": [value, 1]}
            for value in values.tolist()
        ]
        for values in data.make_labels(row_count, CLASS_COUNT)
    )
    return make_evaluate_call(true_records, pred_records, task="records")


def make_masks_call(pixel_count, run_length, dtype):
    """Return an `evaluate` call on up to 40 masks of 4 classes, in runs of `run_length` pixels."""
    image_count = min(pixel_count // 100, 40)
    y_true, y_pred = (
        labels.repeat(run_length).astype(dtype).reshape(image_count, -1)
        for labels in data.make_labels(pixel_count // run_length, 4)
    )
    return make_evaluate_call(y_true, y_pred, task="masks")


def make_matcher_call(row_count):
    """Return an `evaluate` call whose task is a Python function."""

    def match_labels(true_label, pred_label):
        return int(true_label == pred_label), 1, 1

    y_true, y_pred = (labels.tolist() for labels in data.make_labels(row_count, CLASS_COUNT))
    return make_evaluate_call(y_true, y_pred, task=match_labels)


def make_compare_call(row_count, **option_generators):
    """Return a `compare` call on two systems. Each option's value is generated from `row_count`."""
    y_true, y_pred = data.make_labels(row_count, CLASS_COUNT)
    is_copied = make_five_groups(row_count) > 0
    systems = {"a": y_pred, "b": np.where(is_copied, y_true, np.roll(y_pred, 1))}
    options = {name: generate(row_count) for name, generate in option_generators.items()}
    return lambda: fm.compare(y_true, systems, **options).to_dict()


def make_best_threshold_call(row_count, make_inputs=data.make_scores, **options):
    """Return a call that computes the full result of `best_threshold`."""
    y_true, y_score = make_inputs(row_count)
    return lambda: fm.best_threshold(y_true, y_score, **options).to_dict()


def make_mistakes_call(row_count):
    """Return a `mistakes` call on labels."""
    return partial(fm.mistakes, *data.make_labels(row_count, CLASS_COUNT))


def make_slices_call(row_count):
    """Return a `slices` call on a categorical, a continuous and a high-cardinality feature."""
    features = {
        "site": make_five_groups(row_count),
        "age": data.rng.random(row_count),
        "user": make_cluster_ids(row_count),
    }
    return partial(fm.slices, *data.make_labels(row_count, CLASS_COUNT), features)


def make_json_round_trip_call(row_count):
    """Return a call that serializes and deserializes clustered counts."""
    counts = fm.count(
        *data.make_labels(row_count, CLASS_COUNT), cluster=make_cluster_ids(row_count)
    )
    return lambda: fm.Counts.from_json(counts.to_json())


# Job name: a function from the input size to the call to time.
ARRAY_CALL_FACTORIES = frozendict(
    {
        "`evaluate`, weights": partial(make_labels_call, sample_weight=data.rng.random),
        "`evaluate`, frequencies": partial(make_labels_call, frequency=make_five_groups),
        "`evaluate`, `ignore=`": partial(make_labels_call, ignore=lambda row_count: 0),
        "`evaluate`, clusters": partial(make_labels_call, cluster=make_cluster_ids),
        "`evaluate`, clusters by name": partial(make_labels_call, cluster=make_cluster_names),
        "`evaluate`, five groups": partial(make_labels_call, by=make_five_groups),
        "`evaluate`, a group per 1,000 rows": partial(make_labels_call, by=make_large_groups),
        "`evaluate`, by week": partial(make_labels_call, by=make_weeks),
        "`evaluate`, a class per 100 rows": lambda row_count: make_labels_call(
            row_count, class_count=row_count // 100 + 2
        ),
        "`evaluate`, logits": make_logits_call,
        "`evaluate`, `threshold=`": partial(make_scores_call, make_inputs=data.make_scores),
        "`evaluate`, scores of 10 labels": partial(
            make_scores_call, make_inputs=make_multilabel_scores
        ),
        "`evaluate`, padded tokens": partial(make_padded_call, task="multiclass"),
        "`evaluate`, padded tags": partial(make_padded_call, task="spans"),
        "`evaluate`, noisy masks": partial(make_masks_call, run_length=1, dtype=np.uint8),
        "`evaluate`, int64 masks": partial(make_masks_call, run_length=50, dtype=np.int64),
        "`compare`": make_compare_call,
        "`compare`, clusters": partial(make_compare_call, cluster=make_cluster_ids),
        "`compare`, groups": partial(make_compare_call, by=make_large_groups),
        "`best_threshold`, held out": make_best_threshold_call,
        "`best_threshold`, `min_recall=`": partial(make_best_threshold_call, min_recall=0.5),
        "`best_threshold`, 10 labels": partial(
            make_best_threshold_call, make_inputs=make_multilabel_scores
        ),
        "`mistakes`": make_mistakes_call,
        "`slices`": make_slices_call,
        "Saving and loading clusters": make_json_round_trip_call,
    }
)
OBJECT_CALL_FACTORIES = frozendict(
    {
        "`evaluate`, offsets": make_offsets_call,
        "`evaluate`, overlapping offsets": partial(make_offsets_call, match="overlap"),
        "`evaluate`, SQuAD": partial(make_texts_call, mean_length=3, task="squad"),
        "`evaluate`, ROUGE-L": partial(make_texts_call, mean_length=10, task="rougeL"),
        "`evaluate`, records": make_records_call,
        "`evaluate`, a matcher": make_matcher_call,
    }
)


def prepare_without_peers(make_call, row_count):
    """Prepare a job that times only fmeasure."""
    return {"fmeasure": make_call(row_count)}


JOBS = [
    Job(f"{name}, {size_label}", partial(prepare_without_peers, make_call, row_count))
    for call_factories, largest_size in (
        (ARRAY_CALL_FACTORIES, (10 * MILLION, "10M")),
        (OBJECT_CALL_FACTORIES, (MILLION, "1M")),
    )
    for name, make_call in call_factories.items()
    for row_count, size_label in ((100, "100"), (100_000, "100k"), largest_size)
]
