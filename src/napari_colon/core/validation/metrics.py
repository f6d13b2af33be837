"""Classification metrics. Labels are zero-based class indices; -1 is an abstention, which counts as an error."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from sklearn.metrics import auc, roc_curve

_BOOTSTRAP_COUNT = 2000


class Roc(NamedTuple):
    fpr: np.ndarray
    tpr: np.ndarray
    auc: float
    auch: float
    """The area under the curve's convex hull."""


def compute_confusion_matrix(truth: np.ndarray, predicted_labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the (true class, predicted class) counts; the last column counts abstentions."""
    counts = np.zeros((class_count, class_count + 1), int)
    np.add.at(counts, (truth, predicted_labels), 1)
    return counts


def compute_accuracies(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the accuracy and balanced accuracy of a confusion matrix, or of a stack of them."""
    correct_counts = np.diagonal(counts, axis1=-2, axis2=-1)
    class_sizes = counts.sum(axis=-1)
    return correct_counts.sum(axis=-1) / class_sizes.sum(axis=-1), (correct_counts / class_sizes).mean(axis=-1)


def compute_class_scores(counts: np.ndarray, label: int) -> dict[str, float]:
    """Score class `label` against the rest. An abstention is neither a true positive nor a true negative."""
    true_positives = counts[label, label]
    class_size = counts[label].sum()
    predicted_count = counts[:, label].sum()
    other_rows = np.delete(counts, label, axis=0)
    true_negatives = other_rows[:, :-1].sum() - other_rows[:, label].sum()
    return {
        "sensitivity": true_positives / class_size,
        "specificity": true_negatives / other_rows.sum(),
        "f_score": 2 * true_positives / (class_size + predicted_count),
    }


def compute_roc(positive: np.ndarray, scores: np.ndarray) -> Roc:
    """Return the ROC curve of `scores` for the boolean labels `positive`.

    >>> curve = compute_roc(np.array([0, 1, 0, 1]), np.array([1, 2, 3, 4]))
    >>> curve.auc, round(curve.auch, 3)
    (0.75, 0.875)
    """
    fpr, tpr, _ = roc_curve(positive, scores)
    hull = ConvexHull([*zip(fpr, tpr, strict=True), (1, 0)])
    return Roc(fpr, tpr, float(auc(fpr, tpr)), float(hull.volume))


def compute_intervals(
    truth: np.ndarray, predicted_labels: np.ndarray, patients: np.ndarray, class_count: int
) -> np.ndarray:
    """Return the 95% intervals (accuracy or balanced accuracy, low or high), from a bootstrap of patients.

    The bootstrap degenerates if all predictions are correct or all are wrong, so each bound extends at least as far
    as the exact binomial interval of that case.
    """
    patient_count = patients.max() + 1
    patient_matrices = np.zeros((patient_count, class_count, class_count + 1))
    np.add.at(patient_matrices, (patients, truth, predicted_labels), 1)
    resampled = np.tensordot(
        np.random.default_rng(0).multinomial(
            patient_count, np.full(patient_count, 1 / patient_count), _BOOTSTRAP_COUNT
        ),
        patient_matrices,
        1,
    )
    low, high = np.quantile(compute_accuracies(resampled[resampled.sum(axis=2).all(axis=1)]), [0.025, 0.975], axis=1)
    binomial_bound = 0.025 ** (1 / patient_count)
    return np.column_stack([np.minimum(low, binomial_bound), np.maximum(high, 1 - binomial_bound)])
