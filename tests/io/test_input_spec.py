"""Properties of input inference, on generated tables. The oracle is scikit-learn."""

import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv as arrow_csv
from pyarrow import parquet
from pytest import approx
from sklearn.metrics import f1_score

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.io.helpers import get_headline

SEEDS = range(24)
CONVENTIONAL_NAMES = [
    ("truth", "pred"),
    ("label", "prediction"),
    ("y_true", "y_pred"),
    ("Actual", "Predicted"),
]
UNKNOWN_NAMES = [
    ("sentimen", "hasil"),
    ("gold", "bert"),
    ("human", "prediction"),
    ("topic", "topic_pred"),
]
FEATURE_NAMES = [
    "age",
    "frequency",
    "count",
    "n",
    "size",
    "weight",
    "is_mobile",
    "class",
    "score",
    "category",
]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
}


def generate_labels(rng, row_count):
    """Return the truth, the predictions, and the score that the default headline must have."""
    classes = [np.array([0, 1]), np.arange(4), np.array(["cat", "dog", "hen"])][rng.integers(3)]
    y_true = rng.permutation(np.resize(classes, row_count))
    y_pred = np.where(rng.random(row_count) < 0.7, y_true, rng.choice(classes, row_count))
    return (
        y_true,
        y_pred,
        f1_score(y_true, y_pred, average="binary" if len(classes) == 2 else "macro"),
    )


def generate_features(rng, row_count, count):
    """Return columns that are unrelated to the labels, under names that suggest a role."""
    generators = [
        lambda: rng.integers(2, size=row_count),
        lambda: rng.integers(1, 9, row_count),
        lambda: rng.integers(1, 5000, row_count),
        lambda: rng.random(row_count).round(3),
        lambda: rng.choice(["north", "south", "east"], row_count),
    ]
    names = rng.choice(FEATURE_NAMES, count, replace=False)
    return {str(name): generators[rng.integers(len(generators))]() for name in names}


def write_table(rng, name, columns):
    """Write the columns in a random order and format, and return the path."""
    extension = rng.choice(list(WRITERS))
    frame = pd.DataFrame(columns)
    WRITERS[extension](frame[rng.permutation(frame.columns)], f"{name}.{extension}")
    return f"{name}.{extension}"


def score_or_list(*paths, **options):
    """Return the score in a list, or else the score of each candidate. Each must run."""
    try:
        return [fm.evaluate_files(*paths, **options).value]
    except fm.AmbiguousInputError as error:
        candidates = error.candidates
    assert 0 < len(candidates) <= 6
    return [fm.evaluate_files(*paths, **options, **extra).value for extra in candidates]


@pytest.mark.parametrize("seed", SEEDS)
def test_ordinary_table_needs_no_option(cli, seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([30, 300, 2500]))
    y_true, y_pred, expected = generate_labels(rng, row_count)
    names = CONVENTIONAL_NAMES[seed % 4]
    columns = {"id": rng.permutation(row_count), **dict(zip(names, (y_true, y_pred), strict=True))}
    frame = pd.DataFrame(columns | generate_features(rng, row_count, rng.integers(6)))
    path = write_table(rng, "a", frame.sort_values(names[0]) if seed % 3 else frame)
    assert fm.evaluate_files(path).value == approx(expected)
    assert get_headline(cli, f"score {path}") == approx(expected)
    assert fm.evaluate(y_true, y_pred).value == approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_true_score_is_result_or_candidate(cli, seed):
    rng = np.random.default_rng(seed)
    y_true, y_pred, expected = generate_labels(rng, 120)
    names = (CONVENTIONAL_NAMES + UNKNOWN_NAMES)[seed % 8]
    features = generate_features(rng, 120, rng.integers(4))
    if names in UNKNOWN_NAMES:  # without a conventional name beside them, these do decide a role
        features = {
            name: features[name] for name in features.keys() - {"class", "category", "score"}
        }
    path = write_table(rng, "a", dict(zip(names, (y_true, y_pred), strict=True)) | features)
    assert approx(expected) in score_or_list(path)


