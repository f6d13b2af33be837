"""Texture of the outlined volume and Gaussian naive Bayes (Chaddad and Tanougast 2017)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import VOLUME_TEXTURE
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.naive_bayes import GaussianNB

    from napari_colon.core.methods.estimators import create_volume_pipeline

    class_count = labels.max() + 1
    # var_smoothing prevents zero variance in a class of one or two slides.
    return create_volume_pipeline(GaussianNB(priors=np.full(class_count, 1 / class_count), var_smoothing=1e-3))


METHOD = Method(
    "glcm3d-bayes", "3D GLCM features of the outlined glands, ANOVA, PCA, naive Bayes.", VOLUME_TEXTURE, create_pipeline
)
