"""Partitioning of large arrays, and a parallel map on short-lived threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from fmeasure.core.types import Array

MIN_PARTITION_SIZE = 1 << 18  # the smallest element count that justifies a thread
CHUNK_SIZE = 1 << 16  # the element count whose temporaries stay in cache


def iterate_chunks(partition: slice, chunk_size: int = CHUNK_SIZE) -> Iterator[slice]:
    """Split `partition` into consecutive slices of at most `chunk_size` indices."""
    return (
        slice(start, min(start + chunk_size, partition.stop))
        for start in range(partition.start or 0, partition.stop, chunk_size)
    )


def get_thread_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


def partition_rows(row_count: int, row_size: int = 1, max_partitions: int = 8) -> list[slice]:
    """Split rows of `row_size` elements into 2**k slices, at most `max_partitions`.

    The slices depend only on the data, so floating-point sums do not depend on the CPU count.
    """
    max_count = max(1, min(max_partitions, row_count, row_count * row_size // MIN_PARTITION_SIZE))
    slice_count = 1 << (max_count.bit_length() - 1)
    return [
        slice(row_count * i // slice_count, row_count * (i + 1) // slice_count)
        for i in range(slice_count)
    ]


def copy_parallel(values: Array) -> Array:
    """Return a C-contiguous copy of `values`, written by several threads."""
    copy = np.empty(values.shape, values.dtype)
    map_parallel(
        lambda partition: np.copyto(copy[partition], values[partition]), partition_rows(len(values))
    )
    return copy


def map_parallel[T, R](
    function: Callable[[T], R], jobs: Sequence[T], job_size: int = MIN_PARTITION_SIZE
) -> list[R]:
    """Apply `function` to jobs of about `job_size` elements, and return the results in order.

    No thread outlives the call, so forking is safe.
    """
    if len(jobs) < 2 or job_size < MIN_PARTITION_SIZE // 4:
        return [function(job) for job in jobs]
    pending_indices = list(reversed(range(len(jobs))))
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}

    def run_jobs() -> None:
        with suppress(IndexError):  # no job is pending
            while not errors:
                i = pending_indices.pop()
                try:
                    results[i] = function(jobs[i])
                except Exception as error:
                    errors[i] = error

    # The calling thread also runs jobs. An executor takes five times as long to start, which is
    # measurable at 1M rows.
    worker_count = min(len(jobs), get_thread_count()) - 1
    workers = [threading.Thread(target=run_jobs) for _ in range(worker_count)]
    for worker in workers:
        worker.start()
    try:
        run_jobs()
    finally:
        pending_indices.clear()
        for worker in workers:
            worker.join()
    if errors:
        raise errors[min(errors)]
    return [results[i] for i in range(len(jobs))]
