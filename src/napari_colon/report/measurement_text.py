"""Text formatting of lengths and areas."""

import numpy as np

from napari_colon.core.review import Measurement
from napari_colon.core.review.annotations import PixelSize
from napari_colon.core.slide import Window
from napari_colon.report.formatting import NO_VALUE


def format_measurement(measurement: Measurement | None) -> str:
    """Format a length or area with at least four significant digits, in mm from 1 mm and in mm² from 0.1 mm².

    >>> format_measurement(Measurement("length", 1234.56, "µm")), format_measurement(Measurement("area", 80, "µm²"))
    ('1.235 mm', '80 µm²')
    """
    if measurement is None:
        return NO_VALUE
    value = measurement.value
    unit: str = measurement.unit
    if unit == "µm" and value >= 1e3:
        value /= 1e3
        unit = "mm"
    elif unit == "µm²" and value >= 1e5:
        value /= 1e6
        unit = "mm²"
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.4g} {unit}"


def format_extent(window: Window, pixel_size_um: PixelSize) -> str:
    """Format the width and height of `window`.

    >>> format_extent(Window(0, 0, 100, 4000), (0.5, 0.25))
    '1 mm × 50 µm'
    """
    return " × ".join(
        format_measurement(Measurement("length", side, "µm" if pixel_size_um else "px"))
        for side in np.multiply(window.shape, pixel_size_um or 1)[::-1].tolist()
    )