@pytest.mark.parametrize("seed", SEEDS)
def test_keyed_rows_may_be_in_any_order(cli, seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([30, 2500]))
    y_true, y_pred, expected = generate_labels(rng, row_count)
    keys = [np.arange(row_count), np.array([f"u{i}" for i in range(row_count)])][seed % 2]
    true_key, predicted_key = [("id", "id"), ("doc_id", "doc_id"), ("id", "sample_id")][seed % 3]
    truth = pd.DataFrame({true_key: keys, "label": y_true})
    predictions = pd.DataFrame({predicted_key: keys, "pred": y_pred})
    paths = [
        write_table(
            rng, name, frame.iloc[rng.permutation(row_count)] if rng.random() < 0.7 else frame
        )
        for name, frame in (("gold", truth), ("model", predictions))
    ]
    assert score_or_list(*paths)[0] == approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_aggregated_table_gives_score_of_its_rows(cli, seed):
    rng = np.random.default_rng(seed)
    y_true, y_pred, expected = generate_labels(rng, 900)
    frame = pd.DataFrame({"truth": y_true, "pred": y_pred, "day": rng.choice([*"abcd"], 900)})
    keys = ["truth", "pred", "day"][: 2 + seed % 2]
    name = ["count", "count(1)", "size", "cases", "frequency", "n"][seed // 2]
    path = write_table(rng, "a", frame.groupby(keys).size().reset_index(name=name))
    assert score_or_list(path)[0] == approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_thresholded_label_is_never_scored_as_truth(cli, seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([60, 6000]))
    y_true = rng.integers(2, size=row_count)
    scores = (0.3 * y_true + 0.7 * rng.random(row_count)).round(4)
    label = (scores >= [0.5, 0.35][seed % 2]).astype(int)
    frame = pd.DataFrame({"is_fraud": y_true, "label": label, "score": scores})
    path = write_table(rng, "a", frame.sort_values("label") if seed % 3 else frame)
    with pytest.raises(fm.AmbiguousInputError) as error:
        fm.evaluate_files(path)
    values = [fm.evaluate_files(path, **options).value for options in error.value.candidates]
    assert approx(f1_score(y_true, label)) in values


INSPECTED_FILES = {
    "labels": ["Gold Label,it's predicted\na,a\nb,a\nb,b\n"],
    "no_header": ["a,a\nb,a\nb,b\na,a\n"],
    "scores": ["label,prob_spam\nspam,.9\nham,.7\nspam,.6\nham,.1\n"],
    "class_scores": ["y,p_a,p_b\na,.9,.1\nb,.6,.4\nb,.2,.8\n"],
    "counts": ["truth,pred,n,sample_weight\n1,1,9,1\n1,0,2,2\n0,1,3,1\n"],
    "joined": ["id,label\nx,1\ny,0\nz,1\n", "id,pred\nz,0\nx,1\ny,0\n"],
    "lines": ["very good\nvery bad\nvery bad\n", "very good\nvery good\nvery bad\n"],
    "score_lines": ["1\n0\n1\n", ".9\n.6\n.7\n"],
    "one_column": [
        "label\nvery good\nvery bad\nvery bad\n",
        "pred\nvery good\nvery good\nvery bad\n",
    ],
    "label_columns": ["a,b\n1,0\n1,1\n0,1\n", "b,a\n.2,.9\n.1,.8\n.7,.6\n"],
    "sets": ['{"truth": ["a", "b"], "pred": ["a"]}\n{"truth": ["b"], "pred": ["b"]}\n'],
    "conll": ["Ada B-PER B-PER\nof O O\nYork B-LOC O\n"],
    "matrix": [",cat,hen\ncat,4,1\nhen,2,9\n"],
}


@pytest.mark.parametrize("contents", INSPECTED_FILES.values(), ids=INSPECTED_FILES)
def test_explicit_command_reproduces_score(cli, contents):
    paths = [f"file {i}" for i in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        cli.write_file(path, content)
    arguments = f"{shlex.join(paths)} --beta 2"
    expected = cli.get_json(f"score {arguments}")
    command = cli.get_json(f"inspect {arguments}")["command"]
    assert command in cli.get_stdout(f"inspect {arguments}")
    actual = cli.get_json(command.removeprefix("fmeasure "))
    assert (actual["headline"], actual["classes"]) == (expected["headline"], expected["classes"])
    inferred = [field for field in actual["input"].values() if field["source"] == "inferred"]
    assert [field["value"] for field in inferred if field["value"] is not None] == []
    assert fm.evaluate_files(*paths, beta=2).to_dict()["input"] == expected["input"]


def test_one_error_resolves_every_open_option(cli):
    rows = "Cat,cat\ndog,dog\ndog,\ndog,cat\n"
    cli.write_file("it's.csv", "$(human),model\n" + rows)
    commands = cli.list_candidates('score "it\'s.csv"')
    assert all("--truth" in command and "--match" in command for command in commands)
    assert all("--missing" in command for command in commands)
    assert cli.score_candidates('score "it\'s.csv"')[0] == approx(7 / 12)


def test_equivalent_candidates_need_no_option(cli):
    cli.write_file("a.csv", "truth,pred,prediction\n1,1,1\n1,0,0\n0,0,0\n")
    report = fm.evaluate_files("a.csv")
    assert report.value == approx(2 / 3)
    assert report.input_spec["pred"]["source"] == "inferred"
    cli.write_file("a.csv", "truth,pred,prediction\n1,1,1\n1,0,0\n,0,0\n")
    cli.assert_input_error("score a.csv", "ambiguous_input", "--missing-truth drop")


def test_file_options_accept_python_values(cli, tmp_path):
    cli.write_file("a.csv", "t,a,b,g\n0,0,1,x\n1,1,1,x\n2,1,2,y\n9,0,0,y\n")
    options = {"truth": 1, "ignore": 9, "labels": [0, 1, 2], "positive": 1, "by": "g"}
    assert fm.evaluate_files(tmp_path / "a.csv", pred="a", **options).value == approx(2 / 3)
    comparison = fm.compare_files("a.csv", pred=["a", "b"], **options)
    assert [system["f"] for system in comparison.systems] == approx([2 / 3, 2 / 3])
    with raises_input_error("invalid_option", "align"):
        fm.evaluate_files("a.csv", align="keys")


@pytest.mark.parametrize(
    "flags", ["--truth a --truth b", "--beta 1 --beta 2", "--header --no-header"]
)
def test_repeated_flag_is_rejected(cli, flags):
    cli.write_file("a.csv", "a,b,pred\n1,0,1\n")
    result = cli.run_command(f"score a.csv {flags}")
    assert result.exit_code == 2
    assert "takes one value" in result.stderr


def test_swapped_files_are_rejected(cli):
    cli.write_file("a.csv", "truth\n1\n1\n0\n")
    cli.write_file("b.csv", "pred\n1\n0\n0\n")
    cli.assert_input_error("score b.csv a.csv", "ambiguous_input", "swapped")
    cli.write_file("gold.txt", "1\n1\n0\n")
    cli.write_file("predictions.txt", "1\n0\n0\n")
    cli.assert_input_error("score predictions.txt gold.txt", "ambiguous_input", "swapped")
    assert cli.get_json("score predictions.txt gold.txt --truth 1")["classes"][1]["fp"] == 1


def test_overlapping_shards_are_rejected(cli, rng):
    y_true, y_pred = rng.integers(2, size=(2, 200))
    frame = pd.DataFrame({"id": range(200), "truth": y_true, "pred": y_pred})
    frame[:120].to_csv("part-0.csv", index=False)
    frame[100:].to_csv("part-1.csv", index=False)
    cli.assert_input_error("score part-*.csv", "duplicate_id", "20 rows", "part-1.csv, line 2")
    frame[120:].assign(id=range(80)).to_csv("part-1.csv", index=False)  # numbered anew
    assert get_headline(cli, "score part-*.csv") == approx(f1_score(y_true, y_pred))


@pytest.mark.parametrize(
    ("marker", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_table_with_transaction_log_is_rejected(cli, tmp_path, marker, name):
    for path, content in ((marker, "{}"), ("data/0.csv", "truth,pred\n1,1\n")):
        (tmp_path / "t" / path).parent.mkdir(parents=True)
        cli.write_file(f"t/{path}", content)
    for argument in ("t", "t/data", "t/data/*.csv"):
        cli.assert_input_error(f"score {argument}", "unsupported_format", name)


def test_parquet_index_aligns_rows(cli):
    pd.DataFrame({"label": [1, 1, 0, 0]}).to_parquet("gold.parquet")
    pd.DataFrame({"pred": [0, 1, 0, 1]}, [3, 0, 2, 1]).to_parquet("model.parquet")
    assert cli.score_candidates("score gold.parquet model.parquet") == [1, 0.5]
    assert get_headline(cli, "score gold.parquet model.parquet --align index") == 1
    pd.DataFrame({"pred": [1, 1, 0, 0]}, [30, 0, 2, 11]).to_parquet("model.parquet")
    assert get_headline(cli, "score gold.parquet model.parquet") == 1


def test_numeric_header_is_not_repeated_by_rows(cli):
    cli.write_file("gold.csv", "label\n1\n0\n0\n1\n")
    cli.write_file("model.csv", "0\n1\n0\n0\n0\n")
    assert cli.score_candidates("score gold.csv model.csv --missing drop") == approx([2 / 3])
    cli.write_file("a.csv", "0,1\n0,1\n1,1\n0,1\n")
    assert cli.get_json("score a.csv --header --truth 0 --pred 1")["n"] == 3


def test_invalid_prediction_keeps_binary_metric(cli):
    cli.write_file("a.csv", "truth,pred\n1,1\n1,error\n0,0\n")
    assert cli.score_candidates("score a.csv") == approx([2 / 3, 1])


@pytest.mark.parametrize("separator", [",", " ", ", "])
def test_labels_on_one_line(cli, separator):
    cli.write_file("a.txt", separator.join("00111"))
    cli.write_file("b.txt", separator.join("01110"))
    assert get_headline(cli, "score a.txt b.txt") == approx(2 / 3)


def test_matrix_in_json(cli):
    cli.write_file("a.json", '{"classes": ["oak", "elm"],\n "confusion_matrix": [[8, 2], [1, 6]]}')
    assert get_headline(cli, "score a.json --positive elm") == approx(12 / 15)


def test_outcome_table_is_not_matrix(cli):
    cli.write_file("a.csv", "TN,FP,FN,TP\n" + "50,3,2,10\n" * 4)
    cli.assert_input_error("score a.csv --input matrix", "invalid_matrix", "explain")


@pytest.mark.parametrize("extension", ["gz", "bz2", "zst", "lz4", "br"])
def test_compressed_csv(cli, tmp_path, extension):
    codec = {"gz": "gzip", "zst": "zstd", "br": "brotli"}.get(extension, extension)
    with pa.output_stream(f"a.csv.{extension}", compression=codec) as stream:
        arrow_csv.write_csv(pa.table({"truth": [1, 1, 0] * 999, "pred": [1, 0, 0] * 999}), stream)
    assert get_headline(cli, f"score a.csv.{extension}") == approx(2 / 3)
    cli.write_file(f"b.csv.{extension}", (tmp_path / f"a.csv.{extension}").read_bytes()[:-6])
    cli.assert_input_error(f"score b.csv.{extension}", "truncated_file", codec)


def test_arrow_stream(cli):
    table = pa.table({"text": [*"xyz"], "pred": [1, 0, 0], "truth": [1, 1, 0]})
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    assert get_headline(cli, "score a.arrow") == approx(2 / 3)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1_577_836_800_123_456_789]] * 3, pa.list_(pa.timestamp("ns"))),
        pa.array([{"at": 1}] * 3, pa.struct({"at": pa.duration("ns")})),
        pa.array([10**9] * 3, pa.date32()),
    ],
)
def test_unused_column_never_stops_run(cli, column):
    parquet.write_table(pa.table({"truth": [1, 1, 0], "pred": [1, 0, 0], "x": column}), "a.parquet")
    assert get_headline(cli, "score a.parquet") == approx(2 / 3)


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (b"\x80\x04\x95\x0b\0\0", "pickle"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (np.arange(99).tobytes(), "binary"),
        (np.random.default_rng(0).bytes(999), "binary"),
    ],
    ids=["pickle", "hdf5", "integers", "random"],
)
def test_binary_file_is_not_blamed_on_encoding(cli, content, description):
    cli.write_file("a.dat", content)
    cli.assert_input_error("score a.dat", "unsupported_format", description)


