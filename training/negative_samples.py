"""Drawn negative samples: images that are not tissue, and epithelium that is not colonic."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from training.composition import compute_depth, draw_log_uniform

_HAEMATOXYLIN = np.array([0.65, 0.70, 0.29], np.float32)


def _draw_clouds(rng: Generator, size: int) -> np.ndarray:
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size) * draw_log_uniform(rng, 0.5, 2))
    spectrum = np.fft.rfft2(rng.standard_normal((3, size, size))) / (frequency + 0.01) ** rng.uniform(0, 2)
    spectrum *= np.exp(-((frequency * rng.choice([0, 5, 12])) ** 2))
    clouds = np.fft.irfft2(spectrum, (size, size)).transpose(1, 2, 0)
    clouds = (clouds / clouds.std()) @ (np.diag(rng.random(3) * rng.random()) + np.array([[1.0], [0], [0]]))
    return rng.uniform(90, 190) + rng.uniform(10, 50) * clouds


def _draw_shapes(rng: Generator, size: int) -> np.ndarray:
    image = np.full((size, size, 3), rng.uniform(60, 255))
    for radius in sorted(size * rng.uniform(0.15, 0.85, int(draw_log_uniform(rng, 3, 120))) ** 3, reverse=True):
        centre, colour = rng.integers(size, size=2), (rng.uniform(20, 240) + rng.normal(0, 25, 3)).tolist()
        corners = (centre + rng.normal(0, radius + 2, (4, 2))).astype(np.int32)
        kind = rng.integers(3)
        if kind == 0:
            cv2.circle(image, centre.tolist(), int(radius) + 1, colour, -1)
        elif kind == 1:
            cv2.fillPoly(image, [corners], colour)
        else:
            cv2.line(image, corners[0].tolist(), corners[1].tolist(), colour, int(rng.integers(1, 4)))
    return image


def _draw_stripes(rng: Generator, size: int) -> np.ndarray:
    rows, columns = np.mgrid[:size, :size] * draw_log_uniform(rng, 0.03, 1.2)
    waves = np.sin(rows + columns * rng.normal()) * (np.sin(columns) if rng.random() < 0.5 else 1)
    return np.repeat(150 + 90 * np.tanh(waves * draw_log_uniform(rng, 0.5, 10))[..., None], 3, axis=2)


def _draw_text(rng: Generator, size: int) -> np.ndarray:
    image, height = np.full((size, size, 3), 240, np.uint8), int(rng.integers(7, 30))
    for row in range(height, size + height, height):
        line = "".join(map(chr, rng.integers(48, 123, 60)))
        cv2.putText(image, line, (0, row), cv2.FONT_HERSHEY_SIMPLEX, height / 32, (30, 30, 30))
    return image


def draw_non_tissue(rng: Generator, size: int) -> np.ndarray:
    """Return an 8-bit image; half are tinted like H&E, so that colour does not identify them."""
    image = [_draw_clouds, _draw_shapes, _draw_stripes, _draw_text][rng.choice(4, p=[0.35, 0.49, 0.08, 0.08])](
        rng, size
    )
    if rng.random() < 0.6:
        image = image + rng.uniform(0.1, 0.7) * (_draw_clouds(rng, size) - 140)
    image = np.clip(image, 1, 255) / 255
    if rng.random() < 0.5:
        image = image ** np.array([rng.uniform(0.5, 1), 1.4, rng.uniform(0.4, 0.8)])
    return (255 * image).astype(np.uint8)


def _draw_noise(rng: Generator, size: int, sigma: float) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.standard_normal((size, size), np.float32), (0, 0), sigma)
    return noise / noise.std()


def _draw_cells(rng: Generator, size: int, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for a random Voronoi diagram, each pixel's cell, distance to its centre and distance to its border."""
    centres = rng.uniform(0, size, (int(3 * (size / spacing) ** 2), 2))
    centres = np.delete(centres, KDTree(centres).query_pairs(0.42 * spacing, output_type="ndarray")[:, 1], axis=0)
    pixels = np.indices((size, size)) + 0.12 * spacing * np.stack([_draw_noise(rng, size, spacing / 2) for _ in "yx"])
    distances, cells = KDTree(centres).query(np.moveaxis(pixels, 0, -1), 2)
    return cells[..., 0], distances[..., 0], (distances[..., 1] - distances[..., 0]) / 2


