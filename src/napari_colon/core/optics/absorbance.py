"""Absorbance detection. Files do not record whether their floats are absorbance or transmittance."""

import numpy as np

from napari_colon.core.optics.stains import ABSORBING_NM, can_separate_stains, fit_stains


def is_absorbance(pixels: np.ndarray, wavelengths_nm: np.ndarray | None) -> bool:
    """Return whether `pixels` (band, pixel) are optical densities. Ambiguous samples count as transmittance."""
    low, median, high = np.quantile(pixels, [0.01, 0.5, 0.995], axis=1)
    white_level = np.quantile(high, 0.8)
    if white_level > 8 or np.median(low) > 0.5 * np.median(high):
        return False  # camera counts, or no glass near zero
    if white_level > 1.35:
        return True  # too large for a transmittance
    if (low < -0.5 * high).all() and white_level > 0:
        return True  # glass only: zero-mean noise
    if len(pixels) < 4 or high.min() > 0.85 * high.max():
        return False  # the white level is the same in every band

    # Stains are additive in absorbance and in log transmittance: select the model with the smaller residual.
    is_positive = (pixels > 0.15 * median[:, None]).all(axis=0) & (pixels > 0).all(axis=0)
    if is_positive.sum() < 50:
        return False
    if wavelengths_nm is not None:
        is_absorbing = (wavelengths_nm >= ABSORBING_NM[0]) & (wavelengths_nm <= ABSORBING_NM[1])
        is_usable = is_absorbing.sum() >= 4 and can_separate_stains(wavelengths_nm[is_absorbing])
        pixels, wavelengths_nm = (pixels[is_absorbing], wavelengths_nm[is_absorbing]) if is_usable else (pixels, None)
    values = pixels[:, is_positive][:, :: 1 + is_positive.sum() // 4000].astype(float)
    absorbance_residual = values - _project_onto_two_stains(values, wavelengths_nm)
    transmittance_residual = values - np.exp(_project_onto_two_stains(np.log(values), wavelengths_nm))
    return bool(np.abs(absorbance_residual).mean() < 0.95 * np.abs(transmittance_residual).mean())


def _project_onto_two_stains(values: np.ndarray, wavelengths_nm: np.ndarray | None) -> np.ndarray:
    """Project `values` (band, pixel) onto the H&E spectra or, without wavelengths, two principal components."""
    if wavelengths_nm is None:
        basis = np.linalg.eigh(np.cov(values))[1][:, -2:]
    else:
        basis = np.linalg.qr(fit_stains(values, wavelengths_nm).spectra.T)[0]
    mean = values.mean(axis=1, keepdims=True)
    return mean + basis @ (basis.T @ (values - mean))
