"""The population scores of tuned thresholds, against their estimates and their constraints."""

from statistics import NormalDist

import numpy as np

import fmeasure as fm

# (row_count, prevalence, separation)
BIAS_CASES = [(100, 0.3, 1.5), (200, 0.1, 1.5), (200, 0.5, 1.0), (500, 0.05, 2.0), (1000, 0.1, 1.0)]
# (row_count, prevalence, separation, cluster_size, constraints)
CONSTRAINT_CASES = [
    (300, 0.2, 3, 1, {"min_recall": 0.9}),
    (20_000, 0.02, 4, 1, {"min_recall": 0.99}),
    (500, 0.3, 3, 1, {"min_precision": 0.8}),
    (20_000, 0.05, 5, 1, {"min_precision": 0.8}),
    (2000, 0.3, 1, 1, {"min_precision": 0.55}),
    (3000, 0.3, 4, 1, {"min_precision": 0.75, "min_recall": 0.8}),
    (2000, 0.3, 3, 10, {"min_recall": 0.85}),
]


def estimate_biases(row_count, prevalence, separation, trial_count=2000, seed=0):
    """Return the biases of `f` and `held_out_f`, for normal scores with unit variance per class."""
    rng = np.random.default_rng(seed)
    errors = []
    while len(errors) < trial_count:
        y_true = rng.random(row_count) < prevalence
        if y_true.sum() < 2:
            continue
        result = fm.best_threshold(y_true, rng.normal(size=row_count) + separation * y_true)
        tp = prevalence * NormalDist().cdf(separation - result.threshold)
        fp = (1 - prevalence) * NormalDist().cdf(-result.threshold)
        population_f = 2 * tp / (tp + fp + prevalence)
        errors.append([result.f - population_f, result.held_out_f - population_f])
    return np.mean(errors, axis=0)


def estimate_constraint_rates(
    row_count, prevalence, separation, cluster_size, constraints, trial_count=1000, seed=0
):
    """Return the percentages of trials with a threshold, and with one that violates a constraint.

    Scores are logistic, and violations are measured on the population.
    """
    rng = np.random.default_rng(seed)
    feasible_count = violation_count = 0
    cluster_ids = np.arange(row_count) // cluster_size if cluster_size > 1 else None
    for _ in range(trial_count):
        y_true = rng.random(row_count // cluster_size) < prevalence
        y_score = rng.logistic(size=len(y_true)) + separation * y_true
        columns = np.repeat([y_true, y_score], cluster_size, axis=1)
        try:
            threshold = fm.best_threshold(*columns, cluster=cluster_ids, **constraints).threshold
        except fm.InputError:
            continue
        tp = prevalence / (1 + np.exp(threshold - separation))
        fp = (1 - prevalence) / (1 + np.exp(threshold))
        achieved = {"min_precision": tp / (tp + fp), "min_recall": tp / prevalence}
        feasible_count += 1
        violation_count += any(achieved[name] < minimum for name, minimum in constraints.items())
    return 100 * feasible_count / trial_count, 100 * violation_count / trial_count


def print_constraint_table():
    print("\n| Rows | Prevalence | Cluster size | Constraint | Feasible | Violated |")
    print("|--:|--:|--:|---|--:|--:|")
    for row_count, prevalence, separation, cluster_size, constraints in CONSTRAINT_CASES:
        feasible_rate, violation_rate = estimate_constraint_rates(
            row_count, prevalence, separation, cluster_size, constraints
        )
        description = ", ".join(
            f"{name.removeprefix('min_')} {minimum}" for name, minimum in constraints.items()
        )
        print(
            f"| {row_count:,} | {prevalence:.0%} | {cluster_size} | {description} "
            f"| {feasible_rate:.0f} | {violation_rate:.1f} |"
        )


def print_bias_table():
    print("\n| Rows | Prevalence | Separation | Bias of the tuned F | Bias of `held_out_f` |")
    print("|--:|--:|--:|--:|--:|")
    for row_count, prevalence, separation in BIAS_CASES:
        tuned_bias, held_out_bias = estimate_biases(row_count, prevalence, separation)
        print(
            f"| {row_count:,} | {prevalence:.0%} | {separation} "
            f"| {tuned_bias:+.3f} | {held_out_bias:+.3f} |"
        )


if __name__ == "__main__":
    print_constraint_table()
    print_bias_table()
