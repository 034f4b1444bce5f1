import inspect
import re
from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from seqeval import metrics as reference_metrics
from seqeval import scheme as reference_schemes

import fmeasure as fm
from fmeasure import seqeval
from tests.assertions import raises_input_error
from tests.rendering.parsing import extract_numbers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCHEME_PREFIXES = {"IOB1": "BI", "IOB2": "BI", "IOE2": "IE", "IOBES": "BIES", "BILOU": "BILU"}
# The two inputs, the error code, and the fragments of the message.
INVALID_INPUTS = {
    "pos_tags": ([["VBD", "NN"]], [["RBD", "NN"]], "invalid_span", ["gold[0][0]", "'VBD'"]),
    "special_token": (
        [["O"], ["B-X", "[SEP]"]],
        [["O"], ["O", "O"]],
        "invalid_span",
        ["gold[1][1]", "'[SEP]'"],
    ),
    "empty_tag": ([["O", "O"]], [["O", ""]], "invalid_span", ["pred[0][1]"]),
    "sentence_length": ([["O"], ["O"]], [["O"], []], "length_mismatch", ["gold[1]", "pred[1]"]),
    "empty_span": ([[(2, 2, "A")]], [[]], "invalid_span", ["(2, 2, 'A')", "start < end"]),
    "untokenized": (["B-X O"], ["B-X O"], "invalid_type", ["gold[0]", "'B-X O'"]),
}

span_lists = st.lists(
    st.builds(
        lambda start, length, label: (start, start + length, label),
        st.integers(0, 6),
        st.integers(1, 4),
        st.sampled_from("AB"),
    ),
    max_size=5,
    unique=True,
)


def make_tag_strategy(prefixes):
    """Return a strategy for [y_true, y_pred], two lists of sentences with matching lengths."""
    tag = st.sampled_from(
        ["O", *(f"{prefix}-{label}" for prefix in prefixes for label in ("X", "a-b"))]
    )
    sentences = st.lists(st.lists(st.tuples(tag, tag), max_size=8), min_size=1, max_size=5)
    return sentences.map(lambda rows: [[[pair[i] for pair in row] for row in rows] for i in (0, 1)])


def compute_span_f1(y_true, y_pred, **options):
    """Score lists of sentences, or one sentence as a string of space-separated tags."""
    if isinstance(y_true, str):
        y_true, y_pred = [y_true.split()], [y_pred.split()]
    return fm.Report(fm.count_spans(y_true, y_pred, **options)).value


def convert_to_suffix_tags(sentences):
    return [[tag if tag == "O" else f"{tag[2:]}-{tag[0]}" for tag in tags] for tags in sentences]


def get_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]


def test_signatures_match_seqeval():
    for name in seqeval.__all__:
        expected = get_parameters(getattr(reference_metrics, name))
        assert get_parameters(getattr(seqeval, name)) == expected


@given(
    make_tag_strategy("BIES"),
    st.sampled_from([None, "micro", "macro", "weighted"]),
    st.booleans(),
    st.sampled_from([0, 1]),
)
def test_default_mode_matches_seqeval(inputs, average, suffix, zero_division):
    y_true, y_pred = inputs
    assume(any(tag != "O" for tags in y_true for tag in tags))
    assert compute_span_f1(y_true, y_pred) == approx(reference_metrics.f1_score(y_true, y_pred))
    if suffix:
        y_true, y_pred = map(convert_to_suffix_tags, inputs)
    options = {"average": average, "suffix": suffix, "zero_division": zero_division}
    for name in ("precision_score", "recall_score", "f1_score"):
        expected = getattr(reference_metrics, name)(y_true, y_pred, **options)
        assert getattr(seqeval, name)(y_true, y_pred, **options) == approx(expected)
    expected_accuracy = reference_metrics.accuracy_score(y_true, y_pred)
    assert seqeval.accuracy_score(y_true, y_pred) == expected_accuracy


