"""The inference steps of a trained model, in NumPy alone. A model's last step returns class probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax

_BATCH_ROW_COUNT = 256


class Step:
    """A dataclass of arrays that transforms a (sample, feature) array.

    Model files store the arrays by field position (see `io/model_schema.py`), so never reorder a step's fields.
    """

    def __call__(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def run_steps(steps: Iterable[Step], values: np.ndarray) -> np.ndarray:
    """Apply `steps` in order to `values`, in batches of rows."""
    results = []
    for start in range(0, len(values), _BATCH_ROW_COUNT):
        rows = values[start : start + _BATCH_ROW_COUNT].astype(np.float32)
        for step in steps:
            rows = step(rows)
        results.append(rows)
    return np.concatenate(results)


def compute_squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return np.maximum(distances, 0, out=distances)


@dataclass(eq=False)
class Select(Step):
    columns: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.columns]


@dataclass(eq=False)
class Standardise(Step):
    mean: np.ndarray
    scale: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.scale


@dataclass(eq=False)
class Project(Step):
    mean: np.ndarray
    axes: np.ndarray
    """(axis, feature)"""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) @ self.axes.T


@dataclass(eq=False)
class ProjectRows(Step):
    """2DPCA: a square block P becomes the concatenated columns of P X."""

    axes: np.ndarray
    """X, as (block column, axis)."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        blocks = values.reshape(len(values), -1, len(self.axes))
        return (self.axes.T @ blocks.swapaxes(1, 2)).reshape(len(values), -1)


@dataclass(eq=False)
class Damp(Step):
    """Scales the component along each of the orthonormal `axes` by its entry in `factors`."""

    axes: np.ndarray
    factors: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values - (values @ self.axes.T * (1 - self.factors)) @ self.axes


@dataclass(eq=False)
class Linear(Step):
    weights: np.ndarray
    """(class, feature)"""
    offsets: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return softmax(values @ self.weights.T + self.offsets, axis=1)


@dataclass(eq=False)
class Bayes(Step):
    means: np.ndarray
    variances: np.ndarray
    """Both (class, feature)."""
    priors: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        deviance = (values[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)
        return softmax(np.log(self.priors) - deviance.sum(axis=2) / 2, axis=1)


@dataclass(eq=False)
class Tree(Step):
    """Each array has a row for each node. The children of a leaf are -1."""

    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    class_fractions: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        nodes = np.zeros(len(values), int)
        for _ in self.children:
            rows = np.flatnonzero(self.children[nodes, 0] >= 0)
            if not rows.size:
                break
            current_nodes = nodes[rows]
            is_above = values[rows, self.features[current_nodes]].astype(np.float32) > self.thresholds[current_nodes]
            nodes[rows] = self.children[current_nodes, is_above.astype(int)]
        return self.class_fractions[nodes]


@dataclass(eq=False)
class Neighbours(Step):
    """The class fractions of the `k` nearest samples. Distances are summed over `group_count` feature groups."""

    samples: np.ndarray
    labels: np.ndarray
    k: np.ndarray
    group_count: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(
            np.hsplit(values, int(self.group_count)), np.hsplit(self.samples, int(self.group_count)), strict=True
        )
        distances = np.zeros((len(values), len(self.samples)), values.dtype)
        for queries, references in pairs:
            centre = references[0].astype(values.dtype)  # Centring prevents catastrophic cancellation.
            distances += np.sqrt(compute_squared_distances(queries - centre, references - centre))
        k = min(int(self.k), len(self.samples))
        nearest_indices = np.argpartition(distances, k - 1, axis=1)[:, :k]
        return np.eye(self.labels.max() + 1)[self.labels[nearest_indices]].mean(axis=1)


@dataclass(eq=False)
class SupportVectors(Step):
    """One Gaussian-kernel machine for each pair of classes. Margins are coupled as log-odds."""

    vectors: np.ndarray
    gamma: np.ndarray
    weights: np.ndarray
    """(vector, pair); the margin is positive for the first class of the pair."""
    offsets: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        margins = (
            np.exp(-float(self.gamma) * compute_squared_distances(values, self.vectors)) @ self.weights + self.offsets
        )
        class_count = round(np.sqrt(2 * len(self.offsets)) + 0.5)
        inverse_probabilities = np.ones((len(values), class_count))
        for (first, second), margin in zip(combinations(range(class_count), 2), margins.T.clip(-9, 9), strict=True):
            inverse_probabilities[:, first] += np.exp(-3 * margin)
            inverse_probabilities[:, second] += np.exp(3 * margin)
        return softmax(-np.log(inverse_probabilities), axis=1)


@dataclass(eq=False)
class Calibrate(Step):
    """Raises probabilities to `power` and mixes them with the uniform distribution. The argmax is unchanged."""

    power: np.ndarray
    uniform_weight: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        powered = softmax(self.power * np.log(np.maximum(values, 1e-12, dtype=float)), axis=1)
        return (1 - self.uniform_weight) * powered + self.uniform_weight / values.shape[1]
