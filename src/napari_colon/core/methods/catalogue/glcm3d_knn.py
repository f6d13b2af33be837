"""Texture of the outlined volume and k nearest neighbours (Chaddad and Tanougast 2017)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import VOLUME_TEXTURE
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from napari_colon.core.methods.estimators import NearestNeighbours, create_volume_pipeline

    return create_volume_pipeline(NearestNeighbours())


METHOD = Method(
    "glcm3d-knn",
    "3D GLCM features of the outlined glands, ANOVA, PCA, k nearest neighbours.",
    VOLUME_TEXTURE,
    create_pipeline,
    search={"k": [1, 3, 7, 15]},
)
