"""The acquisition settings of a model's slides, and the conversion of other slides to them."""

from dataclasses import dataclass

import numpy as np

from napari_colon.core.classification import MissingMetadata
from napari_colon.core.errors import InputError
from napari_colon.core.optics import can_unmix
from napari_colon.core.slide import Slide

_WAVELENGTH_TOLERANCE_NM = 1.0
SCALE_TOLERANCE = 1.1
"""Pixel sizes whose ratio is below this are treated as equal."""
MAX_UPSAMPLING = 1.5


class AcquisitionMismatchError(InputError):
    """A slide cannot be converted to a model's settings. The message is a sentence without the slide's name."""

    def __init__(self, message: str, missing: MissingMetadata | None = None) -> None:
        super().__init__(message)
        self.missing = missing


@dataclass(frozen=True)
class AcquisitionSettings:
    band_count: int
    is_rgb: bool = False
    wavelengths_nm: tuple[float, ...] | None = None
    pixel_size_um: float | None = None
    has_white_reference: bool = False
    """Whether a white reference has corrected for the illumination spectrum."""

    @classmethod
    def from_slide(cls, slide: Slide) -> AcquisitionSettings:
        wavelengths = None if slide.wavelengths_nm is None else tuple(slide.wavelengths_nm.tolist())
        return cls(slide.bands, slide.is_rgb, wavelengths, slide.pixel_size_um, slide.white is not None)

    def __str__(self) -> str:
        span = f" of {min(self.wavelengths_nm):g}-{max(self.wavelengths_nm):g} nm" if self.wavelengths_nm else ""
        noun = "bands" if self.band_count > 1 else "band"
        return "colour (3 bands)" if self.is_rgb else f"{self.band_count} {noun}{span}"

    def get_band_name(self, band: int) -> str:
        """Return the display name of the zero-based `band`."""
        if self.is_rgb:
            return ("red", "green", "blue")[band]
        return f"band {band + 1}" + (f" ({self.wavelengths_nm[band]:.0f} nm)" if self.wavelengths_nm else "")

    def compute_scale(self, other: AcquisitionSettings) -> float:
        """Return the number of `other`'s pixels per pixel of these settings; 1 within `SCALE_TOLERANCE`."""
        if self.pixel_size_um is None:
            return 1.0
        if other.pixel_size_um is None:
            raise AcquisitionMismatchError(
                f"Its pixel size is unknown, and must be matched to {self.pixel_size_um:.3g} µm.", "pixel_size"
            )
        scale = self.pixel_size_um / other.pixel_size_um
        if scale < 1 / MAX_UPSAMPLING:
            raise AcquisitionMismatchError(
                f"Its pixels ({other.pixel_size_um:.3g} µm) are too coarse to show the texture of "
                f"{self.pixel_size_um:.3g} µm ones. Use a higher magnification."
            )
        return 1.0 if 1 / SCALE_TOLERANCE < scale < SCALE_TOLERANCE else scale

    def check_white_reference(self, other: AcquisitionSettings) -> None:
        """Require a white reference on both sides or neither: corrected and raw spectra are not comparable."""
        if other.has_white_reference != self.has_white_reference:
            slide_has, training_has = ("a", "none") if other.has_white_reference else ("no", "one")
            raise AcquisitionMismatchError(
                f"It has {slide_has} white reference, where the training slides have {training_has}."
            )

    def needs_rgb_rendering(self, slide: Slide) -> bool:
        """Return whether these settings are RGB and `slide` is an H&E cube, which can be rendered as RGB."""
        return self.is_rgb and not slide.is_rgb and can_unmix(slide)

    def compute_band_weights(self, other: AcquisitionSettings, bands: list[int]) -> np.ndarray:
        """Return the (len(bands), other.bands) weights that linearly interpolate `bands` from `other`'s bands."""
        mismatch_message = f"It has {other}, where {self} is needed."
        if self.wavelengths_nm is None or other.wavelengths_nm is None:
            if other.wavelengths_nm is None and other.band_count > 1 and not other.is_rgb and self.wavelengths_nm:
                raise AcquisitionMismatchError(
                    f"Its wavelengths are unknown, and must be matched to {self}.", "wavelengths"
                )
            if (other.band_count, other.is_rgb) != (self.band_count, self.is_rgb):
                raise AcquisitionMismatchError(
                    mismatch_message,
                    "wavelengths" if self.is_rgb and other.band_count > 3 and not other.wavelengths_nm else None,
                )
            return np.eye(self.band_count, dtype=np.float32)[bands]
        target_nm = np.array(self.wavelengths_nm)
        source_nm = np.array(other.wavelengths_nm)
        max_distance_nm = max(float(np.median(np.diff(np.sort(target_nm)))) if self.band_count > 1 else 0, 5.0)
        distance = np.abs(target_nm[bands, None] - source_nm)
        is_in_range = (target_nm[bands] > source_nm.min() - _WAVELENGTH_TOLERANCE_NM) & (
            target_nm[bands] < source_nm.max() + _WAVELENGTH_TOLERANCE_NM
        )
        if not np.all(is_in_range & (distance.min(axis=1) <= max_distance_nm)):
            raise AcquisitionMismatchError(mismatch_message)
        order = np.argsort(source_nm)
        identity = np.eye(other.band_count)
        weights = np.array([np.interp(target_nm[bands], source_nm[order], row[order]) for row in identity]).T
        is_exact_match = distance.min(axis=1, keepdims=True) < _WAVELENGTH_TOLERANCE_NM
        return np.where(is_exact_match, identity[distance.argmin(axis=1)], weights).astype(np.float32)