@pytest.mark.parametrize("scheme_name", SCHEME_PREFIXES)
@given(data=st.data())
def test_strict_mode_matches_seqeval(scheme_name, data):
    y_true, y_pred = data.draw(make_tag_strategy(SCHEME_PREFIXES[scheme_name]))
    options = {"mode": "strict", "scheme": getattr(reference_schemes, scheme_name)}
    expected = reference_metrics.f1_score(y_true, y_pred, average=None, **options)
    assert seqeval.f1_score(y_true, y_pred, average=None, **options) == approx(expected)
    actual_micro = compute_span_f1(y_true, y_pred, scheme=scheme_name, repair="discard") or 0
    assert actual_micro == approx(reference_metrics.f1_score(y_true, y_pred, **options))


def test_classification_report_matches_seqeval():
    y_true = [["B-X", "I-X", "O", "B-LONG_NAME_OF_A_TYPE"]]
    y_pred = [["B-X", "I-X", "B-X", "O"]]
    for options in ({}, {"digits": 4}, {"output_dict": True}):
        expected = reference_metrics.classification_report(y_true, y_pred, **options)
        assert seqeval.classification_report(y_true, y_pred, **options) == expected


@pytest.mark.parametrize(
    ("tags", "expected_scheme"),
    [
        ("I-X O I-Y", "IO"),
        ("I-X B-X O", "IOB1"),
        ("B-X I-X", "BIO"),
        ("B-X E-X", "BIOES"),
        ("U-X", "BILOU"),
        ("I-X E-X", "IOE2"),
    ],
)
def test_scheme_is_inferred_and_reported(tags, expected_scheme):
    report = fm.Report(fm.count_spans([tags.split()] * 2, [tags.split()] * 2, repair="discard"))
    assert report.value == 1
    [note] = report.notes
    assert re.findall(r"\b[BEILOSU]{2,}\d?\b", note) == [expected_scheme]


def test_repairs_are_counted():
    y_true, y_pred = "B-X I-X O B-Y", "I-X I-X O B-Y"
    assert compute_span_f1(y_true, y_pred) == 1
    assert compute_span_f1(y_true, y_pred, repair="discard") == 2 / 3
    counts = fm.count_spans([y_true.split()], [y_pred.split()])
    counters = counts.statistics.counters
    assert (counters.gold_repairs, counters.predicted_repairs) == (0, 1)
    assert any(extract_numbers(note) == ["0", "1"] for note in fm.Report(counts).notes)


def test_span_scores_match_known_values():
    assert compute_span_f1("O I-X", "O O") == 0
    assert compute_span_f1("U-X U-X", "B-X L-X") == 0
    assert fm.count_spans([["B-a-b", "I-a-b"]], [["B-a-b", "I-a-b"]]).labels == ("a-b",)
    assert compute_span_f1([["B-X"], ["B-X"]], [["B-X"], ["O"]], sample_weight=[1, 3]) == 2 / 5
    assert seqeval.f1_score([["B-X"], ["B-X"]], [["B-X"], ["O"]], sample_weight=[1, 3]) == 2 / 5
    assert compute_span_f1([[(0, 4, "A")]], [[(4, 9, "A")]], match="overlap") == 0
    assert compute_span_f1([[], [(0, 1, "A")]], [[], [(0, 1, "A")]]) == 1
    for pred_spans in permutations([(0, 4, "A"), (0, 2, "A")]):
        assert compute_span_f1([[(0, 2, "A")]], [pred_spans]) == 2 / 3
        assert compute_span_f1([[(0, 2, "A")]], [pred_spans], match="overlap") == 2 / 3


@pytest.mark.parametrize(
    ("y_true", "y_pred", "code", "fragments"), INVALID_INPUTS.values(), ids=INVALID_INPUTS
)
def test_count_spans_rejects_invalid_input(y_true, y_pred, code, fragments):
    with raises_input_error(code, *fragments):
        fm.count_spans(y_true, y_pred)


@given(span_lists, span_lists)
def test_offset_matching_agrees_with_brute_force(true_spans, pred_spans):
    def is_overlap(true_span, pred_span):
        if pred_span is None:
            return False
        true_start, true_end, true_label = true_span
        pred_start, pred_end, pred_label = pred_span
        return true_label == pred_label and true_start < pred_end and pred_start < true_end

    padded_spans = pred_spans + [None] * (len(true_spans) - len(pred_spans))
    overlap_tp = max(
        sum(map(is_overlap, true_spans, order, strict=False))
        for order in permutations(padded_spans)
    )
    for match, tp in (("overlap", overlap_tp), ("exact", len({*true_spans} & {*pred_spans}))):
        counts = fm.count_spans([true_spans], [pred_spans], match=match)
        expected = [tp, len(pred_spans) - tp, len(true_spans) - tp]
        assert counts.outcomes.sum(axis=1).tolist() == expected
        assert counts == fm.count_spans([true_spans[::-1]], [pred_spans[::-1]], match=match)


