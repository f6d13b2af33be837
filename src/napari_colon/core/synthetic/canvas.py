"""Drawing primitives on two planes of stain amounts, with lengths in micrometres."""

from collections.abc import Iterator

import cv2
import numpy as np

Stain = tuple[float, float]
"""Haematoxylin and eosin, as peak optical densities."""

PIXEL_UM = 0.6
_LEVELS_PER_UNIT = 128


class Canvas:
    """A drawing surface. Positions are (x, y) arrays in µm, and angles are in radians from the x axis."""

    def __init__(self, height_um: float, width_um: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self.shape = round(height_um / PIXEL_UM), round(width_um / PIXEL_UM)
        self.size_um = np.array([width_um, height_um])
        self._levels = np.zeros((*self.shape, 3), np.uint8)  # OpenCV anti-aliases three channels, but not two

    @property
    def amounts(self) -> np.ndarray:
        """float32 (stain, row, column)."""
        return np.moveaxis(self._levels[..., :2], -1, 0) / np.float32(_LEVELS_PER_UNIT)

    def generate_noise(self, correlation_length_um: float) -> np.ndarray:
        """Return a smooth random plane with mean 0 and a standard deviation near 1."""
        coarse = self.rng.standard_normal(
            [int(size * PIXEL_UM / correlation_length_um) + 3 for size in self.shape], np.float32
        )
        fine = cv2.resize(
            coarse,
            None,
            fx=correlation_length_um / PIXEL_UM,
            fy=correlation_length_um / PIXEL_UM,
            interpolation=cv2.INTER_CUBIC,
        )
        return fine[: self.shape[0], : self.shape[1]] * 1.15

    def fill_mask(self, mask: np.ndarray, haematoxylin: np.ndarray | float, eosin: np.ndarray | float) -> None:
        """Set the stain amounts inside `mask`."""
        for plane, amount in enumerate((haematoxylin, eosin)):
            levels = np.clip(amount * _LEVELS_PER_UNIT, 0, 255).astype(np.uint8)
            np.copyto(self._levels[..., plane], levels, where=mask)

    def draw_ellipse(self, position: np.ndarray, length_um: float, width_um: float, angle: float, stain: Stain) -> None:
        """Draw a filled ellipse at `position` (x, y in µm), with its long axis at `angle` radians."""
        # Anti-aliasing adds a pixel.
        centre, axes = (
            _convert_to_fixed_point(position),
            _convert_to_fixed_point((np.array([length_um, width_um]) - PIXEL_UM) / 2),
        )
        cv2.ellipse(
            self._levels, centre, axes, np.degrees(angle), 0, 360, _convert_to_levels(stain), -1, cv2.LINE_AA, 4
        )

    def draw_nucleus(
        self, position: np.ndarray, length_um: float, width_um: float, angle: float, haematoxylin: float
    ) -> None:
        """Draw an ellipse with a rim of cytoplasm, which separates overlapping nuclei."""
        self.draw_ellipse(position, length_um + 1.2, width_um + 1.2, angle, (0.4, 0.5))
        self.draw_ellipse(position, length_um, width_um, angle, (haematoxylin, 0.55))

    def draw_polyline(self, positions: np.ndarray, width_um: float, stain: Stain) -> None:
        """Draw an open line through `positions`, which has shape (n, 2) and is in µm."""
        thickness = max(1, round(width_um / PIXEL_UM))
        cv2.polylines(
            self._levels,
            [np.array(_convert_to_fixed_point(positions), np.int32)],
            False,
            _convert_to_levels(stain),
            thickness,
            cv2.LINE_AA,
            4,
        )

    def sample_plane(self, plane: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return the values of `plane` at `positions` (..., 2)."""
        pixels = np.clip((positions / PIXEL_UM).astype(int), 0, (self.shape[1] - 1, self.shape[0] - 1))
        return plane[pixels[..., 1], pixels[..., 0]]

    def sample_hexagonal_grid(self, mask: np.ndarray, spacing_um: float, jitter: float = 0.3) -> np.ndarray:
        """Return the points of a jittered hexagonal grid that are inside `mask`, in random order."""
        x, y = np.meshgrid(*(np.arange(-1, size / spacing_um * 1.16 + 1) for size in self.size_um))
        positions = np.stack([x + y % 2 / 2, y * 0.866], axis=-1).reshape(-1, 2) + self.rng.random(2)
        positions = (positions + self.rng.normal(0, jitter, positions.shape)) * spacing_um
        is_inside = ((positions >= 0) & (positions < self.size_um)).all(axis=1)
        return self.rng.permutation(positions[is_inside & self.sample_plane(mask, positions)])

    def sample_boundary(self, mask: np.ndarray, spacing_um: float) -> Iterator[np.ndarray]:
        """Yield positions about `spacing_um` apart on the contours of `mask`."""
        for contour in cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            step = spacing_um / PIXEL_UM / 1.1  # a step along the edge is 1.1 pixels on average
            indices = np.arange(0, len(contour), step)
            yield from (
                contour[(indices + self.rng.normal(0, step / 6, len(indices))).astype(int) % len(contour), 0] * PIXEL_UM
            )


def compute_edge_distance(mask: np.ndarray) -> np.ndarray:
    """Return the distance in µm from each pixel of `mask` to the background."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE), 1e4) * PIXEL_UM


def blur_plane(plane: np.ndarray, sigma_um: float) -> np.ndarray:
    """Return `plane` as float32, filtered by a Gaussian with the standard deviation `sigma_um`."""
    return cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma_um / PIXEL_UM)


def compute_gradient_angle(plane: np.ndarray) -> np.ndarray:
    """Return the direction of the gradient of `plane`, in radians."""
    return np.arctan2(*np.gradient(plane))


def compute_unit_vector(angle: np.ndarray | float) -> np.ndarray:
    """Return the (x, y) unit vector at `angle`."""
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def _convert_to_fixed_point(micrometres: np.ndarray) -> list:
    """Convert `micrometres` to pixels in OpenCV's fixed-point format, with four fractional bits."""
    return (micrometres * (16 / PIXEL_UM)).astype(int).tolist()


def _convert_to_levels(stain: Stain) -> tuple[float, float]:
    return stain[0] * _LEVELS_PER_UNIT, stain[1] * _LEVELS_PER_UNIT
