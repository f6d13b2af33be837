"""Normalise images from any laboratory to one white point and one stain depth."""

from typing import NamedTuple

import cv2
import numpy as np

GLASS_DENSITY = 0.1
"""The mean optical density (natural logarithm) below which a pixel counts as glass."""
TARGET_DENSITY = 0.75
GAIN_RANGE = (0.4, 3.0)
_SAMPLE_SIZE = 16_384


class Exposure(NamedTuple):
    white: np.ndarray
    """The red, green and blue values of the palest pixels."""
    gain: float
    """The factor on optical density that brings the tissue's median to `TARGET_DENSITY`."""

    def compute_density(self, image: np.ndarray) -> np.ndarray:
        """Return the optical density of an 8-bit image, before the gain."""
        return cv2.LUT(image, self._build_density_table())

    def normalise_image(self, image: np.ndarray) -> np.ndarray:
        """Convert an 8-bit (row, column, 3) image to network input: (3, row, column), glass at 2 and black at -2."""
        table = 4 * np.exp(-self.gain * self._build_density_table()) - 2
        return np.ascontiguousarray(cv2.LUT(image, table).transpose(2, 0, 1))

    def _build_density_table(self) -> np.ndarray:
        levels = np.arange(1, 257).reshape(256, 1, 1)
        return np.maximum(np.log((self.white + 1) / levels), -0.03).astype(np.float32)


def measure_exposure(image: np.ndarray, valid: np.ndarray | None = None) -> Exposure:
    """Measure an 8-bit colour image on an even sample of its pixels, or of those in the mask `valid`."""
    step = max(1, int(np.sqrt(image.shape[0] * image.shape[1] / _SAMPLE_SIZE)))
    pixels = image[::step, ::step].reshape(-1, 3)
    if valid is not None and valid[::step, ::step].any():
        pixels = pixels[valid[::step, ::step].ravel()]
    # Both stains absorb green. A saturated camera can show eosin brighter than glass in red and blue.
    white = np.median(pixels[pixels[:, 1] >= np.percentile(pixels[:, 1], 99)], axis=0)
    density = np.log((white + 1) / (pixels + 1.0)).mean(axis=1)
    stained = density[density > GLASS_DENSITY]
    gain = np.clip(TARGET_DENSITY / np.median(stained), *GAIN_RANGE) if stained.size else 1.0
    return Exposure(white, round(float(gain), 2))


def find_overlays(image: np.ndarray) -> np.ndarray:
    """Return the pure white and pure black pixels of an 8-bit image, and their neighbours: labels, bars and padding."""
    is_saturated = cv2.inRange(image, (250, 250, 250), (255, 255, 255)) | cv2.inRange(image, (0, 0, 0), (4, 4, 4))
    return cv2.dilate(is_saturated, np.ones((3, 3))) > 0
