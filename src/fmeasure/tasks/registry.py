"""The registry of tasks. A new task is a module in this package, and its entry here."""

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.options import COMMON_OPTIONS, SHARED_OPTIONS, index_options
from fmeasure.core.settings import CountSettings
from fmeasure.tasks import (
    custom_matcher,
    masks,
    multiclass,
    multilabel,
    records,
    retrieval,
    spans,
    text,
)
from fmeasure.tasks.base import Task

# The tasks that the option `task` can name.
NAMED_TASKS = frozendict(
    {
        task.name: task
        for task in (
            multiclass.TASK,
            multilabel.TASK,
            spans.TASK,
            masks.TASK,
            records.TASK,
            *text.TASKS,
        )
    }
)
ALL_TASKS = NAMED_TASKS | {task.name: task for task in (custom_matcher.TASK, retrieval.TASK)}
TASK_OPTIONS = index_options(*[*task.declared_options for task in ALL_TASKS.values()])
INPUT_OPTIONS = COMMON_OPTIONS | SHARED_OPTIONS | TASK_OPTIONS


def get_task(settings: CountSettings) -> Task:
    """Return the task that made counts with these settings."""
    if settings.task_name not in ALL_TASKS:
        raise InputError(
            f"These counts are of the unknown task {format_value(settings.task_name)}. "
            "Upgrade fmeasure.",
            code="unsupported_version",
        )
    return ALL_TASKS[settings.task_name]
