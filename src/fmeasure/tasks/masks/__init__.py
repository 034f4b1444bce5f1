"""Segmentation masks: one label per pixel, in images of any size and dimension."""

from collections.abc import Mapping, Sequence

import numpy as np

from fmeasure.core.arrays import factorize_sorted, sort_unique, sum_by_index
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option, format_value
from fmeasure.core.labels import NO_LABELS, to_label_list
from fmeasure.core.options import Option, get_ignored_labels
from fmeasure.core.sparse_counts import SparseCounts, concatenate_counts, get_weights
from fmeasure.core.types import Array, Data
from fmeasure.inputs import scores
from fmeasure.inputs.canonical import (
    CanonicalValues,
    Matrix,
    ObjectRows,
    is_missing_row,
    to_row_list,
)
from fmeasure.inputs.class_names import get_class_names
from fmeasure.inputs.containers import to_matrix, to_numeric_array, to_object_rows
from fmeasure.inputs.inference.masks import infer_mask_options, validate_true_values
from fmeasure.tasks import multiclass
from fmeasure.tasks.base import (
    Decisions,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)
from fmeasure.tasks.masks import layouts, pixels
from fmeasure.tasks.masks.pixels import FOREGROUND_PIXEL_VALUE, NO_CLASS

BATCHED_OPTION = Option(
    "batched",
    "Whether the first axis of a mask array indexes images. It is needed only if the array could "
    "also be one image or volume.",
    bool,
    is_negatable=True,
)
LAYOUT_OPTION = Option(
    "mask_layout",
    "How true masks hold their classes: as ids, as one-hot channels, or as channels that may "
    "overlap. By default it is inferred.",
    choices=("ids", "one_hot", "channels"),
)


def convert_masks(values: Data, name: str) -> CanonicalValues:
    """Convert a list of images of any shapes, or an array whose first axis is the images."""
    is_array = len(getattr(values, "shape", ())) > 1 or isinstance(values, Matrix)
    if is_array:
        return to_matrix(values, name)
    images = enumerate(to_row_list(to_object_rows(values, name)))
    return ObjectRows([_convert_image(image, f"{name}[{i}]") for i, image in images])


def match_masks(task_input: TaskInput) -> MatchResult:
    """Count each system's (true, predicted) pixel pairs per image."""
    options = task_input.options
    ignored_labels = get_ignored_labels(options)
    if ignored_labels and isinstance(ignored_labels[0], str):
        raise InputError(
            f"{format_option('ignore')} must be a numeric pixel value, not "
            f"{format_value(ignored_labels[0])}.",
            code="invalid_option",
        )
    rows, is_included, system_counters = apply_missing_policy_to_rows(
        task_input, np.array(list(map(_get_missing_image_mask, task_input.values)))
    )
    thresholds: Sequence[Array | None] = [None] * (len(task_input.values) - 1)
    if "threshold" in options:
        thresholds = scores.validate_thresholds(options["threshold"], len(thresholds))
    system_batches = layouts.make_batches(task_input, thresholds, is_included)
    channel_count = max(
        (batch.channel_count for batches in system_batches for batch in batches), default=0
    )
    system_cells = [pixels.count_pixel_pairs(batches, ignored_labels) for batches in system_batches]
    if "labels" not in options and FOREGROUND_PIXEL_VALUE not in get_class_names(options):
        for batches, cells in zip(system_batches, system_cells, strict=True):
            class_count = max((batch.score_column_count for batch in batches), default=0)
            true_values, predicted_values = _collect_pixel_values(cells)
            validate_true_values(true_values, predicted_values, class_count)
    had_image_foreground = any(FOREGROUND_PIXEL_VALUE in cells.keys[1:] for cells in system_cells)
    system_cells = [_normalize_binary_masks(cells, task_input) for cells in system_cells]

    # The entries of all systems are encoded together, so that they share labels. NO_CLASS sorts
    # first, so subtracting 1 from the ranks maps it to NO_LABEL_CODE.
    pixel_values = np.append(
        [NO_CLASS, *range(channel_count)], concatenate_counts(system_cells).keys[1:]
    )
    distinct_values, ranks = factorize_sorted(pixel_values)
    labels = tuple(distinct_values[1:].tolist())
    codes = ranks[1 + channel_count :].reshape(2, -1) - 1
    declared_labels = labels if channel_count else NO_LABELS
    unlisted_labels = NO_LABELS
    if "names" in options or "labels" in options:
        declared_labels, codes, unlisted_labels = multiclass.apply_declared_labels(
            labels, codes, options, ignored_labels
        )
    if had_image_foreground and FOREGROUND_PIXEL_VALUE not in (*labels, *ignored_labels):
        # This prevents adding these counts to those of a batch in which 255 is a class.
        unlisted_labels = (*unlisted_labels, FOREGROUND_PIXEL_VALUE)

    system_starts = np.cumsum([cells.entry_count for cells in system_cells])[:-1]
    system_codes = np.split(codes, system_starts, axis=1)
    weights = get_weights(rows.get_moments())
    systems = [
        _make_decisions(cells, label_codes, counters, weights)
        for cells, label_codes, counters in zip(
            system_cells, system_codes, system_counters, strict=True
        )
    ]
    settings = make_settings(
        TASK.name,
        task_input,
        ignore=ignored_labels,
        label_column_count=len(declared_labels) if channel_count else None,
    )
    return MatchResult(
        settings,
        declared_labels or labels,
        rows,
        systems,
        declared_labels=declared_labels,
        unlisted_labels=unlisted_labels,
        thresholds=[
            scores.serialize_threshold(threshold)
            for threshold in thresholds
            if threshold is not None
        ],
    )


