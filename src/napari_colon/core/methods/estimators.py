"""Estimators that the methods need and scikit-learn lacks. Labels are zero-based class indices."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.stats import f_oneway
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.extmath import randomized_svd

from napari_colon.core.errors import InputError
from napari_colon.core.methods import inference_steps


class InsufficientDataError(InputError):
    """The training samples are insufficient to fit a method."""


class StepTransformer(TransformerMixin, BaseEstimator):
    """A transformer whose `fit` sets `step_`, the only part that a model stores."""

    step_: inference_steps.Step

    def transform(self, values: np.ndarray) -> np.ndarray:
        return self.step_(values)


class StepClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `fit` sets `step_`."""

    step_: inference_steps.Step


def subtract_class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return `values` minus the mean of each sample's class."""
    classes, class_indices = np.unique(labels, return_inverse=True)
    return values - np.array([values[labels == label].mean(axis=0) for label in classes])[class_indices]


def compute_anova_p_values(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the one-way ANOVA p value of each column; 1 for a constant column."""
    values = values.astype(float)
    is_variable = values.var(axis=0) > 1e-14
    p_values = np.ones(values.shape[1])
    if is_variable.any():
        p_values[is_variable] = f_oneway(*(values[labels == label][:, is_variable] for label in set(labels))).pvalue
    return np.nan_to_num(p_values, nan=1)


class AnovaFilter(StepTransformer):
    """Select the features whose one-way ANOVA p value is below `alpha`."""

    def __init__(self, alpha: float = 0.01) -> None:
        self.alpha = alpha

    def fit(self, values: np.ndarray, labels: np.ndarray) -> Self:
        columns = np.flatnonzero(compute_anova_p_values(values, labels) < self.alpha)
        if not columns.size:
            raise InsufficientDataError(
                f"No feature passes the ANOVA (p < {self.alpha}). Add slides, or try another method."
            )
        self.step_ = inference_steps.Select(columns)
        return self


def create_volume_pipeline(classifier: Any) -> Pipeline:
    """Return Chaddad and Tanougast's pipeline: z-score, ANOVA, PCA and `classifier`."""
    reduction = [("z", StandardScaler()), ("anova", AnovaFilter()), ("pca", PCA(0.97, svd_solver="full"))]
    return Pipeline([*reduction, ("classifier", classifier)])


class TwoDimensionalPCA(StepTransformer):
    """Projects square blocks P on the top eigenvectors of mean((P - mean P)^T (P - mean P))."""

    def __init__(self, n_components: int = 40) -> None:
        self.n_components = n_components

    def fit(self, values: np.ndarray, labels: np.ndarray | None = None) -> Self:
        rows = (values - values.mean(axis=0)).reshape(-1, round(np.sqrt(values.shape[1])))
        vectors = np.linalg.eigh((rows.T @ rows).astype(float) / len(values))[1]
        self.step_ = inference_steps.ProjectRows(vectors[:, ::-1][:, : self.n_components].astype(values.dtype))
        return self


class NearestNeighbours(StepClassifier):
    """The vote of the `k` nearest samples, by the sum of the Euclidean distances between matching `columns`."""

    def __init__(self, k: int = 1, columns: int = 1) -> None:
        self.k = k
        self.columns = columns

    def fit(self, values: np.ndarray, labels: np.ndarray) -> Self:
        self.step_ = inference_steps.Neighbours(values, labels, np.array(self.k), np.array(self.columns))
        return self


class WithinClassScaler(StepTransformer):
    """Scale each feature by its within-class standard deviation, so that discriminative features weigh more."""

    def __init__(self, floor: float = 0.002) -> None:
        self.floor = floor

    def fit(self, values: np.ndarray, labels: np.ndarray) -> Self:
        variance = subtract_class_means(values, labels).var(axis=0) + values.var(axis=0) / 100 + self.floor**2
        self.step_ = inference_steps.Standardise(values.mean(axis=0), np.sqrt(variance))
        return self


class NuisanceDamper(StepTransformer):
    """Shrink the principal within-class components, such as stain and focus, to a variance near `limit`."""

    def __init__(self, n_components: int = 100, limit: float = 2.0) -> None:
        self.n_components = n_components
        self.limit = limit

    def fit(self, values: np.ndarray, labels: np.ndarray) -> Self:
        count = min(self.n_components, *values.shape)
        _, singular_values, axes = randomized_svd(subtract_class_means(values, labels), count, n_iter=2, random_state=0)
        self.step_ = inference_steps.Damp(axes, np.sqrt(self.limit / (self.limit + singular_values**2 / len(values))))
        return self


class GaussianSVM(StepClassifier):
    """An SVM with balanced class weights, whose `gamma` is relative to the total variance.

    The kernel is precomputed by matrix products, which is faster than libsvm's on hundreds of features.
    """

    def __init__(self, gamma: float = 1.0, cost: float = 10.0) -> None:
        self.gamma = gamma
        self.cost = cost

    def fit(self, values: np.ndarray, labels: np.ndarray) -> Self:
        gamma = self.gamma / max(float(values.var(axis=0).sum()), 1e-12)
        kernel = inference_steps.compute_squared_distances(values, values)
        kernel *= -gamma
        np.exp(kernel, out=kernel)
        pairs = list(combinations(range(labels.max() + 1), 2))
        weights = np.zeros((len(values), len(pairs)))
        offsets = np.zeros(len(pairs))
        for pair_index, pair in enumerate(pairs):
            rows = np.flatnonzero(np.isin(labels, pair))
            is_first_class = labels[rows] == pair[0]
            class_weights = {side: len(rows) / 2 / np.sum(is_first_class == side) for side in (0, 1)}
            svm = SVC(C=self.cost, kernel="precomputed", class_weight=class_weights)
            svm.fit(kernel[rows].take(rows, axis=1), is_first_class.astype(int))
            weights[rows[svm.support_], pair_index] = svm.dual_coef_[0]
            offsets[pair_index] = svm.intercept_[0]
        is_support_vector = weights.any(axis=1)
        self.step_ = inference_steps.SupportVectors(
            values[is_support_vector], np.array(gamma), weights[is_support_vector], offsets
        )
        return self
