"""Every command, input and output format as a whole process, at about 100, 100k and 10M rows.

No peer does these jobs, so they are only timed.
"""

import json
from functools import partial

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.commands import make_table
from benchmarks.job import MILLION, Job
from benchmarks.processes import get_temp_path, make_cli_call

DOCUMENTS_PER_QUERY = 50


def make_table_with_metadata(row_count):
    """Return `make_table` plus a second system, a binary label, groups, clusters and timestamps."""
    score = pl.col("score")
    row_id = pl.col("id")
    return make_table(row_count).with_columns(
        other=pl.when(score < 0.5).then("truth").otherwise("pred"),
        hit=(score + data.rng.random(row_count) > 1).cast(int),
        group=row_id % min(10_000, row_count // 10),
        patient=row_id // 20,
        at=pl.from_epoch(1_760_000_000 + row_id.cast(int) * 30_000_000 // row_count),
    )


def write_xlsx(frame, path):
    """Write a Polars frame as an Excel workbook."""
    frame.to_pandas().to_excel(path, index=False)


TABLE_WRITERS = frozendict(
    {
        "csv": pl.DataFrame.write_csv,
        "csv.gz": partial(pl.DataFrame.write_csv, compression="gzip"),
        "parquet": pl.DataFrame.write_parquet,
        "jsonl": pl.DataFrame.write_ndjson,
        "json": pl.DataFrame.write_json,
        "xlsx": write_xlsx,
    }
)


def prepare_file_format(row_count, extension):
    """Prepare `score` on a table in one of the formats of `TABLE_WRITERS`."""
    path = get_temp_path(f"rows.{extension}")
    TABLE_WRITERS[extension](make_table(row_count), path)
    return {"fmeasure": make_cli_call("score", path)}


def prepare_cp1252_csv(row_count):
    """Prepare `score` on a cp1252 CSV with a title line, semicolons and CRLF line endings."""
    path = get_temp_path("rows.csv")
    with path.open("wb") as file:
        file.write("Résultats\n\n".encode("cp1252"))
        make_table(row_count).write_csv(file, separator=";", line_terminator="\r\n")
    return {"fmeasure": make_cli_call("score", path, "--encoding", "cp1252")}


def prepare_command_line(row_count, command_line):
    """Prepare `command_line` on a CSV with metadata. It may contain `{output_directory}`."""
    path = get_temp_path("rows.csv")
    make_table_with_metadata(row_count).write_csv(path)
    arguments = command_line.format(output_directory=path.parent).split()
    return {"fmeasure": make_cli_call(*arguments, path)}


def prepare_multilabel(row_count, label_count=10):
    """Prepare `score` on two CSVs of indicator columns."""
    paths = [get_temp_path(name) for name in ("a.csv", "b.csv")]
    for path, indicators in zip(paths, data.make_indicators(row_count, label_count), strict=True):
        pl.DataFrame(indicators).write_csv(path)
    return {"fmeasure": make_cli_call("score", *paths, "--multilabel")}


def prepare_label_lines(row_count):
    """Prepare `score` on two text files with one label per line."""
    paths = [get_temp_path(name) for name in ("a.txt", "b.txt")]
    for path, labels in zip(paths, data.make_labels(row_count, 10), strict=True):
        pl.DataFrame(labels).write_csv(path, include_header=False)
    return {"fmeasure": make_cli_call("score", *paths)}


def prepare_trec(row_count):
    """Prepare `score` on TREC qrels and a run, in which 10 documents per query are unjudged."""
    query_ids, document_ids = np.divmod(np.arange(row_count), DOCUMENTS_PER_QUERY)
    relevances = data.rng.integers(2, size=row_count)
    qrels_lines = (
        f"{query} 0 d{query}-{document} {relevance}\n"
        for query, document, relevance in zip(query_ids, document_ids, relevances, strict=True)
    )
    run_lines = (
        f"{query} Q0 d{query}-{rank} {rank} {1 / rank} x\n"
        for query, rank in zip(query_ids, document_ids + 10, strict=True)
    )
    qrels_path = get_temp_path("qrels")
    run_path = get_temp_path("run")
    qrels_path.write_text("".join(qrels_lines))
    run_path.write_text("".join(run_lines))
    return {"fmeasure": make_cli_call("score", qrels_path, run_path, "--input", "trec")}


def prepare_parquet_lists(row_count):
    """Prepare `score` on a Parquet file whose cells are lists of 3 of 500 labels."""
    y_true, y_pred = (labels.reshape(-1, 3) for labels in data.make_labels(3 * row_count, 500))
    path = get_temp_path("rows.parquet")
    pl.DataFrame({"truth": y_true, "pred": y_pred}).cast(pl.List(pl.Int64)).write_parquet(path)
    return {"fmeasure": make_cli_call("score", path)}


def prepare_weka(row_count):
    """Prepare `score` on Weka's CSV prediction output."""
    lines = ["inst#,actual,predicted,error,prediction\n"]
    label_pairs = np.transpose(data.make_labels(row_count, 10)).tolist()
    for i, (actual, predicted) in enumerate(label_pairs, start=1):
        error_flag = "+" if actual != predicted else ""
        lines.append(f"{i},{actual + 1}:c{actual},{predicted + 1}:c{predicted},{error_flag},1\n")
    path = get_temp_path("weka.csv")
    path.write_text("".join(lines))
    return {"fmeasure": make_cli_call("score", path, "--input", "weka")}


def make_tag_lists(row_count):
    """Return true and predicted sentences of 5 BIO tags."""
    return [
        [tags[:5] for tags in sentences]
        for sentences in data.make_bio_tags(row_count * 6, sentence_length=6)
    ]


def make_span_offsets(row_count):
    """Return true and predicted rows of one `[start, end, type]` span."""
    return [
        [[[start, start + 4, "X"]] for start in starts.tolist()]
        for starts in data.make_labels(row_count, 9)
    ]


def make_class_scores(row_count):
    """Return labels of 5 classes and a list of 5 scores per row."""
    y_true = data.rng.integers(5, size=row_count)
    return y_true.tolist(), data.rng.random((row_count, 5)).round(4).tolist()


def make_records(row_count):
    """Return true and predicted nested records of two fields."""
    return [
        [{"a": value, "b": {"c": value % 2}} for value in values.tolist()]
        for values in data.make_labels(row_count, 9)
    ]


def make_label_lists(row_count):
    """Return true and predicted lists of 3 of 500 string labels."""
    return [
        labels.reshape(-1, 3).tolist() for labels in data.make_string_labels(3 * row_count, 500)
    ]


# Job name: (input generator, value of --task).
JSONL_INPUTS = frozendict(
    {
        "lists of tags": (make_tag_lists, "spans"),
        "offsets": (make_span_offsets, "spans"),
        "lists of labels": (make_label_lists, "multilabel"),
        "lists of scores": (make_class_scores, "multiclass"),
        "answers": (partial(data.make_texts, mean_length=3), "squad"),
        "records": (make_records, "records"),
    }
)


def prepare_jsonl(row_count, make_inputs, task):
    """Prepare `score --task` on a JSON Lines file of the values from `make_inputs`."""
    lines = (
        json.dumps({"truth": true_value, "pred": pred_value}) + "\n"
        for true_value, pred_value in zip(*make_inputs(row_count), strict=True)
    )
    path = get_temp_path("rows.jsonl")
    path.write_text("".join(lines))
    return {"fmeasure": make_cli_call("score", path, "--task", task)}


COMMAND_LINES = (
    "score --by group",
    "score --by at:week",
    "score --cluster patient",
    "score --mistakes {output_directory}/wrong.csv",
    "slices",
    "score --weight score",
    "score --truth hit --score score",
    "compare --pred pred --pred other",
    "threshold --truth hit --score score",
)
OUTPUT_FORMATS = ("json", "csv", "markdown", "latex", "weka", "html")


def generate_sized_jobs(row_count, size_label):
    """Yield the jobs that run at every size."""
    # Formats that are read into memory whole are capped at 1M rows.
    capped_count = min(row_count, MILLION)
    capped_label = size_label if row_count < MILLION else "1M"

    for extension in TABLE_WRITERS:
        if extension != "xlsx" or row_count < MILLION:  # A worksheet holds 2**20 rows at most.
            yield Job(
                f"score, {extension}, {size_label}",
                partial(prepare_file_format, row_count, extension),
            )
    yield Job(
        f"score, cp1252 csv with a title, {size_label}", partial(prepare_cp1252_csv, row_count)
    )
    yield Job(f"score, lines, {size_label}", partial(prepare_label_lines, row_count))
    yield Job(f"score, multilabel, {size_label}", partial(prepare_multilabel, row_count))
    yield Job(f"score, lists, {capped_label}", partial(prepare_parquet_lists, capped_count))
    yield Job(f"score, trec, {capped_label}", partial(prepare_trec, capped_count))
    yield Job(f"score, weka, {capped_label}", partial(prepare_weka, capped_count))
    for command_line in COMMAND_LINES:
        name = command_line.replace("{output_directory}/", "")
        yield Job(f"{name}, {size_label}", partial(prepare_command_line, row_count, command_line))
    for name, (make_inputs, task) in JSONL_INPUTS.items():
        yield Job(
            f"score, {name}, {capped_label}",
            partial(prepare_jsonl, capped_count, make_inputs, task),
        )


JOBS = [
    *generate_sized_jobs(100, "100"),
    *generate_sized_jobs(100_000, "100k"),
    *generate_sized_jobs(10 * MILLION, "10M"),
    Job("score, multilabel, 200 × 1,000", partial(prepare_multilabel, 200, 1000)),
    *(
        Job(
            f"score --format {name}, 100k",
            partial(prepare_command_line, 100_000, f"score --format {name}"),
        )
        for name in OUTPUT_FORMATS
    ),
]
