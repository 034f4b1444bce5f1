"""Rules for what the text in a cell is: a label, a list, joined labels, tags or free text."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import pairwise
from typing import Any, TypeGuard

from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_option, format_value
from fmeasure.inputs import canonical, list_cells, literals
from fmeasure.inputs.canonical import CanonicalValues
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.label_parsing import clean_text
from fmeasure.inputs.list_cells import LIST_PATTERN, STRING_LIST_PATTERN, split_text
from fmeasure.inputs.span_formats import is_tag

# Quoted items, numbers, commas, or nothing. [CLS] and (0, 5] are labels.
DEFINITE_LIST_PATTERN = re.compile(
    r"""[\[{(][\[{(\s]*(['"]|-?[\d.]+[,\s])|[\[{][^,]*,.*[\]}]$|\[\]$|set\(\)$""", re.DOTALL
)
RANGE_PATTERN = re.compile(r"[\[(]{0}, ?{0}[\])]".format(r"-?(?:\d+\.?\d*(?:e\+\d+)?|[Ii]nf)"))
STRUCTURE_PATTERN = re.compile(r"[\[{(;|, ]")  # a text without these characters is one label
SEPARATORS = ";|, "
MAJORITY_FRACTION = 0.8
MIN_PROSE_ROW_COUNT = 8  # in fewer rows, each may have a class of its own
MIN_SENTENCE_WORDS = 4
AS_LABELS = Candidate("Each text is the name of one class", {"task": "multiclass"})

type Parser = Callable[[str], Any]
type DistinctTexts = Mapping[str, Set[str]]  # by input name; the first input is the truth


def parse_cells(
    inputs: Mapping[str, CanonicalValues],
    spec: SpecBuilder,
    *,
    is_file: bool,
    is_batch: bool = False,
) -> list[CanonicalValues]:
    """Parse the texts that hold several labels. Columns of plain labels are returned unchanged.

    Files cannot hold lists other than as text, but in Python such text needs an explicit task.
    `is_batch` says that the rows may be too few to show free text.
    """
    columns = {name: values for name, values in inputs.items() if _has_texts(values)}
    task = spec.get("task")
    is_plain = "split" not in spec and task in (None, "multiclass") and "multilabel" not in spec
    if is_plain and not any(map(_may_have_structure, columns.values())):
        return list(inputs.values())
    texts = {
        name: set(map(clean_text, column.categories)) - {""} for name, column in columns.items()
    }
    row_count = 0 if is_batch else canonical.get_row_count(next(iter(inputs.values())))
    parsers = _select_parsers(texts, row_count, spec, is_file) if texts else {}
    parsed = dict(inputs)
    for name, parse in parsers.items():
        codes, categories = columns[name]
        rows = [
            None if canonical.is_missing_row(text) else parse(clean_text(text))
            for text in categories
        ]
        parsed[name] = canonical.take_rows(list_cells.pack_rows(rows), codes)
    return list(parsed.values())


def parse_references(rows: Sequence[Any], input_name: str) -> Sequence[Any]:
    """Parse the true texts as lists of references, if all were saved as lists."""
    texts = [row for row in rows if isinstance(row, str) and row]
    if not texts or not all(map(STRING_LIST_PATTERN.fullmatch, texts)):
        return rows
    return [
        list_cells.parse_list_text(row, input_name) if isinstance(row, str) else row for row in rows
    ]


def parse_python_records(rows: Sequence[Any]) -> Sequence[Any]:
    """Parse dicts as pandas saves them, if most rows are. Among JSON, one is a model's error."""
    objects = [row for row in rows if isinstance(row, str) and "{" in row and row != "{}"]
    if 2 * sum("{'" in text[:9] for text in objects) <= len(objects):
        return rows
    return [literals.parse_literal(row, row) if isinstance(row, str) else row for row in rows]


def _has_texts(values: CanonicalValues) -> TypeGuard[Categorical]:
    if not isinstance(values, Categorical) or isinstance(values.categories, range):
        return False
    return any(isinstance(category, str) for category in values.categories[:3]) or not any(
        values.categories
    )


def _may_have_structure(column: Categorical) -> bool:
    texts = (category for category in column.categories if isinstance(category, str))
    return bool(STRUCTURE_PATTERN.search("".join(texts)))


def _select_parsers(
    texts: DistinctTexts, row_count: int, spec: SpecBuilder, is_file: bool
) -> dict[str, Parser]:
    """Return the parser of each input that holds several labels per cell."""
    task = spec.get("task") or ("multilabel" if spec.get("multilabel") else None)
    if "split" in spec:
        return dict.fromkeys(texts, partial(split_text, separator=spec.get("split")))
    singletons: dict[str, Parser] = dict.fromkeys(texts, lambda text: [text] if text else [])
    if spec.get("match") == "exact":
        return {}
    true_name, true_texts = next(iter(texts.items()))
    all_texts = set().union(*texts.values())
    if list_names := [name for name in texts if _are_lists(texts[name], name == true_name)]:
        if task in (None, "multiclass") and _are_ranges(all_texts, task):
            return {}
        if task is None and not is_file:
            raise AmbiguousInputError(
                f"{list_names[0]} holds lists or objects that were saved as text, such as "
                f"{format_value(min(texts[list_names[0]]))}. Parse them with ast.literal_eval.",
                [Candidate("Each text is a set of labels", {"task": "multilabel"}), AS_LABELS],
                is_exhaustive=False,
            )
        return {name: partial(list_cells.parse_list_text, input_name=name) for name in list_names}
    if is_file and (task == "spans" or _are_tag_sentences(true_texts, task)):
        return dict.fromkeys(texts, lambda text: text.split() or None)
    if task == "multiclass" or (task is None and "labels" in spec and not is_file):
        return {}
    if task is None and row_count:
        _reject_free_text(texts, row_count)
    # A model that is meant to give one label also writes "positive, negative" at times.
    for separator, example in _find_joined_labels(all_texts if task else true_texts, all_texts):
        raise AmbiguousInputError(
            f"Values such as {format_value(example)} may be several labels in one cell, which "
            f"{format_option('split', separator)} would separate.",
            [
                Candidate(f"{separator!r} separates the labels of a set", {"split": separator}),
                Candidate("Each text is one label", {"match": "exact"}) if task else AS_LABELS,
            ],
        )
    return singletons if task else {}


def _are_lists(texts: Set[str], is_truth: bool) -> bool:
    """Return whether the texts are lists. One malformed prediction does not make them so."""
    lists = list(filter(LIST_PATTERN.fullmatch, texts))
    is_definite = any(map(DEFINITE_LIST_PATTERN.match, lists))
    return is_definite and (is_truth or 2 * len(lists) >= len(texts))


def _are_ranges(texts: Set[str], task: str | None) -> bool:
    """Return whether the texts are adjacent bins such as (0, 18] and (18, 35], which are labels."""
    if len(texts) < 2 or not all(map(RANGE_PATTERN.fullmatch, texts)):
        return False
    ranges = sorted(tuple(map(float, text[1:-1].split(","))) for text in texts)
    gaps = [upper[0] - lower[1] for lower, upper in pairwise(ranges)]
    widths = [high - low for low, high in ranges]
    if min(gaps) not in (0, 1) or min(widths) <= 0 or set(widths) == {1}:
        return False
    if task is None and not any(text[0] + text[-1] in ("(]", "[)") for text in texts):
        raise AmbiguousInputError(
            f"Values such as {format_value(min(texts))} may be ranges or pairs of labels.",
            [AS_LABELS, Candidate("Each is a set of two labels", {"task": "multilabel"})],
        )
    return True


def _are_tag_sentences(texts: Set[str], task: str | None) -> bool:
    has_sentences = any(" " in text for text in texts)
    are_tags = has_sentences and all(is_tag(word) for text in texts for word in text.split())
    return are_tags and (task is not None or any("-" in text for text in texts))


def _reject_free_text(texts: DistinctTexts, row_count: int) -> None:
    """Ask for the task if the truth has several words per text, and a new text in most rows."""
    (true_name, true_texts), *predictions = texts.items()
    if len(true_texts) <= MAJORITY_FRACTION * row_count:
        return
    predicted_texts = set().union(*(distinct for _, distinct in predictions))
    novel_fraction = len(predicted_texts - true_texts) / (len(predicted_texts) or 1)
    word_count = max(
        sum(text.count(" ") + 1 for text in distinct) / (len(distinct) or 1)
        for distinct in texts.values()
    )
    if word_count >= MIN_SENTENCE_WORDS:
        is_free_text = novel_fraction > (0 if row_count >= MIN_PROSE_ROW_COUNT else 0.5)
    else:
        is_free_text = (
            word_count > 1.2 and row_count >= MIN_PROSE_ROW_COUNT and novel_fraction > 0.1
        )
    if is_free_text:
        text_tasks = [
            Candidate("The texts are answers, scored by token overlap", {"task": "squad"}),
            Candidate("The texts are summaries, scored by ROUGE-L", {"task": "rougeL"}),
        ]
        example = format_value(max(sorted(true_texts), key=len))
        raise AmbiguousInputError(
            f"{true_name} holds free text, such as {example}.",
            [*(text_tasks[::-1] if word_count > 10 else text_tasks), AS_LABELS],
            is_exhaustive=False,
        )


def _find_joined_labels(texts: Set[str], all_texts: Set[str]) -> Iterator[tuple[str, str]]:
    """Yield (separator, example) where the parts of `texts` behave like the labels of a set."""
    for separator in SEPARATORS:
        split_texts = ((text, split_text(text, separator)) for text in texts if separator in text)
        joined = {text: parts for text, parts in split_texts if len(parts) > 1}
        if not joined or any("(" in text for text in joined):  # as in Cause-Effect(e1,e2)
            continue
        standalone_count = sum(set(parts) <= all_texts for parts in joined.values())
        are_standalone = standalone_count >= MAJORITY_FRACTION * len(joined)
        # In a hierarchy such as "fracture; closed", each part keeps its position.
        first_parts = {parts[0] for parts in joined.values()}
        are_mobile = any(part in first_parts for parts in joined.values() for part in parts[1:])
        are_reordered = len(set(map(frozenset, joined.values()))) < len(joined)
        are_words = all(any(map(str.isalnum, part)) for parts in joined.values() for part in parts)
        if separator == " ":
            has_evidence = are_reordered and are_words and len(joined) < len(texts)
        else:
            is_compact = separator in ";|" and not any(f"{separator} " in text for text in joined)
            has_evidence = len(joined) > 1 and (is_compact or are_mobile)
        if are_standalone or has_evidence:
            yield separator, min(joined)
