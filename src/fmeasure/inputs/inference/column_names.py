"""Conventional column names, by role. A name is evidence that the contents can contradict."""

import re
import unicodedata


def _combine_words(qualifiers: str, nouns: str) -> frozenset[str]:
    """Return each qualifier alone, and joined with each noun in both orders."""
    pairs = [(qualifier, noun) for qualifier in qualifiers.split() for noun in nouns.split()]
    return frozenset({*qualifiers.split(), *(a + b for a, b in pairs), *(b + a for a, b in pairs)})


def _make_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NOUNS = (
    "label labels class y category tag tags value spans entities answer answers text mask masks"
)
_TRUTH_WORDS = "truth true gold actual actuals groundtruth gt"
_PREDICTION_WORDS = "pred preds predicted prediction predictions predict"
_SCORE_WORDS = "score scores prob probs proba probability logit logits"

TRUTH_WORDS = _make_set(_TRUTH_WORDS)
WEAK_TRUTH_WORDS = _make_set("label labels target class correct expected human manual reference y")
PREDICTION_WORDS = _make_set(_PREDICTION_WORDS)
SCORE_WORDS = _make_set(_SCORE_WORDS)

# The sets below hold normalized names. Models also write their own output under a name that is in
# TRUTH but not in DEFINITE_TRUTH.
DEFINITE_TRUTH = _combine_words(_TRUTH_WORDS, _NOUNS)
TRUTH = (
    DEFINITE_TRUTH
    | _combine_words("obs observed reference references expected target targets", _NOUNS)
    | {"label", "labels"}
)
PREDICTION = _combine_words(_PREDICTION_WORDS, _NOUNS) | {"yhat"}
SCORE = _combine_words(_SCORE_WORDS, "y pred predicted")
KNOWN = TRUTH | PREDICTION | SCORE | {"id", "index", "class"}

# A weak name decides a role only if no column has one of the names above.
WEAK_TRUTH = _make_set("y class category outcome answer answers tag tags spans entities nertags")
WEAK_PREDICTION = _make_set("output estimate guess system hypothesis response completion")
WEAK_SCORE = _make_set("confidence s")
INITIAL = _make_set("p")  # of "prediction" or of "probability"

INDEX = _make_set("index idx rownames rowid unnamed0 indexlevel0") | {""}
# The names that SQL engines and data frame libraries give to the row count of a group.
COUNT = _make_set("n count counts freq cnt countstar count1 nrows rowcount")
# Features have these names too.
WEAK_COUNT = _make_set("frequency len size total num rows 0 f0 proportion share percent weight")
WEIGHT = _make_set("sampleweight sampleweights instanceweight instanceweights")
TIME_WORDS = _make_set("at ts time timestamp date datetime")
SENTENCE_WORDS = _make_set("sentence sent")
TEXT = _make_set("tokens words text sentence")  # the columns that span offsets refer to


def fold_name(name: str) -> str:
    """Return `name` without its case, character width and surrounding whitespace."""
    return unicodedata.normalize("NFKC", name).strip(" \t\ufeff").casefold()


def normalize_name(name: str) -> str:
    """Return the folded name without whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", fold_name(name))


def split_words(name: str) -> set[str]:
    """Return the lowercase words of a name in snake case, camel case or prose."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def is_id_name(name: str) -> bool:
    """Return whether `name` is that of an index, or is or ends in "id"."""
    has_id_suffix = re.search(r"(^|[\W_])id$", fold_name(name)) or name.endswith("Id")
    return bool(has_id_suffix) or normalize_name(name) in INDEX | {"id"}
