"""The features of `texture`: the covariance of local shape measures at four scales, and spectral features.

Each pixel gets 18 rotation-invariant measures. A block is described by their means and the matrix logarithm of their
covariance, pooled over the surrounding tissue.
"""

from functools import partial
from itertools import combinations_with_replacement

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.method import Features
from napari_colon.core.methods.tile_reader import TileReader, split_into_blocks
from napari_colon.core.optics.stains import RGB_DENSITY, can_separate_stains, compute_optical_density, get_stain_spectra
from napari_colon.core.texture.blocks import BLOCK_SIZE

_REDUCTIONS = (1, 2, 4, 8)
_SIGMAS_PX = {"fine": 0.8, "broad": 2.0}
_SHAPES = ("edges", "hollows", "spots", "ridges", "edge_bend", "order", "activity")
_MEASURES = (*(f"{sigma}_{shape}" for sigma in _SIGMAS_PX for shape in _SHAPES), "alignment", "stain", "mass", "eosin")
_IS_RATIO = np.array([name.endswith(("order", "alignment")) for name in _MEASURES])
_STAIN = _MEASURES.index("stain")
_EOSIN = _MEASURES.index("eosin")
_SPECTRAL = ("density", "recorded", "in_dense_parts", "own_variation")
_MAX_BANDS = 128
"""Above this count, adjacent bands are averaged."""
_EPSILON = 1e-4


def _get_feature_names(acquisition: AcquisitionSettings) -> list[str]:
    shapes = [*_MEASURES[:_STAIN], *(f"{a}_with_{b}" for a, b in combinations_with_replacement(_MEASURES, 2))]
    bands = [
        acquisition.get_band_name(band_group[0]).split(" (")[0].replace(" ", "")
        for band_group in _group_bands(acquisition.band_count)
    ]
    return [
        *(f"{shape}_x{reduction}" for reduction in _REDUCTIONS for shape in shapes),
        *(f"{name}_{band}" for name in _SPECTRAL for band in bands),
    ]


def _group_bands(bands: int) -> list[np.ndarray]:
    return np.array_split(np.arange(bands), min(bands, _MAX_BANDS))


