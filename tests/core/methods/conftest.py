from functools import cache

import numpy as np
import pytest

from napari_colon.core.methods import METHODS, Options
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.features import extract_slide_samples
from napari_colon.core.methods.fitting import TrainingSet, fit_model
from napari_colon.core.methods.tile_reader import TileReader
from napari_colon.core.synthetic import Geometry, generate

CLASSES = ("benign", "carcinoma")


@pytest.fixture(scope="session")
def biopsy():
    """A small synthetic cube with 16 bands of 500-650 nm, at 1.5 µm a pixel."""
    return cache(lambda label, seed: generate(label, seed, Geometry((192, 192), np.linspace(500, 650, 16), 1.5)))


@pytest.fixture(scope="session")
def trained(biopsy):
    """A function that returns a method's model, trained on six slides per class."""

    @cache
    def train_model(name):
        method = METHODS[name]
        values = []
        for slide, glands, _ in (biopsy(label, seed) for label in CLASSES for seed in range(6)):
            bands = [9] if method.features.is_single_band else None
            reader = TileReader.from_slide(
                slide, AcquisitionSettings.from_slide(slide), bands, lambda window, glands=glands: glands[window.slices]
            )
            values.append(extract_slide_samples(method.features, reader).values)
        training = TrainingSet.from_slide_values(values, np.repeat([0, 1], 6), np.arange(12), 100)
        return fit_model(method, training, CLASSES, reader.imaging, Options(band=10))

    return train_model