def test_limits_of_depth_and_systems(cli):
    record = '{"a": ' + "[" * 3000 + "%d" + "]" * 3000 + "}\n"
    cli.write_file("a.jsonl", record % 1)
    cli.write_file("b.jsonl", record % 2)
    cli.assert_input_error("score a.jsonl b.jsonl --task records", "limit_exceeded", "100")
    with raises_input_error("limit_exceeded", "201 systems"):
        fm.compare([0, 1], {str(i): [0, 1] for i in range(201)})
    with raises_input_error("limit_exceeded", "201 systems"):
        fm.compare_files("a.jsonl", ["b.jsonl"] * 201)


@pytest.mark.parametrize(
    "content",
    [
        "Results of run 7\n\n,cat,hen\ncat,40,10\nhen,2,90\n",
        ",cat,hen,\ncat,40,10,\n,,,\nhen,2,90,\n",
        ";hen;cat\ncat;10.0;4e1\nhen;90.0;2.0\n",
        ",cat,hen\ncat,40,10\nhen,2,90\nTotal,42,100\n",
    ],
)
def test_labeled_matrix_needs_no_option(cli, content):
    cli.write_file("a.csv", content)
    assert get_headline(cli, "score a.csv --positive cat") == approx(80 / 92)


def test_word_in_numeric_truth_keeps_binary_metric(cli):
    cli.write_file("a.csv", "truth,pred\n1,1\n1,0\nunsure,1\n0,0\n")
    assert cli.score_candidates("score a.csv")[0] == approx(2 / 3)


