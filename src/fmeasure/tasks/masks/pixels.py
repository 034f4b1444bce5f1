"""Per-image counts of (true, predicted) pixel value pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.labels import Label
from fmeasure.core.sparse_counts import SparseCounts, concatenate_counts
from fmeasure.core.types import Array
from fmeasure.kernels import run_length, threads

FOREGROUND_PIXEL_VALUE = 255  # the value that image files store for 1
NO_CLASS = -(1 << 31)  # the pixel value where a prediction is missing or a channel is 0
MAX_PARTITIONS = 8  # shared among the batches, each of which gets at least one


class PixelBatch(NamedTuple):
    """Consecutive images of one shape, flattened."""

    first_row: int  # the row index of the first image
    image_count: int
    truth: Array
    pred: Array | None  # None if the prediction is missing
    channel_count: int = 0  # nonzero if each class has its own binary channel
    score_column_count: int = 0  # the number of classes that the argmax was taken over


def count_pixel_pairs(
    batches: Sequence[PixelBatch], ignored_labels: Sequence[Label]
) -> SparseCounts:
    """Count pixels by (image index, true value, predicted value), without ignored true values."""
    pixel_count = sum(len(batch.truth) for batch in batches)
    use_compiled = run_length.should_compile(pixel_count)
    max_partitions = max(MAX_PARTITIONS // max(len(batches), 1), 1)
    jobs = [
        (batch, partition)
        for batch in batches
        if len(batch.truth)
        for partition in threads.partition_rows(len(batch.truth), max_partitions=max_partitions)
    ]

    def count_partition(job: tuple[PixelBatch, slice]) -> SparseCounts:
        batch, partition = job
        pixels_per_channel = len(batch.truth) // (batch.image_count * max(batch.channel_count, 1))
        pred = batch.truth if batch.pred is None else batch.pred
        cells = run_length.count_pixel_cells(
            batch.truth, pred, pixels_per_channel, partition, use_compiled
        )
        if ignored_labels:
            cells = cells.filter(~np.isin(cells.keys[1], ignored_labels))
        if batch.channel_count:
            cells = _convert_channels_to_classes(cells, batch.channel_count)
        if batch.pred is None:
            cells.keys[2] = NO_CLASS
        cells.keys[0] += batch.first_row
        return cells

    empty_counts = SparseCounts(np.empty((3, 0), np.int64), np.empty((1, 0), np.int64))
    partition_counts = threads.map_parallel(count_partition, jobs, pixel_count)
    return concatenate_counts([empty_counts, *partition_counts]).compact()


def _convert_channels_to_classes(cells: SparseCounts, channel_count: int) -> SparseCounts:
    """Rekey the counts of binary channels by image, with the channel index as the class."""
    image_indices, channel_indices = np.divmod(cells.keys[0], channel_count)
    invalid_values = np.setdiff1d(cells.keys[1:], (0, 1, FOREGROUND_PIXEL_VALUE))
    if invalid_values.size:
        raise InputError(
            f"A channel contains {invalid_values[0]}. Each channel must be a mask of 0 and 1.",
            code="invalid_label",
        )
    class_ids = np.where(cells.keys[1:], channel_indices, NO_CLASS)
    return SparseCounts(np.vstack([image_indices, class_ids]), cells.moments)
