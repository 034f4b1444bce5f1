import numpy as np
import pytest
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer

import fmeasure as fm
from tests.assertions import raises_input_error

pytestmark = pytest.mark.usefixtures("kernel_backend")
WORDS = [
    "the",
    "The",
    "a",
    "cat",
    "Cat,",
    "dog's",
    "well-known",
    "3.5",
    "x_y",
    "...",
    "an\tant",
    "\n",
]


def generate_texts(rng, text_count, max_length):
    return [" ".join(rng.choice(WORDS, size)) for size in rng.integers(max_length, size=text_count)]


@pytest.mark.parametrize("task", ["rouge1", "rouge2", "rougeL"])
@pytest.mark.parametrize(("row_count", "max_length"), [(200, 9), (8, 300)], ids=["short", "long"])
def test_rouge_matches_rouge_score(rng, task, row_count, max_length):
    y_true = [generate_texts(rng, count, max_length) for count in rng.integers(1, 4, row_count)]
    y_pred = generate_texts(rng, row_count, max_length)
    scorer = RougeScorer([task])
    expected = [
        scorer.score_multi(references, prediction)[task].fmeasure
        for references, prediction in zip(y_true, y_pred, strict=True)
    ]
    report = fm.evaluate(y_true, y_pred, task=task, by=np.arange(row_count))
    assert [row_report.value for _, row_report in report.groups] == approx(expected)
    assert report.value == approx(np.mean(expected))


@pytest.mark.parametrize(
    ("task", "reference", "prediction", "expected_f"),
    [
        pytest.param("squad", "cat cat dog", "cat dog", 4 / 5, id="repeated_token"),
        pytest.param("squad", [], "", 1, id="unanswerable_empty"),
        pytest.param("squad", [], "cat", 0, id="unanswerable_answered"),
        pytest.param("squad", ["the", "cat"], "", 0, id="article_reference"),
        pytest.param("squad", "well-known", "well known", 0, id="hyphen"),
        pytest.param("squad", "The “Éclair”", "“éclair”", 1, id="unicode_case"),
        pytest.param("rouge1", "Добрый день", "добрый вечер", 1 / 2, id="cyrillic"),
        pytest.param("rouge1", "東京都 abc", "京都", 2 / 3, id="cjk"),
        pytest.param("rouge2", "नमस्ते प्यारी दुनिया", "नमस्ते प्यारी", 2 / 3, id="devanagari"),
        pytest.param("rougeL", "", "", 0, id="empty"),
    ],
)
def test_text_scores_match_known_values(task, reference, prediction, expected_f):
    assert fm.evaluate([reference], [prediction], task=task).value == approx(expected_f)


def test_stringified_reference_list_is_rejected():
    with raises_input_error("ambiguous_input", "y_true[0]", "['Paris', 'the city']"):
        fm.evaluate(["['Paris', 'the city']"], ["Paris"], task="squad")


def test_custom_tokenizer_is_applied():
    def extract_stems(text):
        return [word[:3] for word in text.split()]

    report = fm.evaluate(["running dogs"], ["runs dog x"], task="rougeL", tokenizer=extract_stems)
    assert report.value == 0.8


def test_text_counts_are_additive_after_serialization(rng):
    y_true = generate_texts(rng, 30, 6)
    y_pred = generate_texts(rng, 30, 6)
    batches = (
        fm.count(y_true[i : i + 7], y_pred[i : i + 7], task="squad") for i in range(0, 30, 7)
    )
    actual = sum(fm.Counts.from_json(batch.to_json()) for batch in batches)
    assert actual == fm.count(y_true, y_pred, task="squad")


def test_rouge_l_enforces_length_limit():
    with raises_input_error("limit_exceeded", "10,000,000,000"):
        fm.count(["a " * 100_001], ["a " * 100_001], task="rougeL")


def test_permuted_ids_are_aligned():
    rows = [{"id": "a", "text": "Paris"}, {"id": "b", "text": "Rome"}]
    assert fm.evaluate(rows, rows[::-1], task="squad").value == 1
    with raises_input_error("misaligned_rows", "y_true", "y_pred"):  # a record's id is a field
        fm.evaluate(rows, rows[::-1], task="records")
    assert fm.evaluate(rows, rows[::-1], task="records", align="index").value == 1


def test_pretokenized_reference_is_rejected():
    with raises_input_error("ambiguous_input", "y_true"):
        fm.evaluate([["the", "cat", "sat"]], ["the cat sat"], task="rougeL")
