"""Splitting of text into blocks of complete lines, and ordered parallel processing of blocks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from fmeasure.io.sources import MAX_LINE_BYTES, Source
from fmeasure.kernels.threads import get_thread_count

BLOCK_BYTES = 1 << 21
MAX_THREAD_COUNT = 8
MAX_PENDING_PER_THREAD = 2
MAX_BACKTRACK_LINES = 1000  # lines to search backward for a line end outside quotes


def iterate_blocks(
    source: Source, skip_bytes: int = 0, quote: bytes = b"", block_bytes: int | None = None
) -> Iterator[bytes]:
    """Yield the UTF-8 text after `skip_bytes` in blocks of complete lines.

    With `quote`, a block ends outside quotes, as far as the parity of the quote count shows.
    """
    remainder = b""
    for chunk in source.iterate_utf8(block_bytes or BLOCK_BYTES):
        chunk, skip_bytes = chunk[skip_bytes:], max(skip_bytes - len(chunk), 0)
        # A trailing CR is excluded, since its LF may be in the next chunk.
        end = _find_last_line_end(chunk, len(chunk) - chunk.endswith(b"\r"))
        if not end:
            remainder += chunk
            if len(remainder) > MAX_LINE_BYTES:
                raise source.make_line_limit_error()
            continue
        if quote:
            end = _find_unquoted_line_end(remainder, chunk, end, quote)
        yield b"".join([remainder, memoryview(chunk)[:end]])
        remainder = chunk[end:]
    if remainder:
        yield remainder


def count_byte(text: bytes, byte: bytes) -> int:
    """Count the occurrences of a single `byte` in `text`."""
    # NumPy is many times faster than bytes.count here, and releases the GIL.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == byte[0])) if byte in text else 0


def count_line_ends(text: bytes) -> int:
    """Count the line terminators in `text`: LF, CR LF and CR."""
    if b"\r" not in text:
        return count_byte(text, b"\n")
    byte_values = np.frombuffer(text, np.uint8)
    is_lf = byte_values == ord("\n")
    is_lone_cr = (byte_values[:-1] == ord("\r")) > is_lf[1:]
    lone_cr_count = np.count_nonzero(is_lone_cr) + text.endswith(b"\r")
    return int(np.count_nonzero(is_lf) + lone_cr_count)


def map_ordered[T, R](
    function: Callable[[T], R], items: Iterable[T]
) -> Iterator[tuple[T, Future[R]]]:
    """Yield (item, future of `function(item)`) in input order, with a bounded number pending."""
    thread_count = min(get_thread_count(), MAX_THREAD_COUNT)
    with ThreadPoolExecutor(thread_count) as pool:
        pending = deque[tuple[T, Future[R]]]()
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > MAX_PENDING_PER_THREAD * thread_count:
                yield pending.popleft()
        yield from pending


def _find_last_line_end(text: bytes, stop: int) -> int:
    """Return the offset after the last line terminator in `text[:stop]`, or 0 if there is none."""
    lf_index = text.rfind(b"\n", 0, stop)
    return max(lf_index, text.rfind(b"\r", lf_index + 1, stop)) + 1


def _find_unquoted_line_end(prefix: bytes, chunk: bytes, end: int, quote: bytes) -> int:
    """Return the last line end in `chunk[:end]` that follows an even quote count, or else `end`.

    `prefix` is the text of the block that precedes `chunk`.
    """
    quote_count = prefix.count(quote) + count_byte(chunk, quote) - chunk.count(quote, end)
    candidate = end
    for _ in range(MAX_BACKTRACK_LINES):
        if quote_count % 2 == 0 or not candidate:
            break
        terminator_length = 2 if chunk.endswith(b"\r\n", 0, candidate) else 1
        line_start = _find_last_line_end(chunk, candidate - terminator_length)
        quote_count -= chunk.count(quote, line_start, candidate)
        candidate = line_start
    return candidate if candidate and quote_count % 2 == 0 else end
