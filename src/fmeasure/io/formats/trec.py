"""TREC relevance judgments (qrels) and runs, scored as sets of documents per query."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_option, format_value
from fmeasure.inputs.canonical import ObjectRows
from fmeasure.inputs.label_parsing import parse_number
from fmeasure.inputs.row_metadata import GroupKeys
from fmeasure.io.dataset import Dataset
from fmeasure.io.request import ReadRequest
from fmeasure.io.sources import Source

QRELS_FIELDS = ("query", "iteration", "document", "numeric relevance")
RUN_FIELDS = ("query", "Q0", "document", "rank", "score", "tag")
MIN_RELEVANT_GRADE = 1


def read_trec(request: ReadRequest) -> Dataset:
    """Read a qrels file and one or more runs, with one row per judged query."""
    options = request.select_options(format_option("input", "trec"), "missing", "empty")
    if len(request.files) < 2:
        raise InputError(
            f"{format_option('input', 'trec')} takes two files: the qrels, and then a run.",
            code="system_count",
        )
    qrels_source, *run_sources = map(request.workspace.resolve_single_source, request.files)
    relevant = _read_qrels(qrels_source)
    runs = [_read_run(source) for source in run_sources]
    queries = sorted(relevant, key=lambda query: (len(query), query))
    # As in trec_eval -c, a query with nothing relevant and nothing retrieved then scores 0.
    if options.get("missing") == "wrong":
        options.setdefault("empty", 0)
    notes = [
        f"Excluded {format_count(len(unjudged_queries), 'unjudged query')} of {source.name}: "
        f"{format_list(unjudged_queries)}."
        for source, run in zip(run_sources, runs, strict=True)
        if (unjudged_queries := [query for query in run if query not in relevant])
    ]
    inputs = [[documents.get(query) for query in queries] for documents in (relevant, *runs)]

    def format_location(input_index: int, row_index: int, _token_index: int) -> str:
        return f"{run_sources[input_index - 1].name}, query {queries[row_index]}"

    return Dataset(
        values={str(i): ObjectRows(rows) for i, rows in enumerate(inputs)},
        task="retrieval",
        system_names=request.get_system_names(),
        options=options,
        by=GroupKeys(["query"], [(query,) for query in queries]),
        locate=format_location,
        notes=notes,
        default_average="samples",
        join_input_columns=lambda columns: {
            **columns,
            "query": [queries[i] for i in columns["row"]],
        },
    )


def _read_qrels(source: Source) -> dict[str, set[str]]:
    """Return the relevant documents by query. Raise InputError on conflicting judgments."""
    judgments: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    parse_grade = cache(parse_number)
    field_count = len(QRELS_FIELDS)
    for line_number, fields in _iterate_records(source):
        if len(fields) != field_count or (grade := parse_grade(fields[3])) is None:
            raise _make_malformed_error(source, line_number, "qrels", QRELS_FIELDS)
        query, document = fields[0], fields[2]
        is_relevant = grade >= MIN_RELEVANT_GRADE
        if judgments[query].setdefault(document, is_relevant) != is_relevant:
            raise _make_duplicate_error(source, line_number, query, document)
    return {
        query: {document for document, is_relevant in relevance.items() if is_relevant}
        for query, relevance in judgments.items()
    }


def _read_run(source: Source) -> dict[str, set[str]]:
    """Return the retrieved documents by query. Raise InputError on a duplicate document."""
    retrieved: defaultdict[str, set[str]] = defaultdict(set)
    field_count = len(RUN_FIELDS)
    for line_number, fields in _iterate_records(source):
        if len(fields) < field_count:
            raise _make_malformed_error(source, line_number, "run", RUN_FIELDS)
        query, document = fields[0], fields[2]
        if document in (documents := retrieved[query]):
            raise _make_duplicate_error(source, line_number, query, document)
        documents.add(document)
    return dict(retrieved)


def _iterate_records(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, fields) for each line that is neither blank nor a comment."""
    is_empty = True
    for line_number, line in source.iterate_lines():
        if (fields := line.split()) and fields[0][0] != "#":
            is_empty = False
            yield line_number, fields
    if is_empty:
        raise source.make_empty_error()


def _make_malformed_error(
    source: Source, line_number: int, file_type: str, field_names: tuple[str, ...]
) -> InputError:
    return InputError(
        f"{source.format_location(line_number)} is not a valid {file_type} line; expected "
        f"{format_list(field_names, len(field_names), str)}. Pass the qrels first.",
        code="malformed_file",
    )


def _make_duplicate_error(
    source: Source, line_number: int, query: str, document: str
) -> InputError:
    return InputError(
        f"{source.format_location(line_number)}: query {query} already has the document "
        f"{format_value(document)}. Remove the duplicate line.",
        code="duplicate_id",
    )
