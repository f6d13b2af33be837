"""The contour of Chaddad and Tanougast (2017): Chan-Vese on the slide shrunk to 64 x 64."""

import cv2
import numpy as np

from napari_colon.core.contour.level_set import evolve_contour
from napari_colon.core.contour.resampling import GLAND, NOT_GLAND, Evidence, SeedPixels, resample_map
from napari_colon.core.optics import get_valid_bands, transmittance
from napari_colon.core.optics.region_reader import limit_shape
from napari_colon.core.progress import Progress
from napari_colon.core.slide import Slide

_SIDE = 64
_ROUND_COUNT = 25
_STEPS_PER_ROUND = 4
_MIN_STD = 0.01


def compute_chan_vese_evidence(slide: Slide, seeds: SeedPixels, progress: Progress) -> Evidence:
    """Return the data term (I - mean outside)² - (I - mean inside)², after the two means and the contour converge.

    The seeds decide which side is gland; without any it is the darker one.
    """

    def compute_grey() -> np.ndarray:
        mean_band = transmittance(slide, limit_shape(slide.shape, 512**2), get_valid_bands(slide)).mean(axis=0)
        return resample_map(cv2.blur(mean_band, (3, 3)), tuple(np.minimum(slide.shape, _SIDE)))

    grey = slide.cache.get_or_compute("grey", compute_grey)
    progress(1.0)
    seed_mask = seeds.rasterise_seeds(grey.shape)
    if grey.std() < _MIN_STD:
        return Evidence(np.full(grey.shape, -1, np.float32))
    grey = (grey - grey.mean()) / grey.std()
    gland, background = (
        grey[seed_mask == kind].mean() if (seed_mask == kind).any() else 0.0 for kind in (GLAND, NOT_GLAND)
    )
    evidence = grey if gland > background else -grey
    inside = evidence > 0
    for _ in range(_ROUND_COUNT):
        previous = inside
        inside = evolve_contour(evidence, inside, seed_mask, tension=1.0, steps=_STEPS_PER_ROUND) > 0
        if inside.all() or not inside.any():
            break
        evidence = (grey - grey[~inside].mean()) ** 2 - (grey - grey[inside].mean()) ** 2
        if np.array_equal(inside, previous):
            break
    return Evidence(evidence)
