"""Gland evidence for any stain and any bands, learnt from the spectra and texture around the seeds."""

import cv2
import numpy as np

from napari_colon.core.contour.resampling import GLAND, NOT_GLAND, Evidence, SeedPixels, resample_map
from napari_colon.core.optics import get_valid_bands, transmittance
from napari_colon.core.optics.region_reader import limit_shape
from napari_colon.core.progress import Progress
from napari_colon.core.slide import Slide

_GRID_PIXELS = 256**2
_COMPONENT_COUNT = 4
_MAX_BAND_COUNT = 32
_MAX_EXAMPLE_COUNT = 200
_POSITION_WEIGHT = 1.5
_MIN_STD = 0.01
"""A slide whose smoothed transmittance varies less than this is blank."""


def compute_seed_evidence(slide: Slide, seeds: SeedPixels, progress: Progress) -> Evidence:
    """Return positive logits where appearance and position are nearer to a gland seed than to a not-gland seed.

    A kind of seed that is missing is replaced by the pixels least like the other kind. With no seeds at all,
    the darker tissue is taken for gland.
    """
    features = slide.cache.get_or_compute("seed features", lambda: _compute_features(slide))
    progress(1.0)
    shape, pixels = features.shape[:2], features.reshape(-1, features.shape[2])
    seed_mask = seeds.rasterise_seeds(shape).ravel()
    if not seed_mask.any():
        return Evidence(resample_map(-4 * features[..., 0] - 0.1, shape))

    positions = np.indices(shape, np.float32).reshape(2, -1).T * (_POSITION_WEIGHT / max(shape))
    pixels = np.hstack([pixels, positions])
    distances = {
        kind: _compute_feature_distance(pixels, seed_mask == kind)
        for kind in (GLAND, NOT_GLAND)
        if (seed_mask == kind).any()
    }
    if len(distances) == 1:
        ((kind, distance),) = distances.items()
        distances[GLAND + NOT_GLAND - kind] = _compute_feature_distance(pixels, distance >= np.quantile(distance, 0.7))
    gland, other = distances[GLAND], distances[NOT_GLAND]
    return Evidence((8 * (other - gland) / (other + gland + 1e-6)).reshape(shape).astype(np.float32))


def _compute_feature_distance(pixels: np.ndarray, is_example: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the most similar example."""
    from scipy.spatial import KDTree

    examples = pixels[is_example][:: 1 + is_example.sum() // _MAX_EXAMPLE_COUNT]
    return KDTree(examples).query(pixels)[0]


def _compute_features(slide: Slide) -> np.ndarray:
    """Return (row, column, feature): smoothed principal components of the spectra, brightness first, and roughness."""
    bands = get_valid_bands(slide)
    cube = transmittance(slide, limit_shape(slide.shape, _GRID_PIXELS), bands[:: 1 + len(bands) // _MAX_BAND_COUNT])
    spectra = cube.reshape(len(cube), -1)
    spectra = spectra - spectra.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(spectra @ spectra.T)[1][:, ::-1][:, :_COMPONENT_COUNT]
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1) / np.sqrt(len(cube))
    components = (axes.T @ spectra).reshape(-1, *cube.shape[1:])

    def blur_plane(plane: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(plane, (0, 0), sigma)

    planes = [blur_plane(component, sigma) for component in components for sigma in (2, 5)]
    planes += [blur_plane(np.abs(components[0] - blur_plane(components[0], sigma)), 4) for sigma in (1, 3)]
    if planes[0].std() < _MIN_STD:
        return np.zeros((*cube.shape[1:], 1), np.float32)
    # Weak components are mostly noise, and are not raised to the level of the strong ones.
    return np.dstack([(plane - plane.mean()) / max(plane.std(), planes[0].std() / 8) for plane in planes])
