"""Texture of the outlined volume and a decision tree (Chaddad and Tanougast 2017)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import VOLUME_TEXTURE
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    from napari_colon.core.methods.estimators import create_volume_pipeline

    return create_volume_pipeline(DecisionTreeClassifier(criterion="gini", class_weight="balanced", random_state=0))


METHOD = Method(
    "glcm3d-tree",
    "3D GLCM features of the outlined glands, ANOVA, PCA, decision tree.",
    VOLUME_TEXTURE,
    create_pipeline,
)
