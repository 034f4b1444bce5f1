"""Run-length counting of label pairs in segmentation masks, which have long constant runs."""

import numpy as np

from fmeasure.core.sparse_counts import SparseCounts, concatenate_counts
from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import Kernel

BYTE_BROADCAST = np.uint64(0x0101010101010101)  # a byte times this is that byte repeated 8 times
LOW_BYTE_MASK = np.uint64(0xFF)
CELL_COUNT = 1 << 16  # pairs of uint8 labels
PIXEL_CHUNK_SIZE = 1 << 18  # pixels per chunk in the NumPy implementation
PIXELS_PER_LABEL_COST = 4  # other libraries spend far less time on a pixel than on a label


def count_pixel_cells(
    truth: Array, pred: Array, pixels_per_image: int, partition: slice, use_numba: bool
) -> SparseCounts:
    """Count a partition of flattened images, keyed by image, true label and predicted label."""
    if use_numba and truth.dtype == pred.dtype == np.uint8:
        entries = np.array(
            _count_runs_numba(truth, pred, pixels_per_image, partition.start, partition.stop),
            np.int64,
        )
        keys, pixel_counts = np.split(entries.reshape(-1, 4).T, [3])
        return SparseCounts(keys, pixel_counts)
    chunks = threads.iterate_chunks(partition, PIXEL_CHUNK_SIZE)
    return concatenate_counts(
        [_count_runs_numpy(truth, pred, pixels_per_image, chunk) for chunk in chunks]
    ).compact()


def should_compile(pixel_count: int) -> bool:
    """Return whether to count `pixel_count` pixels with Numba."""
    return _count_runs_numba.should_compile(pixel_count // PIXELS_PER_LABEL_COST)


def _count_runs_numpy(
    truth: Array, pred: Array, pixels_per_image: int, chunk: slice
) -> SparseCounts:
    """Sum the lengths of the runs in `chunk`. A run ends at a label change or an image boundary."""
    truth, pred = truth[chunk], pred[chunk]
    is_boundary = np.empty(len(truth) + 1, bool)
    np.not_equal(truth[1:], truth[:-1], out=is_boundary[1:-1])
    is_boundary[1:-1] |= pred[1:] != pred[:-1]
    is_boundary[0] = is_boundary[-1] = True
    is_boundary[-chunk.start % pixels_per_image :: pixels_per_image] = True
    boundaries = is_boundary.nonzero()[0]
    run_starts = boundaries[:-1]
    image_indices = (run_starts + chunk.start) // pixels_per_image
    keys = np.array([image_indices, truth.take(run_starts), pred.take(run_starts)], np.int64)
    return SparseCounts(keys, np.diff(boundaries)[None]).compact()


@Kernel
def _count_runs_numba(
    truth: Array, pred: Array, pixels_per_image: int, start: int, stop: int
) -> list[tuple[int, int, int, int]]:
    """Return (image, true label, predicted label, pixel count) for the uint8 pixels `start:stop`.

    A 64-bit word whose eight pixels are constant in both masks is counted in one step.
    """
    pixel_counts = np.zeros(CELL_COUNT, np.int64)
    used_cells = np.empty(CELL_COUNT + 1, np.uint16)
    entries = [(0, 0, 0, 0)][:0]  # an empty list whose element type Numba can infer
    while start < stop:
        image_index = start // pixels_per_image
        used_count = 0
        end = min((image_index + 1) * pixels_per_image, stop)
        word_count = (end - start) // 8
        true_pixels, pred_pixels = truth[start:end], pred[start:end]
        true_words = true_pixels[: 8 * word_count].view(np.uint64)
        pred_words = pred_pixels[: 8 * word_count].view(np.uint64)
        i = 0
        while i <= word_count:  # the last iteration counts the pixels after the last full word
            first_word = i
            run_length = 0
            if i < word_count:
                true_word, pred_word = true_words[i], pred_words[i]
                if (
                    true_word == (true_word & LOW_BYTE_MASK) * BYTE_BROADCAST
                    and pred_word == (pred_word & LOW_BYTE_MASK) * BYTE_BROADCAST
                ):
                    while (
                        i < word_count and true_words[i] == true_word and pred_words[i] == pred_word
                    ):
                        i += 1
                    run_length = 8 * (i - first_word)
            i += run_length == 0
            # A run is counted at its first pixel. Any other word is counted pixel by pixel.
            pixel_stop = 8 * first_word + 1 if run_length else min(8 * i, len(true_pixels))
            for j in range(8 * first_word, pixel_stop):
                cell = np.uint16(true_pixels[np.uint64(j)] << 8 | pred_pixels[np.uint64(j)])
                used_cells[used_count] = cell
                used_count += pixel_counts[cell] == 0
                pixel_counts[cell] += max(run_length, 1)
        for cell in used_cells[:used_count]:
            true_label, predicted_label = divmod(int(np.int64(cell)), 256)
            entries.append((image_index, true_label, predicted_label, pixel_counts[cell]))
            pixel_counts[cell] = 0
        start = end
    return entries
