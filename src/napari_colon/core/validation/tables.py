"""Chaddad and Tanougast's two descriptive tables: features by class, and outlines by class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_colon.core.methods.estimators import compute_anova_p_values
from napari_colon.core.overlap import SCORE_NAMES, Overlap
from napari_colon.core.texture.glcm import FEATURE_NAMES


def tabulate_features(
    values: Sequence[np.ndarray], labels: np.ndarray, patients: np.ndarray, classes: tuple[str, ...]
) -> dict[str, dict[str, Any]]:
    """Tabulate the twelve features, averaged over directions and offsets, from each slide's (sample, feature) values.

    A patient's slides of one class are averaged first: they are not independent, and would deflate the p values.
    """
    by_case: dict[tuple[int, int], list[np.ndarray]] = {}
    for case_values, label, patient in zip(values, labels, patients, strict=True):
        if len(case_values):
            by_case.setdefault((label, patient), []).append(
                case_values.reshape(-1, len(FEATURE_NAMES)).mean(axis=0, dtype=float)
            )
    means = np.array([np.mean(case_values, axis=0) for case_values in by_case.values()])
    groups = np.array(list(by_case))[:, 0]
    return {
        feature: {
            "mean": {name: float(column[groups == index].mean()) for index, name in enumerate(classes)},
            "sd": {name: float(column[groups == index].std(ddof=1)) for index, name in enumerate(classes)},
            "p": float(p),
        }
        for feature, column, p in zip(FEATURE_NAMES, means.T, compute_anova_p_values(means, groups), strict=True)
    }


def tabulate_overlaps(scores: Sequence[tuple[str, Overlap]]) -> dict[str, dict[str, float]]:
    """Return the mean scores of each class. A pair of empty masks has no score, and is omitted."""
    defined_scores = [(label, score) for label, score in scores if score.union]
    return {
        name: {
            key: float(np.mean([getattr(score, key) for label, score in defined_scores if label == name]))
            for key in SCORE_NAMES
        }
        for name in sorted({label for label, _ in defined_scores})
    }
