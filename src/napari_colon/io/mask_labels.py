"""Conversion of a mask image's pixel values to labels: background detection and removal of anti-aliasing."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_colon.core.errors import InputError

_RGB_WEIGHTS = np.array([1 << 16, 1 << 8, 1], np.int32)
_VIRIDIS_MINIMUM = 0x440154
"""The background colour of a mask saved with matplotlib's default colormap."""
_MIN_CONTRAST = 32
"""Smaller values are label numbers, not intensities."""


def convert_to_labels(pixels: np.ndarray, path: Path, *, is_lossy: bool, infer_background: bool) -> np.ndarray:
    """Return the labels of (row, column, channel) `pixels`, with 0 for background. `path` is named in errors."""
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        is_opaque = alpha > alpha.max() / 2
        if not is_opaque.all():  # On a transparent background, black is a foreground colour.
            pixels = pixels * is_opaque[..., None]
            if not pixels.any():
                return is_opaque
    if pixels.shape[2] == 1 or (pixels == pixels[..., :1]).all():
        return _convert_grey(pixels[..., 0], path, is_lossy, infer_background)
    rgb = pixels if pixels.dtype == np.uint8 else (pixels / pixels.max() * 255).round().astype(np.uint8)
    return _convert_rgb(rgb, path, is_lossy)


def convert_palette_to_labels(
    indices: np.ndarray, palette: np.ndarray, path: Path, *, infer_background: bool
) -> np.ndarray:
    """Return the labels of an indexed image. Colours determine the background; indices number the glands."""
    used_indices = np.unique(indices)
    is_inverting_lut = np.array_equal(palette[:, :3], np.repeat(np.arange(255, -1, -1)[:, None], 3, axis=1))
    if is_inverting_lut or len(np.unique(palette[used_indices], axis=0)) == 1 < len(used_indices):
        return _convert_grey(indices, path, False, infer_background)  # ImageJ displays objects in black.
    try:
        labels = convert_to_labels(palette[indices], path, is_lossy=False, infer_background=infer_background)
    except AmbiguousBackgroundError:
        colours = palette[used_indices, :3].astype(float)
        is_categorical = np.linalg.matrix_rank(colours - colours[0], tol=_MIN_CONTRAST) > 1  # not a two-colour ramp
        if infer_background and not (is_categorical and used_indices[0] == 0):
            raise
        return indices
    if not infer_background and used_indices[0] != 0 and labels.all():
        return indices
    return normalise_binary(indices) if np.array_equal(labels != 0, indices != 0) else labels


def normalise_binary(labels: np.ndarray) -> np.ndarray:
    """Return a boolean mask if `labels` holds only black and white, and otherwise `labels`."""
    maximum = labels.max()
    is_white = int(maximum) == (255 if labels.dtype.kind == "f" else 256**labels.dtype.itemsize - 1)
    return labels > 0 if is_white and np.count_nonzero(labels) == np.count_nonzero(labels == maximum) else labels


class AmbiguousBackgroundError(InputError):
    """No pixel value can be identified as the background."""


def _convert_grey(grey: np.ndarray, path: Path, is_lossy: bool, infer_background: bool) -> np.ndarray:
    if grey.dtype.kind == "b":
        return grey
    is_fractional = False
    if grey.dtype.kind == "f":
        grey = np.nan_to_num(grey)
        is_fractional = bool((grey % 1).any())
        if is_fractional and -0.25 <= grey.min() <= grey.max() <= 1.25:  # Resampling overshoots the range 0 to 1.
            return grey >= 0.5
        grey = grey.round().clip(0) if is_fractional and grey.min() > -grey.max() / 4 else grey
    invalid_values = InputError(f"{path}: its values are not labels. Use 0 for background and positive integers.")
    if grey.min() < 0 or grey.max() >= 2**31:
        raise invalid_values
    values = np.unique(grey)
    full_scale = 255 if values[-1] <= 255 else 65535
    if is_lossy:
        grey = _threshold_lossy_grey(grey, path)
    elif len(values) > 4 and (region_values := _find_region_values(grey)) is not None:
        background = _find_grey_background(grey, region_values, full_scale, path)
        return _remove_antialiasing(grey[..., None], grey, region_values, background)
    elif _is_noisy_binary(grey, full_scale):
        return grey > values[-1] / 2
    elif is_fractional and len(values) > 2:
        raise invalid_values
    elif len(values) > _MIN_CONTRAST and _get_uniform_fraction(grey) < 0.5:
        raise InputError(f"{path}: this is a continuous-tone image, not a mask. Threshold it, or select the mask.")
    values = np.unique(grey)
    if values[0] == 0 or len(values) == 1 or not infer_background:
        return grey > 0 if is_lossy else normalise_binary(grey)
    is_foreground = grey != _find_grey_background(grey, values, full_scale, path)
    return is_foreground if len(values) == 2 else grey * is_foreground


