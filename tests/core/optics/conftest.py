import numpy as np
import pytest

from napari_colon.core.optics import separate_rgb, true_colour
from napari_colon.core.synthetic import Geometry, generate


@pytest.fixture(scope="session")
def tissue_amounts():
    """Stain amounts of a field whose only glass is in the lumina."""
    slide = generate("neoplasia", 0, Geometry((160, 160), np.linspace(450, 700, 12), 1.5)).slide
    return separate_rgb(true_colour(slide))


@pytest.fixture(scope="session")
def amounts(tissue_amounts):
    """`tissue_amounts` with a margin of glass."""
    return np.pad(tissue_amounts, ((0, 0), (16, 16), (24, 24)))


@pytest.fixture(scope="session")
def mean_absolute_error():
    """A function that returns the mean absolute difference of two images, in grey levels."""
    return lambda first, second: np.abs(first.astype(float) - second).mean()