def _get_missing_image_mask(images: CanonicalValues) -> Array:
    if isinstance(images, Matrix):
        return np.zeros(len(images.values), bool)
    return np.array(list(map(is_missing_row, to_row_list(images))), bool)


def _collect_pixel_values(cells: SparseCounts) -> list[set[int]]:
    """Return the sets of true and of predicted pixel values."""
    return [set(sort_unique(values).tolist()) - {NO_CLASS} for values in cells.keys[1:]]


def _normalize_binary_masks(cells: SparseCounts, task_input: TaskInput) -> SparseCounts:
    """Use one foreground value if each input contains only 0 and 1, or only 0 and 255."""
    declared_labels = to_label_list(task_input.options.get("labels"), "labels")
    class_names = get_class_names(task_input.options)
    are_binary = all(
        values <= {0, 1} or values <= {0, FOREGROUND_PIXEL_VALUE}
        for values in _collect_pixel_values(cells)
    )
    if (
        not are_binary
        or max(len(declared_labels), len(class_names)) > 2
        or FOREGROUND_PIXEL_VALUE in get_ignored_labels(task_input.options)
    ):
        return cells
    option_labels = (*declared_labels, *class_names, task_input.positive)
    foreground = FOREGROUND_PIXEL_VALUE if FOREGROUND_PIXEL_VALUE in option_labels else 1
    pixel_values = np.where(cells.keys[1:] > 0, foreground, cells.keys[1:])
    return SparseCounts(np.vstack([cells.keys[:1], pixel_values]), cells.moments)


def _convert_image(image: Data, location: str) -> Array | None:
    if is_missing_row(image):
        return None
    if np.isscalar(image) or getattr(image, "shape", None) == ():
        raise InputError(
            f"{location} is not an image. Pass a list of masks, or an array whose first axis is "
            "the images.",
            code="shape_mismatch",
        )
    return to_numeric_array(image, location)


def _make_decisions(
    cells: SparseCounts, label_codes: Array, counters: Mapping[str, Array], weights: Array
) -> Decisions:
    """Make one decision per cell, and add each image's weighted total and correct pixel counts."""
    image_indices, truth, pred = cells.keys
    pixel_counts = cells.row_counts
    total_pixels, correct_pixels = (
        sum_by_index(image_indices, counts, len(weights)) * weights
        for counts in (pixel_counts, pixel_counts * (truth == pred))
    )
    return Decisions(
        label_codes,
        row_indices=image_indices,
        multiplicities=pixel_counts,
        counters={**counters, "compared_items": total_pixels, "identical_items": correct_pixels},
    )


TASK = Task(
    "masks",
    match_masks,
    convert_masks,
    frozenset({"labels", "names", "threshold", "class_axis", "ignore", "empty"}),
    declared_options=(BATCHED_OPTION, LAYOUT_OPTION),
    infer_options=infer_mask_options,
    inferred_options=("class_axis", "mask_layout"),
    row_type="arrays",
    row_noun="image",
    default_average="samples",
    average_titles=frozendict(
        samples="mean {f}",
        binary="pooled {f}",
        micro="pooled micro {f}",
        macro="pooled macro {f}",
        weighted="pooled weighted {f}",
    ),
    f1_name="Dice",
    has_item_accuracy=True,
    has_row_mean_per_label=True,
)
