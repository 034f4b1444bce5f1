"""Conversion of images to flat labels, from class ids, scores, or channels."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.types import Array
from fmeasure.inputs import scores
from fmeasure.inputs.canonical import Matrix, ObjectRows
from fmeasure.inputs.inference.scores import make_threshold_error
from fmeasure.kernels import threads
from fmeasure.tasks.base import TaskInput
from fmeasure.tasks.masks.pixels import PixelBatch


class ImagePair(NamedTuple):
    """True and predicted images of one size. The first axis is the images."""

    first_row: int
    truth: Array
    pred: Array | None  # None if it is missing
    location: str  # of the prediction, for messages


def make_batches(
    task_input: TaskInput, thresholds: Sequence[Array | None], is_included: Array
) -> list[list[PixelBatch]]:
    """Return each system's batches of flat labels, for the images in the mask `is_included`."""
    return [
        [
            _make_batch(task_input, pair, threshold)
            for pair in _iterate_pairs(task_input, i, is_included)
        ]
        for i, threshold in enumerate(thresholds, 1)
    ]


def _iterate_pairs(
    task_input: TaskInput, input_index: int, is_included: Array
) -> Iterator[ImagePair]:
    truth, pred = task_input.values[0], task_input.values[input_index]
    name = task_input.names[input_index]
    if isinstance(truth, Matrix) and isinstance(pred, Matrix) and is_included.all():
        yield ImagePair(0, truth.to_numbers(), pred.to_numbers(), name)
        return
    true_images, predicted_images = map(_get_images, (truth, pred))
    for row_index in np.flatnonzero(is_included).tolist():
        image = predicted_images[row_index]
        location = (
            task_input.format_location(input_index, row_index)
            if isinstance(pred, ObjectRows)
            else name
        )
        yield ImagePair(
            row_index,
            true_images[row_index][None],
            None if image is None else image[None],
            location,
        )


def _get_images(values: Any) -> Any:
    return values.to_numbers() if isinstance(values, Matrix) else values.rows


def _make_batch(task_input: TaskInput, pair: ImagePair, threshold: Array | None) -> PixelBatch:
    first_row, truth, pred, location = pair
    layout, axis = task_input.options["mask_layout"], task_input.options.get("class_axis")
    channel_count = score_column_count = 0
    if layout != "ids" and (axis is None or abs(axis) >= truth.ndim):
        raise InputError(
            f"{format_option('class_axis', axis)} is not an axis of the true masks, which have the "
            f"shape {truth.shape[1:]}.",
            code="invalid_option",
        )
    if layout == "channels" and axis:
        channel_count, truth = truth.shape[axis], np.moveaxis(truth, axis, 1)
        pred, axis = None if pred is None else np.moveaxis(pred, axis, 1), None
    elif layout == "one_hot":
        has_channels = pred is not None and pred.shape == truth.shape
        truth, axis = np.asarray(truth.argmax(axis)), axis if has_channels else None
    if pred is not None:
        pred, score_column_count = _decode_predictions(location, pred, truth, axis, threshold)
        pred = _flatten_labels(pred, location)
    true_labels = _flatten_labels(truth, task_input.names[0])
    return PixelBatch(first_row, len(truth), true_labels, pred, channel_count, score_column_count)


def _decode_predictions(
    location: str, pred: Array, truth: Array, axis: int | None, threshold: Array | None
) -> tuple[Array, int]:
    """Return the predicted labels, and the number of class scores that each was selected from."""
    class_count = 0
    if _squeeze_shape(pred) == _squeeze_shape(truth):
        if axis not in (None, -1) and 1 not in pred.shape[1:]:
            raise InputError(
                f"{location} has no class axis. Remove {format_option('class_axis')}.",
                code="inapplicable_option",
            )
        has_nan = pred.dtype.kind == "f" and np.isnan(pred.max(initial=0))
        pred = pred if threshold is None else scores.apply_threshold(pred, threshold)
    elif (
        threshold is not None
        and pred.ndim >= truth.ndim
        and pred.size > truth.size
        and not pred.size % truth.size
    ):
        raise InputError(
            f"{location} has the shape {pred.shape[1:]}, and the truth {truth.shape[1:]}. For the "
            f"highest class score to decide, remove {format_option('threshold')}. Otherwise give "
            "both the same shape.",
            code="inapplicable_option",
        )
    else:
        label_shape = _remove_class_axis(location, pred, truth, axis or -1)
        pred, class_count = scores.select_top_class(location, Matrix(pred), axis or -1, label_shape)
        has_nan = pred.min(initial=0) < 0
    if has_nan:
        raise InputError(
            f"{location} contains NaN. Check the model's output.", code="invalid_score"
        )
    return pred, class_count


def _squeeze_shape(images: Array) -> list[int]:
    return [size for size in images.shape[1:] if size != 1]


def _remove_class_axis(location: str, pred: Array, truth: Array, axis: int) -> tuple[int, ...]:
    """Return the shape of `pred` without `axis`. The truth may have one channel there."""
    if abs(axis) < pred.ndim:
        shape = tuple(np.delete(pred.shape, axis).tolist())
        if truth.shape in (shape, tuple(np.insert(shape, axis % pred.ndim, 1))):
            return shape
    raise InputError(
        f"{location} has masks of the shape {pred.shape[1:]}, and the truth {truth.shape[1:]}. "
        f"Resize the predictions to the truth, or name their class axis with "
        f"{format_option('class_axis')}.",
        code="shape_mismatch",
    )


def _flatten_labels(images: Array, location: str) -> Array:
    """Return the pixels as a flat array. Reject values that are not integers."""
    pixels = np.ascontiguousarray(images).reshape(-1)
    if pixels.dtype.kind == "f":
        for chunk in threads.iterate_chunks(slice(len(pixels))):
            is_integral = np.floor(pixels[chunk]) - pixels[chunk] == 0
            if (fractions := pixels[chunk][~is_integral]).size:
                subject = f"{location} holds {fractions[0]:g}, which is not a label"
                raise make_threshold_error(subject, pixels, "invalid_label")
    return pixels.view(np.uint8) if pixels.dtype == bool else pixels
