"""Conversion of raw slide values to transmittance, stain amounts and RGB."""

from napari_colon.core.optics.calibration import (
    IntensityCalibration,
    crop_with_calibration,
    get_calibration,
    get_valid_bands,
    transmittance,
)
from napari_colon.core.optics.colour import can_unmix, stain_amounts, stain_fit, true_colour
from napari_colon.core.optics.stains import get_stain_spectra, render_cube, render_rgb, separate_rgb, simulate_cube
from napari_colon.core.optics.tissue import compute_tissue_mask

__all__ = [
    "IntensityCalibration",
    "can_unmix",
    "compute_tissue_mask",
    "crop_with_calibration",
    "get_calibration",
    "get_stain_spectra",
    "get_valid_bands",
    "render_cube",
    "render_rgb",
    "separate_rgb",
    "simulate_cube",
    "stain_amounts",
    "stain_fit",
    "transmittance",
    "true_colour",
]
