"""The command as a process: error messages, exit status, signals and the progress bar."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import click
lazy from rich import console
lazy from rich import progress as rich_progress

from fmeasure.cli.options import ARGUMENTS_KEY, format_command, format_flag
from fmeasure.cli.output import print_error
from fmeasure.core.errors import AmbiguousInputError, ErrorCode, InputError
from fmeasure.core.formatting import option_formatter
from fmeasure.core.progress import Progress, current_progress

PROGRESS_DELAY_SECONDS = 1.0
PROGRESS_REFRESH_SECONDS = 0.1
GATE_FAILURE_STATUS = 1
INPUT_ERROR_STATUS = 2
SIGNAL_STATUS_BASE = 128  # shells report death by signal N as this plus N
BROKEN_PIPE_STATUS = 141


@contextmanager
def handle_errors() -> Iterator[None]:
    """Turn the errors of a command's body into a message and an exit status."""
    with ExitStack() as stack:
        stack.enter_context(option_formatter.set(format_flag))
        if threading.current_thread() is threading.main_thread():
            # Exiting normally on SIGTERM removes temporary files.
            previous_handler = signal.signal(
                signal.SIGTERM, lambda number, _: sys.exit(SIGNAL_STATUS_BASE + number)
            )
            stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        try:
            yield
        except BrokenPipeError:
            sys.exit(BROKEN_PIPE_STATUS)
        except KeyboardInterrupt:
            sys.exit(SIGNAL_STATUS_BASE + signal.SIGINT)
        except MemoryError:
            _exit_with_error(
                "There is not enough memory. Score the data in shards, and merge their counts."
            )
        except OSError as error:
            _exit_with_error(f"{error.filename or 'Cannot continue'}: {error.strerror or error}.")
        except AmbiguousInputError as error:
            _exit_with_error(_format_candidates(error), error.code)
        except InputError as error:
            _exit_with_error(str(error), error.code)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a progress bar on standard error, if that is a terminal and the work takes long."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    progress, is_done = Progress(), threading.Event()
    thread = threading.Thread(target=_display_progress, args=(progress, is_done), daemon=True)
    thread.start()
    try:
        with current_progress.set(progress):
            yield
    finally:
        is_done.set()
        thread.join()


def fail_gate(message: str) -> NoReturn:
    """Print why a gate failed, and exit with its status."""
    print_error(message)
    sys.exit(GATE_FAILURE_STATUS)


def _display_progress(progress: Progress, is_done: threading.Event) -> None:
    if is_done.wait(PROGRESS_DELAY_SECONDS):
        return
    stderr_console = console.Console(stderr=True)
    with rich_progress.Progress(
        console=stderr_console, transient=True, redirect_stdout=False
    ) as bar:
        task_id = bar.add_task(progress.stage, total=None)
        while not is_done.wait(PROGRESS_REFRESH_SECONDS):
            rows = f": {progress.row_count:,} rows" if progress.row_count else ""
            bar.update(task_id, description=progress.stage + rows)


def _format_candidates(error: AmbiguousInputError) -> str:
    """Return the summary, and then each candidate's description and complete command."""
    context = click.get_current_context()
    lines = [error.summary, ""]
    for description, options in error.get_interpretations():
        command = format_command(str(context.command.name), context.meta[ARGUMENTS_KEY], options)
        lines += [f"{description}:", f"  {command}"]
    return "\n".join(lines)


def _exit_with_error(message: str, code: ErrorCode = "system_error") -> NoReturn:
    first_line, line_break, remedy = message.partition("\n")
    print_error(f"error: {first_line} [{code}]{line_break}{remedy}")
    sys.exit(INPUT_ERROR_STATUS)
