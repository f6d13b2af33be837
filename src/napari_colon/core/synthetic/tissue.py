"""The three tissue architectures. Each function draws on a canvas and returns the gland mask, including lumina."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from napari_colon.core.synthetic.canvas import (
    Canvas,
    blur_plane,
    compute_edge_distance,
    compute_gradient_angle,
    compute_unit_vector,
)
from napari_colon.core.synthetic.glands import generate_crypt_mask, generate_fused_gland_mask
from napari_colon.core.synthetic.stroma import draw_stroma


def draw_benign_tissue(canvas: Canvas) -> np.ndarray:
    """Draw evenly spaced round crypts with goblet cells and one basal row of small nuclei."""
    rng = canvas.rng
    radius = rng.uniform(39, 46)
    glands = generate_crypt_mask(canvas, 2 * radius + rng.uniform(24, 32), radius, rng.uniform(10, 35), gap_um=12)
    draw_stroma(canvas, glands, fibrosis=0.1, inflammation=rng.uniform(0.5, 0.75))
    depth_um, inward_angle = _draw_cytoplasm(canvas, glands, 0.3, 0.45)
    height = np.minimum(ndimage.maximum_filter(depth_um, 121) - 5, radius * 0.85)

    for min_depth, spacing, probability in (19, 9.5, 0.8), (24, 9.0, 0.55):
        for position in canvas.sample_boundary(depth_um > min_depth, spacing):
            if rng.random() < probability:
                angle = float(canvas.sample_plane(inward_angle, position))
                mucin_gain = rng.uniform(0.6, 1.5)
                length, width = rng.uniform(15, 24), rng.uniform(6.5, 10)
                canvas.draw_ellipse(position, length + 1.6, width + 1.6, angle, (0.4, 0.45))
                canvas.draw_ellipse(position, length, width, angle, (0.13 * mucin_gain, 0.12 * mucin_gain))
    for position in canvas.sample_boundary(depth_um > 4.6, 4.1):
        angle = float(canvas.sample_plane(inward_angle, position)) + rng.normal(0, 0.25)
        position = position + rng.normal(0, 0.8) * compute_unit_vector(angle)
        canvas.draw_nucleus(position, rng.uniform(5.5, 9), rng.uniform(3.4, 4.8), angle, rng.uniform(0.85, 1.4))
    _draw_lumen(canvas, glands & (depth_um > np.maximum(height, 25) + 0.7 * canvas.generate_noise(6)))
    return glands


def draw_neoplastic_tissue(canvas: Canvas) -> np.ndarray:
    """Draw crowded, elongated, mucin-depleted glands with stratified pencillate nuclei and preserved polarity."""
    rng = canvas.rng
    radius = rng.uniform(52, 60)
    glands = generate_crypt_mask(canvas, 2 * radius + rng.uniform(22, 32), radius, rng.uniform(90, 130), gap_um=11)
    draw_stroma(canvas, glands, fibrosis=0.2, inflammation=rng.uniform(0.65, 0.9))
    depth_um, inward_angle = _draw_cytoplasm(canvas, glands, 0.28, 0.56)

    for position in canvas.sample_boundary(depth_um > 31, 13):
        if rng.random() < 0.22:
            canvas.draw_ellipse(
                position,
                rng.uniform(8, 15),
                rng.uniform(5, 8),
                float(canvas.sample_plane(inward_angle, position)),
                (0.14, 0.16),
            )
    for min_depth, spacing in (24, 17), (18, 6.5), (12.5, 4.6), (7.5, 4.0):
        for position in canvas.sample_boundary(depth_um > min_depth, spacing):
            angle = float(canvas.sample_plane(inward_angle, position)) + rng.normal(0, 0.09)
            position = position + rng.normal(0.5, 1.6) * compute_unit_vector(angle)
            canvas.draw_nucleus(position, rng.uniform(10, 17), rng.uniform(2.8, 4.2), angle, rng.uniform(0.75, 1.4))
    height = np.clip(ndimage.maximum_filter(depth_um, 101) - 5, 33, radius * 0.8)
    _draw_lumen(canvas, depth_um > height + 1.2 * canvas.generate_noise(14) + 0.4 * canvas.generate_noise(4))
    return glands


def draw_carcinoma_tissue(canvas: Canvas) -> np.ndarray:
    """Draw fused glands in fibrous stroma, with large pleomorphic nuclei and irregular lumina that contain debris."""
    rng = canvas.rng
    glands = generate_fused_gland_mask(canvas)
    draw_stroma(canvas, glands, fibrosis=rng.uniform(0.8, 1), inflammation=rng.uniform(0.3, 0.45))
    gland_depth_um = compute_edge_distance(glands)
    edge_noise = canvas.generate_noise(5)
    holes = (gland_depth_um > 20) & (canvas.generate_noise(28) + 0.15 * edge_noise > 0.8)
    slits = (gland_depth_um > 17) & (
        np.abs(canvas.generate_noise(42) + 0.05 * edge_noise) < 0.045 * canvas.generate_noise(35) + 0.02
    )
    lumina = blur_plane(holes | slits, 0.8) > 0.5
    depth_um, inward_angle = _draw_cytoplasm(canvas, glands & ~holes, 0.31, 0.48)

    nucleus_angle = inward_angle + 0.8 * canvas.generate_noise(30)
    for position in (
        *canvas.sample_boundary(gland_depth_um > 6, 17),
        *canvas.sample_hexagonal_grid(depth_um > 4, 8.9, jitter=0.33),
    ):
        width = float(np.clip(rng.lognormal(np.log(5.5), 0.3), 2.6, 11))
        length = min(width * rng.uniform(1.3, 2.8), 19)
        angle = float(canvas.sample_plane(nucleus_angle, position)) + rng.normal(0, 0.35)
        haematoxylin = rng.uniform(0.8, 1.8)
        canvas.draw_nucleus(position, length, width, angle, haematoxylin)
        if width > 5.5 and rng.random() < 0.5:  # vesicular, with a nucleolus
            canvas.draw_ellipse(position, length - 2.2, width - 2.2, angle, (haematoxylin * 0.5, 0.35))
            canvas.draw_ellipse(position + rng.normal(0, 0.7, 2), 2.4, 2, angle, (1.3, 0.8))
    for position in canvas.sample_hexagonal_grid(
        (depth_um > 9) & (canvas.generate_noise(40) > -0.5), 14, jitter=0.6
    ):  # discohesion
        angle = float(canvas.sample_plane(nucleus_angle, position)) + rng.normal(0, 0.4)
        canvas.draw_ellipse(position, rng.uniform(4, 14), rng.uniform(1.1, 2.2), angle, (0.07, 0.12))
    canvas.fill_mask(lumina, 0.02, 0.04)
    for position in canvas.sample_hexagonal_grid(
        (compute_edge_distance(lumina) > 2.5) & (canvas.generate_noise(14) > -0.2), 3.2, jitter=0.5
    ):
        stain = (1.4, 0.5) if rng.random() < 0.2 else (0.2, rng.uniform(0.3, 0.8))
        canvas.draw_ellipse(position, rng.uniform(2, 6), rng.uniform(1.8, 3.6), rng.uniform(0, np.pi), stain)
    return glands


def _draw_cytoplasm(
    canvas: Canvas, cells: np.ndarray, haematoxylin: float, eosin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the mask `cells` with columnar cells. Return the distance to its edge in µm, and the inward angle."""
    depth_um = compute_edge_distance(cells)
    nearest_edge = tuple(ndimage.distance_transform_edt(cells, return_distances=False, return_indices=True))
    columns = blur_plane(canvas.generate_noise(2.2)[nearest_edge], 0.6)  # constant along the basement membrane's normal
    stain_gain = 1 + 0.16 * columns + 0.07 * canvas.generate_noise(5) + 0.08 * canvas.generate_noise(50)
    canvas.fill_mask(
        ~cells & (compute_edge_distance(~cells) < 0.9 * canvas.generate_noise(30) + 0.6), 0.04, 0.08
    )  # retraction
    canvas.fill_mask(cells, haematoxylin * stain_gain * (1 + 0.35 * np.exp(-depth_um / 10)), eosin * stain_gain)
    return depth_um, compute_gradient_angle(blur_plane(depth_um, 2.5))


def _draw_lumen(canvas: Canvas, lumen: np.ndarray) -> None:
    """Fill the mask `lumen` with sparse mucus, and draw a brush border around it."""
    canvas.fill_mask(compute_edge_distance(~lumen) < 1.5, 0.36, 0.62)
    mucus = np.clip(canvas.generate_noise(14) + 0.6 * canvas.generate_noise(3) - 0.5, 0, 1.5)
    canvas.fill_mask(lumen, 0.05 * mucus, 0.07 * mucus)


ARCHITECTURES: dict[str, Callable[[Canvas], np.ndarray]] = {
    "benign": draw_benign_tissue,
    "neoplasia": draw_neoplastic_tissue,
    "carcinoma": draw_carcinoma_tissue,
}
