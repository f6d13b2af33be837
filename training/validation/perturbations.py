"""Changes that validation makes to held-out images. Training uses none of this code."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator
from skimage.color import hed_from_rgb, rgb_from_hed

from training.composition import choose_item, compute_depth
from training.data import FIELD_UM, KATHER_UM, scale_image

Perturbation = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]
"""From an image, its gland mask and a generator to an image of the same size."""


def convert_to_bytes(values: np.ndarray) -> np.ndarray:
    return np.clip(values, 0, 255).astype(np.uint8)


def unmix_stains(image: np.ndarray) -> np.ndarray:
    return -np.log10((image + 1.0) / (np.percentile(image, 99.5, axis=(0, 1)) + 1)) @ hed_from_rgb


def _render_stains(amounts: np.ndarray) -> np.ndarray:
    return convert_to_bytes(245 * 10 ** -(amounts @ rgb_from_hed))


def compress_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def _scale_stains(factors: tuple[float, ...], image: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    return _render_stains(unmix_stains(image) * factors)


def _stain_mucin(image: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    amounts = unmix_stains(image)
    green = cv2.medianBlur(image[..., 1], 3)
    low, high = np.percentile(green[mask], [55, 96])
    mucin = cv2.GaussianBlur((mask & (green > low) & (green < high)).astype(np.float32), (0, 0), 1)
    amounts[..., 0] += mucin * np.percentile(amounts[mask, 0], 50)
    return _render_stains(amounts)


def _thicken_section(image: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    amounts = unmix_stains(image)
    return _render_stains(0.7 * amounts + 0.6 * cv2.blur(np.roll(amounts, (-2, 2), (0, 1)), (4, 4)))


def _cut_along_wall(image: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    """Fill a third of the glands' area with the nuclei of their walls, by reflecting each wall inwards."""
    depth = compute_depth(mask)
    row_slope, column_slope = np.gradient(cv2.GaussianBlur(depth, (0, 0), 2))
    excess = (depth - (2 + depth % 9)) * (depth > 11)
    rows, columns = np.indices(mask.shape, np.float32)
    wall = cv2.remap(image, columns - excess * column_slope, rows - excess * row_slope, cv2.INTER_NEAREST)
    return np.where((columns < mask.shape[1] / 3)[..., None], wall, image)


def fade_haematoxylin(image: np.ndarray) -> np.ndarray:
    """Simulate an old section, whose nuclei are hardly darker than its uniform eosin."""
    amounts = unmix_stains(image)
    haematoxylin = amounts[..., 0].clip(0) / np.percentile(amounts[..., 0], 95)
    tissue = cv2.GaussianBlur((amounts[..., :2].sum(axis=-1) > 0.08).astype(np.float32), (0, 0), 1)
    eosin = 0.55 * tissue * (1 - 0.7 * haematoxylin.clip(max=1))
    return _render_stains(np.dstack([0.4 * haematoxylin, eosin, np.zeros_like(eosin)]))


def restyle_image(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Give `image` the colours (Reinhard's method) and softness of a scanner's `reference`, at `KATHER_UM`."""
    lab, target = (cv2.cvtColor(rgb_image, cv2.COLOR_RGB2LAB).astype(float) for rgb_image in (image, reference))
    lab = (lab - lab.mean((0, 1))) / lab.std((0, 1)) * target.std((0, 1)) + target.mean((0, 1))
    large = scale_image(cv2.cvtColor(convert_to_bytes(lab), cv2.COLOR_LAB2RGB), FIELD_UM / KATHER_UM)
    return compress_jpeg(cv2.GaussianBlur(large, (0, 0), 1.0), 80)


PERTURBATIONS: dict[str, Perturbation] = {
    "very pale stain": partial(_scale_stains, (0.25, 0.45, 0.2)),
    "very dark stain": partial(_scale_stains, (1.9, 1.6, 1.0)),
    "blue mucin": _stain_mucin,
    "thick section": _thicken_section,
    "crypts cut along their wall": _cut_along_wall,
}


def _add_cautery(image: np.ndarray, rng: Generator) -> np.ndarray:
    width = image.shape[1]
    stretched = cv2.resize(image[:, : width // 3], image.shape[1::-1])
    return convert_to_bytes(255 * (stretched / 255) ** 1.5)


def _add_fold(image: np.ndarray, rng: Generator) -> np.ndarray:
    folded = image.astype(float)
    band = slice(len(image) // 3, 2 * len(image) // 3)
    folded[band] *= (image[band][::-1] / 245) * (np.roll(image[band], 7, 1) / 245) ** 0.5
    return convert_to_bytes(folded)


def _add_ink(image: np.ndarray, rng: Generator) -> np.ndarray:
    stroke = np.zeros(image.shape[:2], np.float32)
    cv2.line(stroke, (0, int(rng.integers(len(image)))), (image.shape[1], len(image) // 2), 1, len(image) // 2)
    colour = choose_item(rng, [(0.15, 0.25, 0.7), (0.12, 0.12, 0.14), (0.1, 0.5, 0.35), (0.8, 0.15, 0.2)])
    return convert_to_bytes(image * np.array(colour) ** cv2.blur(stroke, (7, 7))[..., None])


ARTEFACTS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "cautery": _add_cautery,
    "fold": _add_fold,
    "blur": lambda image, rng: cv2.blur(image, (5, 5)),
    "ink": _add_ink,
}
