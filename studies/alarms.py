"""False alarm rate and power of the tests on systems, runs, groups and slices, at the 5% level.

A trial takes `effect`, the change in the error rate (0 under the null hypothesis), and `rng`. It
returns whether a significant result was reported.
"""

from functools import partial

import numpy as np

import fmeasure as fm
from studies.designs import make_joint_distribution, sample_label_pairs


def flip_labels(rng, y_true, error_rate):
    return y_true ^ (rng.random(y_true.shape) < error_rate)


def is_difference_significant(y_true, y_pred_a, y_pred_b, **options):
    return fm.compare(y_true, {"a": y_pred_a, "b": y_pred_b}, **options).pairs[0]["significant"]


def run_opposite_balance_trial(row_count, effect, rng):
    """Compare precision 0.8 and recall 0.4 against precision 0.4 and recall 0.8."""
    y_true = rng.random(row_count) < 0.1
    uniform = rng.random(row_count)
    y_pred_a = np.where(y_true, uniform < 0.4, uniform < 0.01 / 0.9)
    y_pred_b = np.where(y_true, uniform < 0.8, uniform < 0.12 / 0.9 - effect)
    return is_difference_significant(y_true, y_pred_a, y_pred_b)


def run_long_tail_trial(class_count, row_count, exponent, effect, rng):
    """Give class k a prevalence proportional to 1 / k ** exponent, and rare classes more errors."""
    frequencies = np.arange(1.0, class_count + 1) ** -exponent
    sample_labels = partial(rng.choice, class_count, row_count, p=frequencies / frequencies.sum())
    y_true = sample_labels()
    difficulty = 2 * rng.beta(2, 2, row_count)
    base_error_rate = np.linspace(0.3, 0.55, class_count)[y_true]
    y_pred_a, y_pred_b = (
        np.where(rng.random(row_count) < error_rate * difficulty, sample_labels(), y_true)
        for error_rate in (base_error_rate, base_error_rate - effect)
    )
    return is_difference_significant(y_true, y_pred_a, y_pred_b)


def run_leaderboard_trial(system_count, effect, rng):
    y_true = rng.random(1000) < 0.4
    systems = {
        i: flip_labels(rng, y_true, 0.2 - effect if i == 0 else 0.2) for i in range(system_count)
    }
    return any(pair["significant"] for pair in fm.compare(y_true, systems).pairs)


def run_repeated_training_trial(run_count, effect, rng):
    y_true = rng.random(2000) < 0.4
    difficulty = rng.exponential(size=2000)
    runs_a, runs_b = (
        [
            flip_labels(rng, y_true, difficulty * rng.normal(error_rate, 0.012))
            for _ in range(run_count)
        ]
        for error_rate in (0.15, 0.15 - effect)
    )
    return is_difference_significant(y_true, runs_a, runs_b, runs=True)


def run_group_trial(group_count, units_per_group, class_count, effect, rng, cluster_size=1):
    """Give each group a different class distribution, and each class a different recall."""
    recall = np.linspace(0.95, 0.75, class_count)
    group_prevalences = rng.dirichlet([3] * class_count, group_count)
    label_pairs = []
    for i, prevalence in enumerate(group_prevalences):
        distribution = make_joint_distribution(prevalence, recall - effect if i == 0 else recall)
        label_pairs.append(sample_label_pairs(rng, distribution, units_per_group))
    y_true, y_pred = np.repeat(np.hstack(label_pairs), cluster_size, axis=1)
    cluster_ids = np.arange(len(y_true)) // cluster_size if cluster_size > 1 else None
    group_ids = np.arange(group_count).repeat(units_per_group * cluster_size)
    return any(fm.evaluate(y_true, y_pred, by=group_ids, cluster=cluster_ids).worse)


def run_multilabel_group_trial(effect, rng):
    group_ids = np.arange(10).repeat(150)
    y_true = rng.random((1500, 6)) < rng.uniform(0.05, 0.5, (10, 6))[group_ids]
    error_rate = np.where(y_true, 0.25, 0.03) * rng.exponential(size=(1500, 1))
    y_pred = flip_labels(rng, y_true, error_rate + effect * (group_ids == 0)[:, None])
    return any(fm.evaluate(y_true, y_pred, by=group_ids).worse)


