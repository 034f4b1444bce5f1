"""What readers return: rows that are ready for a task, or counts where a file has no rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fmeasure.core.counts import Counts
from fmeasure.core.settings import ZERO_COUNTERS, InputCounters
from fmeasure.core.types import Data

type Columns = dict[str, list[Any]]
type ColumnJoiner = Callable[[Columns], Mapping[str, Sequence[Any]]]


class Dataset(NamedTuple):
    """The truth and the predictions of one or more systems, aligned by row.

    Attributes
    ----------
    values
        The truth and then each system's predictions, by the name that messages use.
    task
        The name of the task that scores them.
    by
        The group columns.
    locate
        Formats the file location of (input index, row index, token index).
    settings
        Fields of `CountSettings` that the reader has already applied.
    counters
        The rows that the reader left out.
    default_average
        The headline that is customary for the format.
    join_input_columns
        Adds the files' own columns to a table whose column "row" holds row indices.
    load_features
        Reads the columns that are not scored.
    """

    values: Mapping[str, Data]
    task: str
    system_names: Sequence[str]
    options: Mapping[str, Any] = frozendict()
    by: Data = None
    locate: Callable[[int, int, int], str] | None = None
    settings: Mapping[str, Any] = frozendict()
    counters: InputCounters = ZERO_COUNTERS
    notes: Sequence[str] = ()
    default_average: str | None = None
    join_input_columns: ColumnJoiner = dict
    load_features: Callable[[], Mapping[str, Any]] = dict


class CountsDataset(NamedTuple):
    """A file that holds only aggregated counts, such as a confusion matrix."""

    counts: Counts
    notes: Sequence[str]
