"""Raw blocks, two-dimensional PCA, nearest neighbour (Masood and Rajpoot 2007)."""

from typing import Any

import numpy as np

from napari_colon.core.methods.features import BAND_PIXELS
from napari_colon.core.methods.method import Method


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.pipeline import make_pipeline

    from napari_colon.core.methods.estimators import NearestNeighbours, TwoDimensionalPCA

    return make_pipeline(TwoDimensionalPCA(40), NearestNeighbours(columns=40))


METHOD = Method(
    "2dpca-nn", "Raw blocks of one band, 40 axes of 2DPCA, nearest neighbour.", BAND_PIXELS, create_pipeline, votes=True
)
