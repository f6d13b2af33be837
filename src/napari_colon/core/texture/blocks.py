"""Texture of the 64 x 64 blocks of one band (Masood and Rajpoot 2007)."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from napari_colon.core.errors import InputError
from napari_colon.core.texture.glcm import (
    EXCLUDED_LEVEL,
    FEATURE_NAMES,
    LEVEL_COUNT,
    compute_glcm_features,
    count_pairs,
)

BLOCK_SIZE = 64
_SELECTED_FEATURES = ("energy", "variance", "homogeneity")
_DIRECTIONS = {0: (0, 1), 45: (1, 1), 90: (1, 0), 135: (1, -1)}
"""Angle -> (rows, columns), as in scikit-image."""
_DISTANCES = (1, 2)
_PADDED_WIDTH = BLOCK_SIZE + max(_DISTANCES)
_FLAT_OFFSETS = np.array(
    [d * (rows * _PADDED_WIDTH + columns) for d in _DISTANCES for rows, columns in _DIRECTIONS.values()]
)
_EXECUTOR = ThreadPoolExecutor(1)
"""Computes half of each band. It is persistent, since starting a thread per band costs as much as it saves."""

BLOCK_FEATURES = tuple(
    f"{name}_d{d}_{angle}deg" for name in _SELECTED_FEATURES for d in _DISTANCES for angle in _DIRECTIONS
)
"""The names of the 24 features of `block_texture`, such as `energy_d1_0deg`."""


def compute_block_starts(size: int) -> np.ndarray:
    """Return the start of each block on an axis of `size` pixels. The last is shifted inward to cover the remainder.

    >>> compute_block_starts(150).tolist()
    [0, 64, 86]
    """
    return np.minimum(np.arange(0, size if size >= BLOCK_SIZE else 0, BLOCK_SIZE), size - BLOCK_SIZE)


def block_texture(band: ArrayLike, white: float | None = None) -> np.ndarray:
    """Compute co-occurrence features of the 64 x 64 blocks of one band.

    Parameters
    ----------
    band : array_like, shape (rows, columns)
        Raw values. Non-finite pixels are excluded.
    white : float, optional
        The upper edge of the 32 equal bins that start at zero, in the units of `band`. By default the band's 99.9th
        percentile, which makes the result independent of bit depth.

    Returns
    -------
    ndarray of float64, shape (block rows, block columns, 24)
        Energy, variance and homogeneity at distances of 1 and 2 pixels and angles of 0, 45, 90 and 135 degrees, in
        the order of `BLOCK_FEATURES`. The last block on each axis is shifted inward to cover the remainder. An axis
        of fewer than 64 pixels has no blocks.

    Raises
    ------
    InputError
        If `band` is not 2D.

    Examples
    --------
    >>> block_texture(np.ones((448, 691))).shape
    (7, 11, 24)
    """
    pixels = np.asarray(band)
    if pixels.ndim != 2:
        raise InputError(f"Block texture requires a 2D band; got shape {pixels.shape}. Pass cube[band].")
    if pixels.dtype not in (np.uint8, np.uint16, np.float32):
        pixels = pixels.astype(np.float64, copy=False)
    white = _estimate_white_level(pixels) if white is None else white
    tops, lefts = map(compute_block_starts, pixels.shape)
    compute_rows = partial(
        _compute_block_features, np.ascontiguousarray(pixels), LEVEL_COUNT / white if white > 0 else 0.0, lefts
    )
    upper_tops, lower_tops = np.array_split(tops, 2)
    future = _EXECUTOR.submit(compute_rows, lower_tops)
    features = np.concatenate(
        [compute_rows(upper_tops), compute_rows(lower_tops) if future.cancel() else future.result()]
    )
    selected_features = features.swapaxes(2, 3)[:, :, [FEATURE_NAMES.index(name) for name in _SELECTED_FEATURES]]
    return selected_features.reshape(len(tops), len(lefts), len(BLOCK_FEATURES))


def _estimate_white_level(pixels: np.ndarray) -> float:
    stride = max(1, int(np.sqrt(pixels.size) // 100)) | 1
    sample = pixels[::stride, ::stride].astype(np.float32)
    sample = sample[np.isfinite(sample)]
    rank = int(0.999 * sample.size)
    return float(np.partition(sample, rank)[rank]) if sample.size else 0.0


@njit(cache=True, nogil=True)
def count_block_pairs(band: np.ndarray, top: int, left: int, scale: float) -> np.ndarray:
    """Return the (offset, SIDE, SIDE) pair counts of one block, lower level first. A level is a value * `scale`."""
    block = np.full((BLOCK_SIZE, _PADDED_WIDTH), EXCLUDED_LEVEL, np.uint8)
    for row in range(BLOCK_SIZE):
        values, levels = band[top + row, left : left + BLOCK_SIZE], block[row]
        for column in range(len(values)):
            level = values[column] * scale + 1e-5  # bin edges round the same way in every dtype
            levels[column] = np.int32(
                min(max(level, 0.0), LEVEL_COUNT - 1.0) if abs(level) < np.inf else EXCLUDED_LEVEL
            )
    return count_pairs(block.ravel(), _FLAT_OFFSETS)


@njit(cache=True, nogil=True)
def _compute_block_features(band: np.ndarray, scale: float, lefts: np.ndarray, tops: np.ndarray) -> np.ndarray:
    features = np.empty((len(tops), len(lefts), len(_FLAT_OFFSETS), len(FEATURE_NAMES)))
    for i, top in enumerate(tops):
        for j, left in enumerate(lefts):
            features[i, j] = compute_glcm_features(count_block_pairs(band, top, left, scale), False)
    return features
