"""Synthetic stroma."""

import numpy as np

from napari_colon.core.synthetic.canvas import (
    Canvas,
    blur_plane,
    compute_edge_distance,
    compute_gradient_angle,
    compute_unit_vector,
)


def draw_stroma(canvas: Canvas, glands: np.ndarray, fibrosis: float, inflammation: float) -> None:
    """Draw collagen along the glands, capillaries, fibroblasts and inflammatory cells. Both parameters are 0-1."""
    rng = canvas.rng
    gland_distance = compute_edge_distance(~glands)
    fibre_angle = (
        compute_gradient_angle(blur_plane(np.minimum(gland_distance, 25), 3) + 9 * canvas.generate_noise(90))
        + np.pi / 2
    )
    background = np.clip(
        1 + 0.35 * canvas.generate_noise(3) + 0.3 * canvas.generate_noise(9) + 0.15 * canvas.generate_noise(40), 0, None
    )
    canvas.fill_mask(
        np.ones(canvas.shape, bool), (0.13 - 0.02 * fibrosis) * background, (0.27 + 0.12 * fibrosis) * background
    )

    fibres = [canvas.sample_hexagonal_grid(~glands, 6.5 - 2 * fibrosis, jitter=0.5)]
    for _ in range(3 + round(3 * fibrosis)):
        fibres.append(
            fibres[-1]
            + 3
            * compute_unit_vector(canvas.sample_plane(fibre_angle, fibres[-1]) + rng.normal(0, 0.35, len(fibres[0])))
        )
    for fibre in np.stack(fibres, axis=1):
        strength = rng.uniform(0.8, 1.5) if rng.random() < 0.65 else 0.15  # a fibre, or a cleft between fibres
        canvas.draw_polyline(fibre, rng.uniform(0.5, 1.1), (0.17 * strength, (0.4 + 0.12 * fibrosis) * strength))

    for position in canvas.sample_hexagonal_grid(gland_distance > 7, 70, jitter=0.5):
        _draw_capillary(canvas, position, float(canvas.sample_plane(fibre_angle, position)))
    for position in canvas.sample_hexagonal_grid(gland_distance > 1.5, 21.5 - 9 * fibrosis, jitter=0.5):
        angle = float(canvas.sample_plane(fibre_angle, position)) + rng.normal(0, 0.2)
        canvas.draw_ellipse(position, rng.uniform(7, 15), rng.uniform(1.6, 3.4), angle, (rng.uniform(0.6, 1.3), 0.45))
    is_inflamed = canvas.generate_noise(45) + canvas.generate_noise(6) > 1.6 - 3 * inflammation
    for position in canvas.sample_hexagonal_grid(is_inflamed & (gland_distance > 2.5), 8.5, jitter=0.35):
        size = rng.uniform(3, 5.4)
        angle = rng.uniform(0, np.pi)
        if rng.random() < 0.35:  # a plasma cell, with an eccentric nucleus
            canvas.draw_ellipse(
                position + 1.5 * compute_unit_vector(angle), size + 4, size + 1.5, angle, (0.38, rng.uniform(0.4, 0.7))
            )
        canvas.draw_ellipse(position, size * rng.uniform(1, 1.35), size * 0.9, angle, (rng.uniform(0.65, 1.4), 0.5))


def _draw_capillary(canvas: Canvas, position: np.ndarray, angle: float) -> None:
    rng = canvas.rng
    length = rng.uniform(9, 22)
    canvas.draw_ellipse(position, length + 2, 9, angle, (0.25, 0.55))
    canvas.draw_ellipse(position, length, 7, angle, (0.02, 0.05))
    for offset in rng.uniform(-0.3, 0.3, rng.integers(1, 5)):
        canvas.draw_ellipse(
            position + offset * length * compute_unit_vector(angle),
            5.5,
            rng.uniform(3, 5),
            rng.uniform(0, np.pi),
            (0.08, 1.15),
        )