@pytest.mark.parametrize(
    "spell", [str.upper, "images/{}.png".format], ids=["letter_case", "file_path"]
)
def test_differently_spelled_keys_never_pair_by_position(cli, rng, spell):
    y_true, y_pred = rng.integers(2, size=(2, 300))
    names = [f"img{i}" for i in range(300)]
    pd.DataFrame({"image": names, "label": y_true}).to_csv("gold.csv", index=False)
    predictions = pd.DataFrame({"image": map(spell, names), "pred": y_pred})
    predictions.sample(frac=1, random_state=rng).to_csv("model.csv", index=False)
    with raises_input_error("misaligned_rows", "image"):
        fm.evaluate_files("gold.csv", "model.csv")


def test_key_after_many_columns_aligns_rows(cli, rng):
    y_true, y_pred = rng.integers(2, size=(2, 40))
    features = pd.DataFrame(rng.random((40, 120))).add_prefix("x")
    features.assign(id=range(40), label=y_true).to_csv("gold.csv", index=False)
    pd.DataFrame({"id": range(40), "pred": y_pred})[::-1].to_csv("model.csv", index=False)
    assert score_or_list("gold.csv", "model.csv") == approx([f1_score(y_true, y_pred)])


def test_row_numbers_yield_to_reordered_key(cli):
    cli.write_file("gold.csv", "id,uid,label\n0,a,1\n1,b,1\n2,c,0\n3,d,0\n")
    cli.write_file("model.csv", "id,uid,pred\n0,d,0\n1,c,0\n2,b,1\n3,a,1\n")
    assert score_or_list("gold.csv", "model.csv") == [1]


