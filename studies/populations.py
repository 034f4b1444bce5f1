"""Populations with a known score, from which test sets of any size can be sampled.

The errors of systems A and B are conditionally independent given a row's difficulty, except that B
copies A's prediction on a fraction `agreement` of the rows.
"""

from dataclasses import dataclass

import numpy as np

SKILL_CONCENTRATION = 3.0  # of the beta distribution of the skill per row
SLOTS_PER_SENTENCE = 6  # of two tokens each
TWO_TOKEN_OFFSET = 100  # added to the code of a span that fills its slot


@dataclass(frozen=True)
class Population:
    """Single-label classification."""

    class_count: int
    imbalanced: bool
    skill: float  # mean probability that a system copies the true label; otherwise it guesses
    improvement: float = 0.0  # fraction of A's probability of guessing that B removes
    agreement: float = 0.5
    weighted: bool = False
    cluster_size: int = 1  # mean number of rows that share a difficulty

    @property
    def prevalence(self):
        """Uniform, or if imbalanced, decreasing geometrically to a tenth of the largest class."""
        frequencies = np.geomspace(1, 0.1 if self.imbalanced else 1, self.class_count)
        return frequencies / frequencies.sum()

    def sample(self, rng, row_count):
        """Return (y_true, y_pred_a, y_pred_b, options for `fm.count`)."""
        if self.cluster_size == 1:
            cluster_ids = np.arange(row_count)
        else:
            cluster_ids = np.sort(rng.integers(row_count // self.cluster_size, size=row_count))
        beta_shape = self.skill * SKILL_CONCENTRATION, (1 - self.skill) * SKILL_CONCENTRATION
        skill_a = rng.beta(*beta_shape, row_count)[cluster_ids]
        skill_b = skill_a + self.improvement * (1 - skill_a)
        y_true = self.sample_labels(rng, row_count, cluster_ids)
        y_pred_a = self.sample_predictions(rng, y_true, skill_a)
        y_pred_b = self.sample_predictions(rng, y_true, skill_b)
        is_copied = rng.random(row_count) < self.agreement
        y_pred_b[is_copied] = y_pred_a[is_copied]
        options = {}
        if self.weighted:  # the first class has larger weights, as after stratified sampling
            is_first_class = y_true == 0 if y_true.ndim == 1 else y_true[:, 0]
            options["sample_weight"] = rng.lognormal(0, 0.6, row_count) * (1 + 2 * is_first_class)
        if self.cluster_size > 1:
            options["cluster"] = cluster_ids
        return y_true, y_pred_a, y_pred_b, options

    def sample_labels(self, rng, row_count, cluster_ids):
        """Sample true labels, such that half of a cluster's rows share one class."""
        row_labels, cluster_labels = rng.choice(self.class_count, (2, row_count), p=self.prevalence)
        return np.where(rng.random(row_count) < 0.5, cluster_labels[cluster_ids], row_labels)

    def sample_predictions(self, rng, y_true, row_skill):
        guesses = rng.choice(self.class_count, len(y_true), p=self.prevalence)
        return np.where(rng.random(len(y_true)) < row_skill, y_true, guesses)


class MultilabelPopulation(Population):
    """Labels co-occur in pairs, and all labels of a row share its difficulty."""

    @property
    def prevalence(self):
        return np.geomspace(0.35, 0.05 if self.imbalanced else 0.35, self.class_count)

    def sample_labels(self, rng, row_count, cluster_ids):
        independent = rng.random((row_count, self.class_count))
        paired = independent[:, np.arange(self.class_count) // 2 * 2]
        return np.where(rng.random((row_count, 1)) < 0.5, paired, independent) < self.prevalence

    def sample_predictions(self, rng, y_true, row_skill):
        guesses = rng.random(y_true.shape) < self.prevalence
        return np.where(rng.random(y_true.shape) < row_skill[:, None], y_true, guesses)


class SpanPopulation(Population):
    """Sentences of twelve BIO tags, with a varying number of spans."""

    def sample(self, rng, row_count):
        *span_codes, options = super().sample(rng, row_count)
        return *map(self.decode_tags, span_codes), options

    def decode_tags(self, span_codes):
        begin_tags = np.array(["O", *(f"B-{i}" for i in range(self.class_count))], object)
        inside_tags = np.array(["O", *(f"I-{i}" for i in range(self.class_count))], object)
        has_second_token, type_codes = np.divmod(span_codes, TWO_TOKEN_OFFSET)
        tags = np.stack([begin_tags[type_codes], inside_tags[type_codes * has_second_token]], 2)
        return tags.reshape(len(span_codes), -1).tolist()

    def sample_labels(self, rng, row_count, cluster_ids):
        """Sample a code per slot: 0 if empty, else 1 + type, plus the offset for two tokens."""
        shape = row_count, SLOTS_PER_SENTENCE
        type_codes = 1 + rng.choice(self.class_count, shape, p=self.prevalence)
        has_span = rng.random(shape) < rng.beta(1, 2, (row_count, 1))
        return has_span * (type_codes + TWO_TOKEN_OFFSET * rng.integers(2, size=shape))

    def sample_predictions(self, rng, y_true, row_skill):
        guesses = self.sample_labels(rng, len(y_true), cluster_ids=None)
        return np.where(rng.random(y_true.shape) < row_skill[:, None], y_true, guesses)