def _compute_block_features(reader: TileReader, context_sigma: float) -> np.ndarray:
    """Return (block row, block column, feature), pooled with a Gaussian of `context_sigma` blocks."""

    def pool_context(values: np.ndarray) -> np.ndarray:
        weights = (reader.tissue + 1e-9).reshape(*reader.grid, *[1] * (values.ndim - 2))
        smooth_grid = partial(gaussian_filter, sigma=context_sigma, mode="constant", truncate=2, axes=(0, 1))
        return smooth_grid(values * weights) / smooth_grid(weights)

    densities = compute_optical_density(reader.read_transmittance())
    stain = densities.mean(axis=0)
    eosin = np.tensordot(_compute_eosin_weights(reader.imaging), densities, 1)
    spectra = _compute_spectral_features(
        reader.illumination, *map(pool_context, _compute_spectral_moments(densities, stain))
    )
    parts = []
    units = None
    for reduction in _REDUCTIONS:
        means, products = map(
            pool_context, _compute_block_moments(_compute_measures(stain, eosin), BLOCK_SIZE // reduction, reader.shape)
        )
        covariance = products - means[..., :, None] * means[..., None, :]
        if units is None:  # Normalise by the stain's contrast, for invariance to staining intensity.
            spread = np.sqrt(np.maximum(np.diagonal(covariance, axis1=2, axis2=3), _EPSILON))
            units = np.where(_IS_RATIO, 1, spread[..., [_STAIN]])
            units[..., _EOSIN] = spread[..., _EOSIN]
        values, vectors = np.linalg.eigh(covariance / (units[..., :, None] * units[..., None, :]))
        logarithm = (vectors * np.log(np.maximum(values, 0) + 1e-3)[..., None, :]) @ vectors.swapaxes(2, 3)
        parts += [(means / units)[..., :_STAIN], logarithm[..., *np.triu_indices(len(_MEASURES))]]
        stain = cv2.pyrDown(stain)
        eosin = cv2.pyrDown(eosin)
    return np.concatenate([*parts, spectra], axis=2, dtype=np.float32)


def _compute_eosin_weights(acquisition: AcquisitionSettings) -> np.ndarray:
    """Return the band weights of eosin or, where the stains are not separable, of the spectral slope."""
    wavelengths = np.array(acquisition.wavelengths_nm or ())
    if acquisition.is_rgb or can_separate_stains(wavelengths):
        return np.linalg.pinv(RGB_DENSITY if acquisition.is_rgb else get_stain_spectra(wavelengths))[:, 1].astype(
            np.float32
        )
    return (
        np.arange(acquisition.band_count, dtype=np.float32) * 2 - acquisition.band_count + 1
    ) / acquisition.band_count**2


def _blur_plane(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (2 * int(3 * sigma + 0.5) + 1,) * 2, sigma)


def _compute_measures(stain: np.ndarray, eosin: np.ndarray) -> np.ndarray:
    """Return `_MEASURES` as (measure, row, column), from the first two derivatives and the structure tensor."""
    measures = []
    alignments = []
    for sigma in _SIGMAS_PX.values():
        smooth = _blur_plane(stain, sigma)
        x, y = (cv2.Sobel(smooth, -1, *order, scale=sigma / 8) for order in ((1, 0), (0, 1)))
        xx, yy, xy = (cv2.Sobel(smooth, -1, *order, scale=sigma**2 / 4) for order in ((2, 0), (0, 2), (1, 1)))
        energy = x * x + y * y + 1e-8
        axial = x * x - y * y
        diagonal = 2 * x * y
        local_energy, local_axial, local_diagonal = (
            _blur_plane(component, 2 * sigma) for component in (energy, axial, diagonal)
        )
        measures += [
            np.sqrt(energy),
            xx + yy,
            np.abs(xx + yy),
            np.sqrt((xx - yy) ** 2 + 4 * xy**2),
            ((xx - yy) * axial + 2 * xy * diagonal) / energy,
            np.sqrt(local_axial**2 + local_diagonal**2) / local_energy,
            np.sqrt(local_energy),
        ]
        alignments.append((local_axial * axial + local_diagonal * diagonal) / (local_energy * energy))
    return np.array([*measures, alignments[0], stain, _blur_plane(stain, 4), eosin])


def _compute_block_moments(measures: np.ndarray, side: int, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's mean of the measures, and of their pairwise products."""
    blocks = split_into_blocks(measures, side, shape)
    blocks = blocks.reshape(*blocks.shape[:3], -1)
    return blocks.mean(axis=3), blocks @ blocks.swapaxes(2, 3) / side**2


def _compute_spectral_moments(densities: np.ndarray, stain: np.ndarray) -> list[np.ndarray]:
    """Return each block's mean density, squared density and product with `stain`, for each band and then `stain`."""
    stain_blocks = split_into_blocks(stain)
    moments = []
    for plane in (*(densities[band_group].mean(axis=0) for band_group in _group_bands(len(densities))), stain):
        blocks = split_into_blocks(plane)
        products = [np.einsum("ijkl,ijkl->ij", blocks, other) / BLOCK_SIZE**2 for other in (blocks, stain_blocks)]
        moments.append([blocks.mean(axis=(2, 3)), *products])
    return list(np.moveaxis(np.array(moments, float), 0, -1))


def _compute_spectral_features(
    illumination: np.ndarray, means: np.ndarray, squares: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """Return `_SPECTRAL` per band: calibrated and raw mean density, and the slope and residual against `stain`."""
    variance = squares - means**2
    covariance = products - means * means[..., -1:]
    slope = covariance / (variance[..., -1:] + _EPSILON)
    residual = np.sqrt(np.maximum(variance - slope * covariance, 0) / (variance[..., -1:] + _EPSILON))
    recorded = (
        means[..., :-1]
        - means[..., -1:]
        - np.log10([illumination[band_group].mean() for band_group in _group_bands(len(illumination))])
    )
    return np.concatenate([means[..., :-1], recorded, slope[..., :-1], residual[..., :-1]], axis=2)


MULTISCALE = Features(
    "multiscale",
    _get_feature_names,
    partial(_compute_block_features, context_sigma=1.5),
    margin=5,
    painted=Features(
        "block-multiscale", _get_feature_names, partial(_compute_block_features, context_sigma=0.4), margin=3
    ),
)