def test_fixes_distinguish_span_error_kinds():
    true_spans = [(0, 1, "A"), (2, 4, "A"), (5, 6, "A"), (9, 10, "A")]
    pred_spans = [(0, 1, "B"), (2, 3, "A"), (7, 8, "A"), (9, 10, "A")]
    fixes = fm.Report(fm.count_spans([true_spans], [pred_spans])).fixes
    fixed_f1 = {"wrong type": 4 / 8, "wrong boundary": 4 / 8, "missed": 4 / 9, "spurious": 2 / 7}
    expected = {kind: value - 2 / 8 for kind, value in fixed_f1.items()}
    assert {fix["kind"]: fix["gain"] for fix in fixes} == approx(expected)


@given(st.lists(st.tuples(*[st.sets(st.integers(0, 5))] * 2), min_size=1, max_size=8))
def test_label_sets_match_indicator_matrices(rows):
    true_sets, pred_sets = zip(*rows, strict=True)
    indicators = [
        np.array([[label in row for label in range(6)] for row in label_sets])
        for label_sets in (true_sets, pred_sets)
    ]
    assert fm.count_sets(true_sets, pred_sets, labels=range(6)) == fm.count(*indicators)
    # Lists with repeats of only 0 and 1 are indistinguishable from indicator rows.
    assume(set().union(*true_sets, *pred_sets) != {0, 1})
    duplicated_labels = [[*row, *row] for row in true_sets]
    assert fm.count_sets(duplicated_labels, pred_sets) == fm.count(true_sets, pred_sets)


def test_count_sets_rejects_string_rows():
    with raises_input_error("invalid_type", "true_sets[0]", "'cat'"):
        fm.count_sets(["cat"], [{"cat"}])


def test_discard_repair_is_independent_of_batching():
    y_true = [["B-X", "O"], ["O", "O"]]
    y_pred = [["B-X", "O"], ["O", "I-X"]]
    batches = [
        fm.count_spans([true_tags], [pred_tags], repair="discard")
        for true_tags, pred_tags in zip(y_true, y_pred, strict=True)
    ]
    assert fm.Report(sum(batches)).value == compute_span_f1(y_true, y_pred, repair="discard") == 1
    with raises_input_error("incompatible_counts", "BIO", "scheme="):
        batches[0] + fm.count_spans([["I-X"]], [["I-X"]], repair="discard")


def test_overlap_matching_scales_to_many_labels():
    y_true, y_pred = ([[(0, end, label) for label in range(20_000)]] for end in (10, 9))
    assert compute_span_f1(y_true, y_pred, match="overlap") == 1


@pytest.mark.parametrize(
    "rare_tag",
    ["B-X", "B-" + "long" * 20, "B-a\0b", "B-é", "B-\ud800"],
    ids=["ascii", "long", "nul", "non_ascii", "surrogate"],
)
def test_string_hashing_handles_rare_tag_and_empty_sentences(rare_tag):
    import numba  # noqa: F401  large string inputs are joined and hashed only if Numba is loaded

    y_true = [["B-A", "I-A", "O"], []] * 8000 + [[rare_tag]]
    y_pred = [["B-A", "O", "O"], []] * 4000 + [["B-A", "I-A", "O"], []] * 4000 + [[rare_tag]]
    counts = fm.count_spans(y_true, y_pred)
    assert dict(zip(counts.labels, counts.tp, strict=True)) == {"A": 4000, rare_tag[2:]: 1}
    counts = fm.count_sets(y_true, y_pred)
    expected_fn = {"B-A": 0, "I-A": 4000, "O": 0, rare_tag: 0}
    assert dict(zip(counts.labels, counts.fn, strict=True)) == expected_fn
