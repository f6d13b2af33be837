"""Raw blocks, principal components, nearest neighbour (Masood and Rajpoot 2007)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import BAND_PIXELS
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline

    from napari_colon.core.methods.estimators import NearestNeighbours

    components = PCA(min(60, len(labels)), svd_solver="randomized", iterated_power=3, random_state=0)
    return make_pipeline(components, NearestNeighbours())


METHOD = Method(
    "pca-nn",
    "Raw blocks of one band, 60 principal components, nearest neighbour.",
    BAND_PIXELS,
    create_pipeline,
    votes=True,
)