def run_slice_trial(row_count, feature_count, effect, rng, weighted=False, cluster_size=1):
    """Apply `effect` where c0 = c1 = 0. The prevalence depends on the numeric feature `size`."""
    cluster_ids = np.arange(row_count) // cluster_size
    features = {
        f"c{i}": rng.integers(4, size=row_count)[cluster_ids] for i in range(feature_count - 1)
    }
    features["size"] = rng.lognormal(size=row_count)
    y_true = rng.random(row_count) < np.where(features["size"] > 1, 0.4, 0.1)
    error_rate = np.where(y_true, 0.2, 0.05)
    options = {}
    if cluster_size > 1:
        error_rate *= rng.gamma(2, 0.5, row_count)[cluster_ids]
        options["cluster"] = cluster_ids
    is_affected = features["c0"] + features["c1"] == 0
    y_pred = flip_labels(rng, y_true, error_rate + effect * is_affected)
    if weighted:
        options["sample_weight"] = rng.lognormal(0, 0.7, row_count)
    return bool(fm.slices(y_true, y_pred, features, **options).to_dict()["slices"])


# Each trial, and the effect at which its power is measured.
TRIALS = {
    "Equal F, opposite balance, 300 rows": (partial(run_opposite_balance_trial, 300), 0.08),
    "Equal F, opposite balance, 3,000 rows": (partial(run_opposite_balance_trial, 3000), 0.04),
    "Macro F1, a long tail of 77 classes, 500 rows": (
        partial(run_long_tail_trial, 77, 500, 0.8),
        0.12,
    ),
    "Macro F1, a long tail of 300 classes, 2,000 rows": (
        partial(run_long_tail_trial, 300, 2000, 1.1),
        0.08,
    ),
    "Any pair among 12 systems, 1,000 rows": (partial(run_leaderboard_trial, 12), 0.06),
    "3 training runs per system, 2,000 rows": (partial(run_repeated_training_trial, 3), 0.04),
    "8 training runs per system, 2,000 rows": (partial(run_repeated_training_trial, 8), 0.025),
    "Any of 100 groups of 25 rows, 2 classes": (partial(run_group_trial, 100, 25, 2), 0.4),
    "Any of 8 groups of 400 rows, 6 classes": (partial(run_group_trial, 8, 400, 6), 0.08),
    "Any of 10 groups of 60 clusters": (partial(run_group_trial, 10, 60, 3, cluster_size=5), 0.25),
    "Any of 10 multilabel groups of 150 rows": (run_multilabel_group_trial, 0.06),
    "Any slice, 500 rows, 4 columns": (partial(run_slice_trial, 500, 4), 0.35),
    "Any slice, 10,000 rows, 12 columns": (partial(run_slice_trial, 10_000, 12), 0.07),
    "Any slice, 4,000 rows with weights": (partial(run_slice_trial, 4000, 6, weighted=True), 0.15),
    "Any slice, 4,000 rows in 400 clusters": (
        partial(run_slice_trial, 4000, 6, cluster_size=10),
        0.18,
    ),
}


def estimate_rejection_rate(trial, effect, trial_count=1000, seed=0):
    """Return the percentage of trials that report a significant result."""
    rng = np.random.default_rng(seed)
    return 100 * np.mean([trial(effect, rng) for _ in range(trial_count)])


def main():
    print("\n| Test | Type I error | Change in the error rate | Power |\n|---|--:|--:|--:|")
    for name, (trial, effect) in TRIALS.items():
        false_alarm_rate = estimate_rejection_rate(trial, effect=0)
        power = estimate_rejection_rate(trial, effect, trial_count=300)
        print(f"| {name} | {false_alarm_rate:.1f} | {effect} | {power:.0f} |", flush=True)


if __name__ == "__main__":
    main()
