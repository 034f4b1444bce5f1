"""CI coverage in difficult designs: near-perfect scores, unequal sampling, long tails, few rows.

A trial samples a test set, and returns its report and the population score.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

import fmeasure as fm


class DesignResult(NamedTuple):
    coverage: float  # percentage of the CIs that were reported
    interval_rate: float  # percentage of the trials that reported a CI
    median_width: float


def compute_f1(tp, fp, fn):
    return 2 * tp / (2 * tp + fp + fn)


def make_zipf_frequencies(class_count, exponent):
    return 1 / np.arange(1, class_count + 1) ** exponent


def make_joint_distribution(frequencies, recall):
    """Return P(true, predicted), with errors spread over the other classes by their prevalence.

    `recall` is a scalar or has one value per class. The result has shape (classes, classes).
    """
    prevalence = np.asarray(frequencies) / np.sum(frequencies)
    recall = np.broadcast_to(recall, prevalence.shape)
    error_distribution = prevalence * (1 - np.eye(len(prevalence))) / (1 - prevalence[:, None])
    return prevalence[:, None] * (np.diag(recall) + (1 - recall)[:, None] * error_distribution)


def sample_label_pairs(rng, distribution, row_count):
    """Return (y_true, y_pred), sampled from a joint distribution."""
    flat_indices = rng.choice(distribution.size, row_count, p=distribution.ravel())
    return np.divmod(flat_indices, len(distribution))


def run_multiclass_trial(frequencies, recall, row_count, rng):
    distribution = make_joint_distribution(frequencies, recall)
    y_true, y_pred = sample_label_pairs(rng, distribution, row_count)
    class_f1 = 2 * distribution.diagonal() / (distribution.sum(axis=0) + distribution.sum(axis=1))
    return fm.evaluate(y_true, y_pred), class_f1[np.unique(y_true)].mean()


def run_cluster_trial(cluster_sizes, accuracy, rng):
    cluster_ids = np.repeat(np.arange(len(cluster_sizes)), cluster_sizes)
    row_accuracy = rng.beta(6 * accuracy, 6 * (1 - accuracy), len(cluster_sizes))[cluster_ids]
    y_true = rng.random(len(cluster_ids)) < 0.25
    y_pred = y_true ^ (rng.random(len(cluster_ids)) > row_accuracy)
    true_f1 = compute_f1(tp=0.25 * accuracy, fp=0.75 * (1 - accuracy), fn=0.25 * (1 - accuracy))
    return fm.evaluate(y_true, y_pred, cluster=cluster_ids), true_f1


def run_audit_trial(sample_sizes, stratum_sizes, positive_rates, rng):
    """Sample the strata (predicted positive, predicted negative), with inverse sampling weights."""
    weights = np.repeat(np.divide(stratum_sizes, sample_sizes), sample_sizes)
    y_true = rng.random(len(weights)) < np.repeat(positive_rates, sample_sizes)
    y_pred = np.repeat([1, 0], sample_sizes)
    tp, fn = np.multiply(stratum_sizes, positive_rates)
    true_f1 = compute_f1(tp=tp, fp=stratum_sizes[0] - tp, fn=fn)
    return fm.evaluate(y_true, y_pred, sample_weight=weights), true_f1


def run_label_block_trial(block_ids, prevalence, row_count, rng):
    """Correlate the true values and the errors of labels with the same block ID."""
    block_count = block_ids.max() + 1
    is_independent = rng.random((row_count, block_count))[:, block_ids] > 0.7
    label_uniforms = rng.random((2, row_count, len(block_ids)))
    block_uniforms = rng.random((2, row_count, block_count))[..., block_ids]
    true_uniform, pred_uniform = np.where(is_independent, label_uniforms, block_uniforms)
    y_true = true_uniform < prevalence
    false_positive_rate = 0.2 * prevalence / (1 - prevalence)  # makes precision equal recall
    y_pred = np.where(y_true, pred_uniform < 0.8, pred_uniform < false_positive_rate)
    return fm.evaluate(y_true, y_pred), 0.8


def run_row_mean_trial(row_count, zero_rate, typical_f, rng, cluster_size=1):
    """Sample rows of 4 or 40 items. F is 0 with probability `zero_rate`, else near `typical_f`."""
    cluster_ids = np.arange(row_count) // cluster_size
    item_counts = rng.choice([4, 40], row_count, p=[0.9, 0.1])
    is_zero = (rng.random(row_count) < zero_rate)[cluster_ids]
    match_counts = rng.binomial(item_counts, typical_f) * ~is_zero
    report = fm.evaluate(
        item_counts,
        match_counts,
        task=lambda item_count, match_count: (match_count, item_count, item_count),
        average="samples",
        cluster=cluster_ids if cluster_size > 1 else None,
    )
    return report, (1 - zero_rate) * typical_f


def run_dice_trial(image_count, rng):
    """Sample images with 20 true and 20 predicted pixels, which are disjoint in 1 image of 12."""
    is_disjoint = rng.random(image_count) < 1 / 12
    offsets = np.where(is_disjoint, 20, rng.binomial(20, 0.1, image_count))[:, None]
    pixel_indices = np.arange(40)
    y_true = np.tile(pixel_indices < 20, (image_count, 1))
    y_pred = (pixel_indices >= offsets) & (pixel_indices < offsets + 20)
    return fm.evaluate(y_true, y_pred, task="masks", batched=True), 0.9 * 11 / 12


DESIGNS = {
    "Macro F1, 5 classes, 1 error expected in 250": partial(
        run_multiclass_trial, [1] * 5, 0.996, 250
    ),
    "Macro F1, 20 classes, 3 errors expected in 400": partial(
        run_multiclass_trial, [1] * 20, 0.9925, 400
    ),
    "Macro F1, 200 classes of 5 rows": partial(run_multiclass_trial, [1] * 200, 0.7, 1000),
    "Macro F1, 200 classes of 25 rows": partial(run_multiclass_trial, [1] * 200, 0.7, 5000),
    "Macro F1, 30 Zipf classes, 2,000 rows": partial(
        run_multiclass_trial, make_zipf_frequencies(30, 1.1), 0.8, 2000
    ),
    "Macro F1, 80 Zipf classes, 600 rows": partial(
        run_multiclass_trial, make_zipf_frequencies(80, 1.3), 0.9, 600
    ),
    "Macro F1, 80 Zipf classes, 600 rows, low recall on rare classes": partial(
        run_multiclass_trial, make_zipf_frequencies(80, 1.3), np.linspace(0.95, 0.3, 80), 600
    ),
    "Macro F1, 25 steep Zipf classes, 400 rows": partial(
        run_multiclass_trial, make_zipf_frequencies(25, 2.2), 0.75, 400
    ),
    "20 clusters, one with 60% of the rows": partial(run_cluster_trial, [570] + [20] * 19, 0.8),
    "50 clusters of Zipf sizes": partial(run_cluster_trial, 400 // np.arange(1, 51), 0.9),
    "6 equal clusters": partial(run_cluster_trial, [100] * 6, 0.85),
    "Stratified sample, 500 predicted positive and 200 negative": partial(
        run_audit_trial, (500, 200), (3e3, 2e5), (0.8, 0.004)
    ),
    "Stratified sample, 100 predicted positive and 1,000 negative": partial(
        run_audit_trial, (100, 1000), (5e3, 1e5), (0.6, 0.02)
    ),
    "90 labels, 60 rare in 3 correlated blocks": partial(
        run_label_block_trial,
        np.r_[0:30, 30 + np.arange(60) // 20],
        np.repeat([0.3, 0.05], [30, 60]),
        600,
    ),
    "90 labels, 30 common in 1 correlated block": partial(
        run_label_block_trial, np.r_[[0] * 30, 1:61], np.repeat([0.3, 0.05], [30, 60]), 600
    ),
    **{
        f"Mean of {row_count:,} row scores, {zero_rate:.0%} with F = 0": partial(
            run_row_mean_trial, row_count, zero_rate, 0.95
        )
        for row_count, zero_rate in ((20, 0.05), (20, 0.2), (50, 0.03), (200, 0.02), (1000, 0.1))
    },
    "Mean of 600 row scores in 30 clusters": partial(
        run_row_mean_trial, 600, 0.1, 0.8, cluster_size=20
    ),
    "Mean Dice of 20 images": partial(run_dice_trial, 20),
    "Mean Dice of 100 images": partial(run_dice_trial, 100),
}


def simulate_design(trial, trial_count=1000, seed=0):
    rng = np.random.default_rng(seed)
    is_covered, widths = [], []
    for _ in range(trial_count):
        report, true_value = trial(rng)
        if report.interval:
            is_covered.append(report.interval[0] <= true_value <= report.interval[1])
            widths.append(np.ptp(report.interval))
    return DesignResult(
        coverage=100 * np.mean(is_covered or 1),
        interval_rate=100 * len(is_covered) / trial_count,
        median_width=np.median(widths or np.nan),
    )


def main():
    print("\n| Design | CI reported | Coverage | Median width |\n|---|--:|--:|--:|")
    for name, trial in DESIGNS.items():
        coverage, interval_rate, median_width = simulate_design(trial)
        cells = f"{coverage:.1f} | {median_width:.3f}" if interval_rate else "- | -"
        print(f"| {name} | {interval_rate:.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