def draw_parenchyma(rng: Generator, stroma: np.ndarray, cytoplasm: np.ndarray) -> np.ndarray:
    """Draw plates or tubules of cells with ample cytoplasm and small round nuclei, as in liver and kidney.

    `stroma` and `cytoplasm` are square 8-bit images of real tissue at 1.5 µm a pixel, which supply the textures.
    """
    size = len(stroma)
    background = np.log(246 / (stroma + np.float32(1)))
    texture = np.log(246 / (cytoplasm + np.float32(1)))
    texture = np.minimum(texture, np.percentile(texture, 70, axis=(0, 1)).astype(np.float32))
    colour = np.array([rng.uniform(0.1, 0.45), 1, rng.uniform(0.25, 0.55)]) * rng.uniform(0.4, 1.0)
    grain = cv2.GaussianBlur(texture[..., 1], (0, 0), 0.5) - cv2.GaussianBlur(texture[..., 1], (0, 0), 5)
    grain = rng.uniform(0.05, 0.2) * grain / (grain.std() + 1e-3) + rng.uniform(0.03, 0.15) * _draw_noise(
        rng, size, 0.7
    )

    is_tubular = rng.random() < 0.55
    cells, centre_distance, border_distance = _draw_cells(rng, size, rng.uniform(6.5, 12 if is_tubular else 16))
    if is_tubular:
        tubules, _, wall_depth = _draw_cells(rng, size, rng.uniform(26, 55))
        gap = rng.uniform(0.3, 3)
        thickness = rng.uniform(5, 12) * rng.uniform(0.7, 1.3, tubules.max() + 1)[tubules]
        wall_depth = cv2.GaussianBlur(wall_depth, (0, 0), rng.uniform(1, 2.5)) - 0.6 - gap
        is_epithelium = wall_depth > 0
        is_lumen = wall_depth + 0.8 * _draw_noise(rng, size, 1.5) > thickness
        colour = colour * rng.uniform(0.75, 1.2, tubules.max() + 1)[tubules, None]
    else:
        is_epithelium = _draw_noise(rng, size, 25) < rng.uniform(1, 3)
        ridges = np.abs(_draw_noise(rng, size, rng.uniform(4, 8))) + 0.12 * _draw_noise(rng, size, 3)
        is_lumen = is_epithelium & (ridges < rng.uniform(-0.1, 0.25))

    def draw_per_cell(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, cells.max() + 1)[cells]

    amount = (1 + grain) * draw_per_cell(0.85, 1.15) * (1 + rng.uniform(-0.3, 0.3) * (border_distance < 0.6))
    radius = rng.uniform(1.9, 3.1) * draw_per_cell(0.8, 1.2)
    nuclei = np.clip(radius - centre_distance + 0.5, 0, 1) * (draw_per_cell(0, 1) < rng.uniform(0.55, 1))
    chromatin = 1 + 0.25 * _draw_noise(rng, size, 0.6) + rng.uniform(0, 0.6) * (centre_distance / radius - 0.6)
    nuclei *= chromatin * draw_per_cell(0.6, 1.3) * rng.uniform(0.8, 2.2)
    density = amount[..., None] * colour + nuclei[..., None] * _HAEMATOXYLIN
    density *= 1 - rng.uniform(0.75, 1) * np.clip(compute_depth(is_lumen) / 1.5, 0, 1)[..., None]
    alpha = cv2.GaussianBlur(is_epithelium.astype(np.float32), (0, 0), 0.6)[..., None]
    return np.clip(245 * np.exp(-alpha * density - (1 - alpha) * background), 0, 255).astype(np.uint8)
