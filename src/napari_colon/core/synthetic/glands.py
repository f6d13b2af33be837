"""Random gland masks."""

import cv2
import numpy as np
from scipy import ndimage

from napari_colon.core.synthetic.canvas import PIXEL_UM, Canvas, blur_plane, compute_edge_distance, compute_unit_vector


def generate_crypt_mask(
    canvas: Canvas, spacing_um: float, radius_um: float, length_um: float, gap_um: float
) -> np.ndarray:
    """Return a mask of crypts, at least `gap_um` apart. `length_um` elongates them, as in an oblique section."""
    rng = canvas.rng
    mean_angle = rng.uniform(0, np.pi)
    centre_lines = np.zeros(canvas.shape, np.uint8)
    radii = np.zeros(canvas.shape, np.float32)
    for position in canvas.sample_hexagonal_grid(np.ones(canvas.shape, bool), spacing_um, jitter=0.07):
        half_length = length_um * rng.uniform(0.1, 1) / 2
        angle, bend = mean_angle + rng.normal(0, 0.35), rng.normal(0, 0.25)
        line = (
            np.array(
                [
                    position - half_length * compute_unit_vector(angle - bend),
                    position,
                    position + half_length * compute_unit_vector(angle + bend),
                ]
            )
            / PIXEL_UM
        )
        cv2.polylines(centre_lines, [line.astype(np.int32)], False, 1)
        cv2.polylines(radii, [line.astype(np.int32)], False, radius_um * rng.uniform(0.8, 1.15))
    distance, nearest = ndimage.distance_transform_edt(centre_lines == 0, return_indices=True)
    nearest_radius = radii[tuple(nearest)]
    borders = cv2.morphologyEx(nearest_radius, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    inside = (distance * PIXEL_UM < nearest_radius + 1.6 * canvas.generate_noise(35)) & (
        compute_edge_distance(~borders) > gap_um / 2
    )
    return _open_mask(inside, radius_um * 0.62)


def generate_fused_gland_mask(canvas: Canvas) -> np.ndarray:
    """Return a mask of fused, angular glands and small tumour nests."""
    field = canvas.generate_noise(95) + 0.28 * canvas.generate_noise(30) + 0.06 * canvas.generate_noise(10)
    fused = _open_mask(np.abs(field) > np.quantile(np.abs(field), 0.33), 10)
    nests = _open_mask((canvas.generate_noise(26) > 0.9) & (compute_edge_distance(~fused) > 8), 8)
    return fused | nests


def _open_mask(mask: np.ndarray, radius_um: float) -> np.ndarray:
    """Return the smoothed morphological opening of `mask` by a disc of `radius_um`."""
    return blur_plane(compute_edge_distance(compute_edge_distance(mask) <= radius_um) < radius_um, 1.5) > 0.5
