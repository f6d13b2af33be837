"""Conversion of wavelengths to nm and of pixel sizes to µm, with placeholder values rejected."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_UNIT_LENGTHS_UM = {
    name: length
    for length, names in {
        1e-6: "pm picometer picometre",
        1e-4: "å a angstrom",
        1e-3: "nm nanometer nanometre",
        1: "um µm μm \ufffdm \\u00b5m micron micrometer micrometre",
        1e3: "mm millimeter millimetre",
        1e4: "cm centimeter centimetre",
        25400: "in inch inche",
        1e6: "m meter metre",
    }.items()
    for name in names.split()
}
_MISSING_UNITS = ("", "unknown", "none", "1")
_PRINT_DPI = (72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200)


class PixelSides(NamedTuple):
    """The sides of a pixel in µm."""

    height: float
    width: float

    @property
    def square_size_um(self) -> float | None:
        """The mean side, or None if the sides differ by over 10%."""
        return round((self.width + self.height) / 2, 9) if 0.9 < self.height / self.width < 1.1 else None


def get_unit_length_um(unit: str) -> float | None:
    """Return the length of `unit` in µm, or None if it is not a unit of length."""
    return _UNIT_LENGTHS_UM.get(unit.strip().lower().removesuffix("s"))


def convert_wavelengths(values: ArrayLike, unit: str | None = None) -> np.ndarray | None:
    """Return `values` in nm, or None if they are not wavelengths.

    Without a `unit` they are nm only if the first is between 300 and 1,100.
    """
    numbers = np.asarray(values, dtype=float).ravel()
    if not numbers.size or not np.all(np.isfinite(numbers) & (numbers > 0)):
        return None
    if (unit or "").strip().lower() in _MISSING_UNITS:
        return numbers if 300 <= numbers[0] <= 1100 else None
    unit_length = get_unit_length_um(unit or "")
    return np.round(numbers * unit_length * 1000, 6) if unit_length else None


def convert_pixel_sides(
    x_size: float | str | None, y_size: float | str | None = None, unit: str = "um", y_unit: str | None = None
) -> PixelSides | None:
    """Return the sides of a pixel in µm, or None for a placeholder."""
    x_unit_length, y_unit_length = get_unit_length_um(unit), get_unit_length_um(y_unit or unit)
    if not x_size or not x_unit_length or not y_unit_length:
        return None
    width = float(x_size) * x_unit_length
    height = float(y_size) * y_unit_length if y_size else width
    if not (0.001 < width < 1000 and 0.001 < height < 1000):
        return None
    is_print_resolution = np.isclose(25400 / width, _PRINT_DPI, rtol=0.002).any()
    return None if is_print_resolution else PixelSides(round(height, 9), round(width, 9))


def convert_resolution(
    x_resolution: float, y_resolution: float, unit: str, y_unit: str | None = None
) -> PixelSides | None:
    """Return the pixel sides in µm from pixels per unit, or None for the resolution of a screen or a printer."""
    if not (x_resolution > 0 and y_resolution > 0):
        return None
    sides = convert_pixel_sides(1 / float(x_resolution), 1 / float(y_resolution), unit, y_unit)
    return sides if sides and (max(sides) < 20 or get_unit_length_um(unit) == 1) else None
