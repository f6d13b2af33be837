"""The stored steps reproduce scikit-learn, or the paper's formula."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_selection import f_classif
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from napari_colon.core.methods import METHODS
from napari_colon.core.methods.estimator_export import fit_steps
from napari_colon.core.methods.estimators import (
    AnovaFilter,
    GaussianSVM,
    InsufficientDataError,
    NearestNeighbours,
    compute_anova_p_values,
)
from napari_colon.core.methods.fitting import TrainingSet
from napari_colon.core.methods.inference_steps import run_steps


def create_clusters(class_count, features=30, count=90, seed=0):
    labels = np.arange(count) % class_count
    noise = np.random.default_rng(seed).normal(size=(count, features))
    return (noise + np.eye(class_count, features)[labels] * 2).astype(np.float32), labels


def predict_probabilities(pipeline, values):
    *transformers, classifier = pipeline.named_steps.values()
    for transformer in transformers:
        values = transformer.transform(values)
    return classifier.step_(values) if hasattr(classifier, "step_") else classifier.predict_proba(values)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", METHODS)
def test_fit_steps_reproduces_pipeline(name, class_count):
    (values, labels), (test_values, _) = (
        create_clusters(class_count, 4096 if "pca" in name else 30, seed=seed) for seed in (0, 1)
    )
    pipeline = METHODS[name].pipeline(labels)
    expected = predict_probabilities(clone(pipeline).fit(values, labels), test_values)
    assert run_steps(fit_steps(pipeline, values, labels)[0], test_values) == pytest.approx(expected, abs=1e-4)


def test_fit_steps_rejects_unsupported_estimator():
    with pytest.raises(TypeError, match=r"SVC.*sets step_"):
        fit_steps(make_pipeline(SVC()), *create_clusters(2))


def test_2dpca_matches_formula():
    rng = np.random.default_rng(0)
    blocks, test_values = (rng.random((count, 64, 64)).cumsum(axis=2) for count in (30, 12))
    mean = blocks.mean(axis=0)
    values, vectors = np.linalg.eig(sum((p - mean).T @ (p - mean) for p in blocks) / len(blocks))
    axes = vectors[:, np.argsort(-values)[:40]]
    distances = [[sum(np.linalg.norm(q @ x - p @ x) for x in axes.T) for p in blocks] for q in test_values]

    pipeline = METHODS["2dpca-nn"].pipeline(np.arange(30)).fit(blocks.reshape(30, -1), np.arange(30))
    projected = pipeline[0].transform(test_values.reshape(12, -1)).reshape(12, 40, 64)
    assert np.abs(projected) == pytest.approx(np.abs(test_values @ axes).swapaxes(1, 2), abs=1e-6)
    assert (
        predict_probabilities(pipeline, test_values.reshape(12, -1)).argmax(axis=1).tolist()
        == np.argmin(distances, axis=1).tolist()
    )


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_svm_matches_libsvm(class_count):
    (values, labels) = create_clusters(class_count, count=97)
    (test_values, _) = create_clusters(class_count, seed=1)
    gamma = 2 / values.var(axis=0).sum()
    reference = SVC(C=10, gamma=gamma, class_weight="balanced", decision_function_shape="ovo").fit(values, labels)
    margins = reference.decision_function(test_values).reshape(len(test_values), -1) * (-1 if class_count == 2 else 1)
    svm = GaussianSVM(gamma=2).fit(values, labels)
    kernel = np.exp(-gamma * ((test_values[:, None] - svm.step_.vectors) ** 2).sum(axis=2))
    assert kernel @ svm.step_.weights + svm.step_.offsets == pytest.approx(margins, abs=0.01)
    assert np.mean(svm.step_(test_values).argmax(axis=1) == reference.predict(test_values)) > 0.93


def test_nearest_neighbours_match_scikit_learn():
    (values, labels) = create_clusters(3)
    (test_values, _) = create_clusters(3, seed=1)
    expected = KNeighborsClassifier(7).fit(values, labels).predict_proba(test_values)
    assert NearestNeighbours(7).fit(values, labels).step_(test_values) == pytest.approx(expected)


def test_anova_matches_scikit_learn():
    values, labels = create_clusters(3)
    assert compute_anova_p_values(values, labels) == pytest.approx(f_classif(values, labels)[1], rel=1e-3)


def test_anova_filter_rejects_constant_features():
    labels = np.arange(90) % 3
    with pytest.raises(InsufficientDataError, match="No feature passes the ANOVA"):
        AnovaFilter().fit(np.ones((90, 4)), labels)


@pytest.fixture
def training():
    labels = np.repeat([0, 1], [6, 18])
    patients = np.arange(24) // 2
    return TrainingSet.from_slide_values([np.full((50, 1), k) for k in range(24)], labels, patients, 40, 360)


def test_training_set_balances_classes(training):
    assert np.bincount(training.labels).tolist() == [180, 180]


def test_training_set_samples_every_slide(training):
    assert np.array_equal(training.values[:, 0], training.slides)
    assert len(set(training.slides)) == 24


def test_split_by_patient_keeps_patients_disjoint(training):
    assert len(training.split_by_patient()) == 3
    assert not any(
        set(training.patients[train]) & set(training.patients[test]) for train, test in training.split_by_patient()
    )