def _threshold_lossy_grey(grey: np.ndarray, path: Path) -> np.ndarray:
    """Return `grey` reduced to its two dominant levels; refuse it if compression has destroyed the labels."""
    minimum, maximum = int(grey.min()), int(grey.max())
    if minimum == maximum:
        return grey
    is_bright = grey > (minimum + maximum) / 2
    low, high = np.median(grey[~is_bright]), np.median(grey[is_bright])
    offset = np.minimum(np.abs(grey - low), np.abs(grey - high)) / (high - low)
    has_other_levels = np.mean((offset > 0.05) & _find_interior(grey)) > 0.01 or np.mean(offset > 0.25) > 0.25
    if high - low < _MIN_CONTRAST or has_other_levels:
        raise InputError(
            f"{path}: JPEG compression has altered its values ({minimum} to {maximum}), which are not black and white. "
            "Save the original mask as PNG."
        )
    return np.where(grey > (low + high) / 2, high, low).astype(grey.dtype)


def _is_noisy_binary(grey: np.ndarray, full_scale: int) -> bool:
    """Return whether `grey` has many values, nearly all close to black or white, as after JPEG compression."""
    if not 0.98 * full_scale <= grey.max() <= full_scale:
        return False
    counts = np.bincount((grey.ravel() // (full_scale // 255)).astype(np.uint8), minlength=256)
    is_bimodal = counts[192:].argmax() >= 60 and counts[64:192].sum() < counts[224:].sum() / 2
    return bool(is_bimodal and np.count_nonzero(counts[192:]) > 3)


def _convert_rgb(rgb: np.ndarray, path: Path, is_lossy: bool) -> np.ndarray:
    codes = rgb.astype(np.int32) @ _RGB_WEIGHTS
    values = np.unique(codes)
    if len(values) == 1 and not is_lossy:
        return np.full(codes.shape, values[0] != _VIRIDIS_MINIMUM)
    if not is_lossy and len(values) > 4 and (region_values := _find_region_values(codes)) is not None:
        return _remove_antialiasing(rgb, codes, region_values, _find_rgb_background(codes, region_values, path))
    if is_lossy or (len(values) > 256 and _get_uniform_fraction(codes) < 0.8):
        return _threshold_noisy_rgb(rgb, path)
    background = _find_rgb_background(codes, values, path)
    return (np.searchsorted(values[values != background], codes) + 1) * (codes != background)


def _threshold_noisy_rgb(rgb: np.ndarray, path: Path) -> np.ndarray:
    """Return the uniformly coloured foreground of a black or white background; refuse a micrograph."""
    gradient = np.abs(np.diff(rgb.astype(np.int16), axis=1)).max(axis=2)
    for distance in (rgb.max(axis=2), 255 - rgb.min(axis=2)):  # from black, then from white
        is_foreground = distance > distance.max() / 2
        if (
            0 < is_foreground.mean() < 1
            and np.median(distance[~is_foreground]) < 16 < np.median(distance[is_foreground]) / 6
            and np.mean((distance > distance.max() / 4) & (distance < distance.max() * 0.6)) < 0.12
            and np.median(gradient[is_foreground[:, 1:]]) <= 8
        ):
            return is_foreground
    raise InputError(f"{path}: this is a continuous-tone colour image, not a mask. Select the mask, saved as PNG.")


def _find_grey_background(grey: np.ndarray, values: np.ndarray, full_scale: int, path: Path) -> int:
    """Return 0, else a near-black value that contrasts with all other `values`, else a lowest or white border."""
    lowest, second = (int(value) for value in values[:2])
    if lowest == 0 or (lowest < full_scale / 4 and second - lowest > full_scale / 4):
        return lowest
    return _require_border_value(grey, [lowest, full_scale], path)


def _find_rgb_background(codes: np.ndarray, values: np.ndarray, path: Path) -> int:
    """Return the code of black or white, whichever predominates, else of the darkest colour if it fills the border."""
    channels = values[:, None] // _RGB_WEIGHTS % 256
    is_black = (channels.max(axis=1) < _MIN_CONTRAST) | (values == _VIRIDIS_MINIMUM)
    candidates = values[is_black | (channels.min(axis=1) > 255 - _MIN_CONTRAST)]
    if len(candidates) == 2 == len(values) and is_black.any():  # white on black, with a tint
        return int(values[is_black][0])
    if len(candidates):
        # White must clearly predominate, because it is also a common gland colour on black.
        weights = np.where(np.isin(candidates, values[is_black]), 4, 1) * np.where(candidates == 0, 2, 1)
        return int(candidates[np.argmax(weights * [np.count_nonzero(codes == code) for code in candidates])])
    return _require_border_value(codes, [values[channels.sum(axis=1).argmin()]], path)


def _require_border_value(codes: np.ndarray, candidates: list[int], path: Path) -> int:
    """Return the one of `candidates` that at least 95% of the border pixels have."""
    values, counts = np.unique(np.concatenate([*codes[[0, -1]], *codes.T[[0, -1]]]), return_counts=True)
    if counts.max() < 0.95 * counts.sum() or values[counts.argmax()] not in candidates:
        raise AmbiguousBackgroundError(
            f"{path}: it has no 0 or black, so its background is ambiguous. Save it with a background of 0 or black; "
            "for the TRUTH of 'score', --class VALUE selects the glands' grey value."
        )
    return int(values[counts.argmax()])


def _find_region_values(codes: np.ndarray) -> np.ndarray | None:
    """Return the values that fill regions if the other values are anti-aliasing at their edges, and otherwise None."""
    is_interior = _find_interior(codes)
    values, counts = np.unique(codes, return_counts=True)
    interior_counts = np.bincount(np.searchsorted(values, codes[is_interior]), minlength=len(values))
    region_values = values[(interior_counts >= 0.4 * counts) & (interior_counts >= 4)]
    if len(region_values) < 2 or len(values) - len(region_values) < max(3, len(region_values) // 2):
        return None
    # Labels of small objects also lack an interior, but they do not separate the other regions from each other.
    is_region = np.isin(codes, region_values)
    hard_edge_count = soft_edge_count = 0
    for plane, in_region in ((codes, is_region), (codes.T, is_region.T)):
        hard_edge_count += int(np.count_nonzero(in_region[1:] & in_region[:-1] & (plane[1:] != plane[:-1])))
        soft_edge_count += int(np.count_nonzero(in_region[1:] != in_region[:-1]))
    touches_edge = ndimage.binary_dilation(~is_region) & is_region
    _, contact_counts = np.unique(codes[touches_edge], return_counts=True)
    is_two_sided = len(contact_counts) > 1 and np.sort(contact_counts)[:-1].sum() > contact_counts.max() / 10
    return region_values if is_two_sided and soft_edge_count > 2 * hard_edge_count else None


def _remove_antialiasing(
    pixels: np.ndarray, codes: np.ndarray, region_values: np.ndarray, background: int
) -> np.ndarray:
    """Assign each pixel to the nearest gland if its value is closer to that gland's than to `background`."""
    pixels = pixels.astype(np.float32)
    background_pixel = pixels[np.unravel_index(np.argmax(codes == background), codes.shape)]
    contrast = np.linalg.norm(pixels - background_pixel, axis=2)
    is_gland = np.isin(codes, region_values) & (codes != background)
    if (max_contrast := contrast[is_gland].max()) > 4 * _MIN_CONTRAST:
        is_gland &= contrast > max_contrast / 16  # Blur and compression leave faint plateaus in the background.
    nearest = tuple(ndimage.distance_transform_edt(~is_gland, return_distances=False, return_indices=True))
    is_foreground = np.linalg.norm(pixels - pixels[nearest], axis=2) < contrast
    if np.ptp(pixels[is_gland], axis=0).max() < max_contrast / 16:
        return is_foreground
    return (np.searchsorted(np.unique(codes[is_gland]), codes[nearest]) + 1) * is_foreground


def _find_interior(codes: np.ndarray) -> np.ndarray:
    """Return which pixels equal all four of their neighbours."""
    padded = np.pad(codes, 1, mode="edge")
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.logical_and.reduce([codes == neighbour for neighbour in neighbours])


def _get_uniform_fraction(codes: np.ndarray) -> float:
    """Return the fraction of pixels that equal their neighbour, along the axis where it is larger."""
    return max(float(np.mean(plane[1:] == plane[:-1])) if len(plane) > 1 else 1.0 for plane in (codes, codes.T))
