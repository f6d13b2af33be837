"""The default for training: texture at four scales, stains and spectra, and an SVM."""

from typing import Any

import numpy as np

from napari_colon.core.methods.method import Method
from napari_colon.core.methods.multiscale import MULTISCALE


def create_pipeline(labels: np.ndarray) -> Any:
    from sklearn.pipeline import make_pipeline

    from napari_colon.core.methods.estimators import GaussianSVM, NuisanceDamper, WithinClassScaler

    return make_pipeline(WithinClassScaler(), NuisanceDamper(), GaussianSVM(gamma=0.6, cost=1.0))


METHOD = Method(
    "texture",
    "Texture at four scales, stains and spectra, with an SVM. The most accurate; any number of bands.",
    MULTISCALE,
    create_pipeline,
    max_blocks_per_slide=24,
)
