"""Block texture and linear discriminant analysis (Masood and Rajpoot 2007)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import BAND_TEXTURE
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    class_count = labels.max() + 1
    return make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(priors=np.full(class_count, 1 / class_count)))


METHOD = Method(
    "glcm-lda",
    "24 GLCM features of blocks of one band, linear discriminant analysis.",
    BAND_TEXTURE,
    create_pipeline,
    votes=True,
)
