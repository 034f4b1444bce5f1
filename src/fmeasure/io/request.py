"""A request to read files: their paths, and the options that say how."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from fmeasure.core.errors import make_inapplicable_error
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.header import LayoutHints
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.io.sources import Workspace

COLUMN_OPTIONS = (
    "truth",
    "pred",
    "score",
    "class_scores",
    "id",
    "weight",
    "frequency",
    "cluster",
    "by",
)
FORMAT_INDEPENDENT_OPTIONS = ("input", "encoding", "positive", "skip_invalid")


class ReadRequest(NamedTuple):
    """The files of one call, and its options as the command's flags give them.

    Attributes
    ----------
    row_type
        The `row_type` of the task.
    requires_scores
        Whether the systems give scores even if no option says so.
    may_be_shards
        False if two files were selected from a longer list.
    """

    workspace: Workspace
    files: Sequence[str]
    spec: SpecBuilder
    row_type: str = "labels"
    requires_scores: bool = False
    may_be_shards: bool = True

    def select_options(self, subject: str, *names: str) -> dict[str, Any]:
        """Return the options in `names`. Reject any other, as it has no effect on `subject`."""
        for name in self.spec.options:
            if name not in names and name not in FORMAT_INDEPENDENT_OPTIONS:
                raise make_inapplicable_error(name, subject)
        return {name: self.spec.get(name) for name in names if name in self.spec}

    def get_system_names(self) -> list[str]:
        """Return the shortest distinct names of the prediction files."""
        return shorten_paths(self.files[1:] or self.files)

    def make_layout_hints(self, file_index: int) -> LayoutHints:
        """Return what the options say about the layout of one of `files`."""
        spec = self.spec
        # The names that a candidate selects are in the header already.
        values = filter(None, map(spec.explicit.get, COLUMN_OPTIONS))
        selectors = [*([value] if isinstance(value, str) else value) for value in values]
        has_texts = self.row_type == "text" or "split" in spec
        selects_column = "truth" in spec and (file_index == 0 or not has_texts)
        expects_multiple_columns = (
            len(self.files) == 1 or selects_column or bool(spec.get("id") or spec.get("multilabel"))
        )
        return LayoutHints(
            has_header=spec.get("header"),
            column_names=frozenset(
                column_names.normalize_name(text) for text in selectors if not text.isdigit()
            ),
            has_id=bool(spec.get("id")),
            has_label_columns=bool(spec.get("multilabel")),
            expects_multiple_columns=expects_multiple_columns,
            has_text_lines=has_texts and not (expects_multiple_columns or "pred" in spec),
            row_type=self.row_type,
            sheet=spec.get("sheet"),
        )


def shorten_paths(paths: Sequence[str]) -> list[str]:
    """Return the stems of `paths` if those are distinct, and otherwise the paths."""
    stems = [PurePath(path).stem for path in paths]
    return stems if len(set(stems)) == len(stems) and {"*", ""}.isdisjoint(stems) else list(paths)
