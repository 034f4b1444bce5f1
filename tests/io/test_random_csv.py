"""Random CSV dialects, encodings and shards with one irregular row, against in-memory scores."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest

import fmeasure as fm
from fmeasure.io.formats import blocks
from tests.io.helpers import get_headline
from tests.oracles import generate_predictions

LABELS = np.array(["cat", "hen", "café au lait"])
HEADER = ["id", "text", "truth", "pred"]
TEXT_CELLS = ['5" disk', "two\nlines", 'say "hi", ok; a|b\tc', "'", "\\", " ", "x" * 3000, "# no"]
# (unescaped line with {0} for the delimiter, whether the reader must skip it)
RAW_LINES = [
    ("", True),
    ("{0}{0}{0}", True),
    ("{0}".join(HEADER), True),
    ('0{0}5" disk{0}cat{0}cat', False),
    ('0{0}"never closed{0}cat{0}cat', False),
    ("0{0}one{0}too many{0}cat{0}cat", False),
    ("0{0}cut off", False),
]


def format_row(row, dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerow(row)
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(250))
def test_random_csv_scores_correctly_or_reports_line(cli, monkeypatch, seed):
    rng = np.random.default_rng(seed)

    def pick_one(*choices):
        return choices[rng.integers(len(choices))]

    monkeypatch.setattr(blocks, "BLOCK_BYTES", pick_one(64, 257, 4096, blocks.BLOCK_BYTES))
    row_count = pick_one(24, 90, 700 if blocks.BLOCK_BYTES < 999 else 5000)
    shard_count = pick_one(1, 1, 3, 12)
    y_true, y_pred = (LABELS[codes].tolist() for codes in generate_predictions(rng, row_count, 3))
    rows = [[i + 1, f"row {i}", y_true[i], y_pred[i]] for i in range(row_count)]
    dialect = {
        "delimiter": pick_one(*",;\t|"),
        "lineterminator": pick_one("\n", "\r\n", "\r"),
        "quoting": pick_one(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    }
    irregular_index = rng.integers(row_count)
    raw_line, is_skipped = pick_one(*RAW_LINES, *[(None, True)] * 5)
    if raw_line is None:
        rows[irregular_index][1] = pick_one(*TEXT_CELLS)
        if "\n" in rows[irregular_index][1]:  # csv.writer quotes only its own line terminator
            dialect["quoting"] = csv.QUOTE_ALL
    encoding = pick_one("utf-8", "utf-8-sig", "cp1252", "utf-16")
    is_compressed = pick_one(False, False, True)

    error_location = ""
    Path("parts").mkdir()
    for shard_index, row_indices in enumerate(np.array_split(np.arange(row_count), shard_count)):
        filename = f"{shard_index}.csv.gz" if is_compressed else f"{shard_index}.csv"
        title_rows = pick_one([], [], [["Results"], []])
        lines = [format_row(row, dialect) for row in [*title_rows, HEADER]]
        for i in row_indices:
            lines.append(format_row(rows[i], dialect))
            if i == irregular_index and raw_line is not None:
                lines.append(raw_line.format(dialect["delimiter"]) + dialect["lineterminator"])
                error_location = f"{filename}, line {len(lines)}"
        content = "".join(lines).encode(encoding)
        cli.write_file(f"parts/{filename}", gzip.compress(content) if is_compressed else content)

    result = cli.run_command(f"score parts --encoding {encoding} --format json")
    if result.exit_code:
        assert not is_skipped, result.stderr
        assert error_location in result.stderr
        return
    extra_labels = [] if is_skipped else ["cat"]
    actual = json.loads(result.stdout)
    expected = fm.evaluate(y_true + extra_labels, y_pred + extra_labels)
    assert (actual["n"], actual["headline"]["value"]) == (expected.n, expected.value)


@pytest.mark.parametrize("block_bytes", [100, blocks.BLOCK_BYTES])
def test_shards_join_by_position_in_natural_sort_order(cli, monkeypatch, rng, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    y_true = rng.integers(5, size=2400)
    Path("gold").mkdir()
    for i, shard in enumerate(np.split(y_true, 12)):
        cli.write_file(f"gold/part.{i}.csv", "truth\n" + "".join(f"{label}\n" for label in shard))
    cli.write_file("pred.txt", "".join(f"{label}\n" for label in y_true))
    assert get_headline(cli, "score gold pred.txt") == 1
