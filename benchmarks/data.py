"""Seeded input generators. Each job's process starts from the same state of `rng`."""

import string

import numpy as np

rng = np.random.default_rng(0)

# The probability that a prediction is copied from the true label. The others are random.
COPY_PROBABILITY = 0.8
ENTITY_TYPES = ("PER", "LOC", "ORG", "MISC")


def make_labels(row_count, class_count):
    """Return true and predicted int64 labels of shape `(row_count,)`."""
    y_true = rng.integers(class_count, size=row_count)
    is_copied = rng.random(row_count) < COPY_PROBABILITY
    return y_true, np.where(is_copied, y_true, rng.integers(class_count, size=row_count))


def make_string_labels(row_count, class_count=10, prefix="class_"):
    """Return true and predicted labels as NumPy string arrays of shape `(row_count,)`."""
    class_names = np.array([f"{prefix}{i}" for i in range(class_count)])
    return [class_names[labels] for labels in make_labels(row_count, class_count)]


def make_indicators(row_count, label_count, density=0.1):
    """Return true and predicted int64 indicator matrices of shape `(row_count, label_count)`."""
    shape = (row_count, label_count)
    y_true = rng.random(shape) < density
    y_pred = np.where(rng.random(shape) < COPY_PROBABILITY, y_true, rng.random(shape) < density)
    return y_true.astype(np.int64), y_pred.astype(np.int64)


def make_sparse_indicators(row_count, label_count, labels_per_row=5):
    """Return true and predicted int64 CSR indicators of shape `(row_count, label_count)`."""
    from scipy.sparse import csr_array

    shape = (row_count, label_count)
    row_indices = np.repeat(np.arange(row_count), labels_per_row)
    return [
        (csr_array((np.ones(len(row_indices)), (row_indices, labels)), shape) > 0).astype(np.int64)
        for labels in make_labels(row_count * labels_per_row, label_count)
    ]


def make_scores(row_count, prevalence=0.3):
    """Return int64 binary labels and float64 probabilities of shape `(row_count,)`."""
    y_true = rng.random(row_count) < prevalence
    return y_true.astype(np.int64), 1 / (1 + np.exp(1 - 2 * y_true - rng.normal(size=row_count)))


def make_bio_tags(token_count, sentence_length=20):
    """Return true and predicted sentences as lists of BIO tags.

    The true tags are valid BIO, with about a fifth of the tokens in spans. In the predictions, 4%
    of the tags are replaced by random ones.
    """
    span_tags = [f"{prefix}-{entity_type}" for entity_type in ENTITY_TYPES for prefix in "BI"]
    tag_names = np.array(["O", *span_tags], object)
    # Each pair of tokens is "O O", "B O" or "B I".
    pair_count = token_count // 2
    begin_codes = rng.integers(len(ENTITY_TYPES), size=pair_count) * 2 + 1
    first_codes = begin_codes * (rng.random(pair_count) < 0.28)
    second_codes = (first_codes + 1) * (first_codes > 0) * (rng.random(pair_count) < 0.5)
    true_codes = np.stack([first_codes, second_codes], axis=1).ravel()
    is_replaced = rng.random(token_count) < 0.04
    pred_codes = np.where(is_replaced, rng.integers(len(tag_names), size=token_count), true_codes)
    return [
        tag_names[codes].reshape(-1, sentence_length).tolist() for codes in (true_codes, pred_codes)
    ]


def make_texts(text_count, mean_length):
    """Return reference and predicted texts that share about half of their Zipf-distributed words.

    `mean_length` is in words. The vocabulary has articles and punctuation, for the normalizers.
    """
    vocabulary = ["the", "a"]
    for i, letters in enumerate(rng.choice(list(string.ascii_lowercase), (20_000, 9))):
        punctuation = "," if i % 11 == 0 else ""
        vocabulary.append("".join(letters[: 2 + i % 8]) + punctuation)
    words = np.array(vocabulary)
    true_ids, random_ids = rng.zipf(1.2, (2, text_count, 2 * mean_length)) % len(words)
    pred_ids = np.where(rng.random(true_ids.shape) < 0.5, true_ids, random_ids)
    lengths = rng.integers(1, 2 * mean_length, text_count)
    return [
        [
            " ".join(words[row[:length]]).capitalize()
            for row, length in zip(word_ids, lengths, strict=True)
        ]
        for word_ids in (true_ids, pred_ids)
    ]
