"""Flat-field estimation: uneven illumination as a quadratic surface of optical density.

The surface is fitted only to glass, or to the spectrally neutral component of the density, so that it excludes tissue.
"""

import numpy as np
from numpy.polynomial.polynomial import polygrid2d, polyvander2d

from napari_colon.core.optics.region_reader import Patch

_CELLS_PER_SIDE = 8
_QUADRATIC_TERMS = np.add.outer(range(3), range(3)) <= 2


def compute_illumination(surface: np.ndarray, patch: Patch) -> np.ndarray:
    """Return the relative illumination (row, column), from 0 to 1, at the pixels of `patch`."""
    return np.power(10, -polygrid2d(patch.rows, patch.columns, surface), dtype=np.float32)


def estimate_shading(densities: Patch, spectra: np.ndarray | None) -> np.ndarray | None:
    """Return the surface's (3, 3) coefficients, or None for even illumination. `spectra` are the stains', if known."""
    if min(densities.values.shape[1:]) < 4 * _CELLS_PER_SIDE:
        return None
    rows, columns = np.meshgrid(densities.rows, densities.columns, indexing="ij")
    design_matrix = _split_into_cells(polyvander2d(rows, columns, (2, 2))[..., _QUADRATIC_TERMS.ravel()]).mean(axis=1)
    mean_density = _split_into_cells(densities.values.mean(axis=0))
    min_density, low_density = np.quantile(mean_density, [0.05, 0.3], axis=1)
    # Glass: uniform, low density.
    coefficients = _fit_surface(design_matrix, low_density, (low_density - min_density < 0.012) & (low_density < 0.35))
    if coefficients is None and spectra is not None and spectra.shape[1] >= 6:
        neutral_weights = np.linalg.pinv(np.vstack([spectra, np.ones(spectra.shape[1])]).T)[2]
        neutral_density = np.median(_split_into_cells(np.tensordot(neutral_weights, densities.values, 1)), axis=1)
        coefficients = _fit_surface(design_matrix, neutral_density, np.ones(len(design_matrix), bool))
    if coefficients is None or np.ptp(design_matrix @ coefficients) < 0.02:
        return None
    surface = np.zeros((3, 3))
    surface[_QUADRATIC_TERMS] = coefficients
    surface[0, 0] -= (design_matrix @ coefficients).min()
    return surface


def _split_into_cells(grid: np.ndarray) -> np.ndarray:
    """Reshape (row, column, ...) to (cell, pixel, ...)."""
    height, width = grid.shape[0] // _CELLS_PER_SIDE, grid.shape[1] // _CELLS_PER_SIDE
    cells = grid[: height * _CELLS_PER_SIDE, : width * _CELLS_PER_SIDE].reshape(
        _CELLS_PER_SIDE, height, _CELLS_PER_SIDE, width, *grid.shape[2:]
    )
    return cells.swapaxes(1, 2).reshape(_CELLS_PER_SIDE**2, height * width, *grid.shape[2:])


def _fit_surface(design_matrix: np.ndarray, cell_densities: np.ndarray, is_usable: np.ndarray) -> np.ndarray | None:
    """Fit the usable cells by least squares. Return None if the fit is poorly constrained or its residual is large."""
    if is_usable.sum() < 16 or np.linalg.matrix_rank(design_matrix[is_usable]) < design_matrix.shape[1]:
        return None
    pseudo_inverse = np.linalg.pinv(design_matrix[is_usable])
    coefficients = pseudo_inverse @ cell_densities[is_usable]
    is_constrained = np.linalg.norm(design_matrix @ pseudo_inverse, axis=1).max() < 3
    residual_sd = np.std(design_matrix[is_usable] @ coefficients - cell_densities[is_usable])
    return coefficients if is_constrained and residual_sd < 0.08 * np.ptp(design_matrix @ coefficients) else None