@pytest.mark.parametrize("row_count", [60, 6000])
@pytest.mark.parametrize("template", ["{}", "prob_{}", "{}_score"])
def test_class_scores_of_sorted_file(cli, rng, template, row_count):
    classes = np.array(["cat", "dog", "fox"])
    y_true = np.sort(rng.integers(3, size=row_count))
    scores = rng.dirichlet(np.ones(3), row_count) * 0.7 + 0.3 * np.eye(3)[y_true]
    columns = dict(zip(map(template.format, classes), scores.T, strict=True))
    path = write_table(rng, "a", {"label": classes[y_true], **columns})
    assert score_or_list(path) == approx([f1_score(y_true, scores.argmax(1), average="macro")])


def test_partition_column_may_hold_predictions(cli, rng):
    y_true, y_pred = rng.integers(2, size=(2, 90))
    pd.DataFrame({"label": y_true, "pred": y_pred}).to_parquet("a", partition_cols=["pred"])
    assert score_or_list("a") == approx([f1_score(y_true, y_pred)])


def test_expected_and_actual_may_be_either_role(cli):
    cli.write_file("a.csv", "expected,actual\n1,1\n1,0\n1,0\n0,0\n")
    with pytest.raises(fm.AmbiguousInputError) as error:
        fm.evaluate_files("a.csv")
    assert [options["truth"] for options in error.value.candidates] == ["expected", "actual"]


def test_class_ids_from_zero_and_one_are_not_compared(cli):
    cli.write_file("a.csv", "truth,pred\n" + "1,0\n2,1\n3,2\n" * 10)
    with pytest.raises(fm.AmbiguousInputError, match="predicted ones are 0, 1 and 2"):
        fm.evaluate_files("a.csv")


def test_matrix_with_more_classes_than_samples_per_class(cli):
    cli.write_file("a.csv", ",0,1,2\n0,2,0,0\n1,0,1,1\n2,0,0,2\n")
    assert get_headline(cli, "score a.csv") == approx((1 + 2 / 3 + 4 / 5) / 3)
