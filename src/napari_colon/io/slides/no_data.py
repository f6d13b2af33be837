"""Replacement of the values that a file declares to hold no measurement."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_colon.core.slide import Array
from napari_colon.io.slides.lazy import LazyArray, MappedArray


def replace_no_data(cube: Array, no_data_values: Sequence[float], is_rgb: bool, path: Path) -> Array:
    """Return `cube` with `no_data_values` replaced by NaN or, in 8-bit RGB, by white. A lazy cube stays lazy."""
    is_rgb8 = is_rgb and cube.dtype == np.uint8
    # The analysis already treats NaN, and zero in every band, as padding.
    markers = np.array([value for value in no_data_values if not np.isnan(value) and (value or is_rgb8)])
    if not markers.size:
        return cube
    if cube.dtype.kind == "f":
        with np.errstate(over="ignore"):
            markers = markers.astype(cube.dtype)
    dtype = cube.dtype if is_rgb8 else np.promote_types(cube.dtype, np.float32)

    def replace_markers(values: np.ndarray) -> np.ndarray:
        is_missing = np.isin(values, markers)
        if is_rgb8:
            return np.where(is_missing.all(axis=-1, keepdims=True), np.uint8(255), values)
        return np.where(is_missing, np.nan, values.astype(dtype))

    source = MappedArray(
        LazyArray.from_source(cube, path).transpose(1, 2, 0), replace_markers, dtype, 3 if is_rgb8 else None
    )
    masked = LazyArray.from_source(source, path).transpose(2, 0, 1)
    if type(cube) is np.ndarray:
        return np.ascontiguousarray(masked) if np.isin(cube, markers).any() else cube
    return masked
