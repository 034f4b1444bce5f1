"""Progress of long operations, which the library reports and the command displays."""

from contextvars import ContextVar


class Progress:
    """The current stage, and the number of rows that it has processed."""

    def __init__(self) -> None:
        self.stage = "Reading"
        self.row_count = 0


current_progress: ContextVar[Progress | None] = ContextVar("current_progress", default=None)


def add_processed_rows(row_count: int) -> None:
    """Add to the row count of the current stage, if anything displays progress."""
    if progress := current_progress.get():
        progress.row_count += row_count
