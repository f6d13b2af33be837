"""Block texture and an SVM with a tuned Gaussian kernel (Masood and Rajpoot 2007)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import BAND_TEXTURE
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from napari_colon.core.methods.estimators import GaussianSVM

    return make_pipeline(StandardScaler(), GaussianSVM())


METHOD = Method(
    "glcm-svm",
    "24 GLCM features of blocks of one band, SVM with a Gaussian kernel.",
    BAND_TEXTURE,
    create_pipeline,
    search={"gamma": [1.0, 0.25, 4.0, 16.0]},
    votes=True,
)
