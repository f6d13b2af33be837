"""Detection of a uniform border, as added by a screenshot, a figure export or a camera driver."""

from typing import NamedTuple

import numpy as np

from napari_colon.core.slide import Slide, Window

_MAX_WIDTH_PX = 256
_MAX_NESTED_BORDERS = 3
_MAX_SAMPLES_PER_LINE = 1024
_NOISE_TOLERANCE = 0.08
"""The maximum deviation within a border, as a fraction of the intensity range. It allows for JPEG ringing."""
_MIN_STEP_RATIO = 3
"""The minimum ratio of the intensity step at a border's inner edge to the deviation within the border."""


class _Edge(NamedTuple):
    intensity: float
    uniform_width: int
    """The number of lines, from the outside, that have `intensity`."""
    border_width: int
    """The number of those lines that precede an intensity step; 0 if there is no step."""


def find_content_window(slide: Slide) -> Window:
    """Return the window of `slide` that excludes its border, which may be on any subset of the four sides.

    A border consists of uniform lines that end in a straight intensity step; glass ends at the tissue's irregular
    outline, and is not a border. Pyramidal slides are not examined.
    """
    window = full_window = Window(0, 0, *slide.shape)
    if slide.levels:
        return full_window
    for _ in range(_MAX_NESTED_BORDERS + 1):
        top, bottom, left, right = _measure_border_widths(slide.crop(window))
        if max(top + bottom, left + right) <= 1:  # Ordinary fields often have a one-pixel cropping artefact.
            return window
        window = Window(window.top + top, window.left + left, window.height - top - bottom, window.width - left - right)
    return full_window  # A stripe pattern.


def _measure_border_widths(slide: Slide) -> list[int]:
    """Return the widths of the outermost border: top, bottom, left, right."""
    edges = [_measure_edge(slide, axis, is_far_side) for axis in (0, 1) for is_far_side in (False, True)]
    bordered_edges = [edge for edge in edges if edge.border_width]

    def infer_width(edge: _Edge) -> int:
        """Where a white border adjoins white glass there is no step, so use the width of a matching side."""
        widths = (other.border_width for other in bordered_edges if other.intensity == edge.intensity)
        return min((width for width in widths if width <= edge.uniform_width), default=0)

    return [edge.border_width or infer_width(edge) for edge in edges]


def _measure_edge(slide: Slide, axis: int, is_far_side: bool) -> _Edge:
    line_count = min(slide.shape[axis] // 3, _MAX_WIDTH_PX) + 1
    start = slide.shape[axis] - line_count if is_far_side else 0
    across = slice(start, start + line_count)
    along = slice(None, None, 1 + slide.shape[1 - axis] // _MAX_SAMPLES_PER_LINE)
    bands = slice(slide.bands // 6, None, max(slide.bands // 3, 1))
    strip = np.asarray(slide.data[bands, along, across] if axis else slide.data[bands, across, along], float)
    lines = np.where(np.abs(strip) < 1e30, strip, 0).mean(axis=0)  # NaN and no-data values count as black.
    lines = lines.T if axis else lines
    lines = lines[::-1] if is_far_side else lines

    intensity = float(np.median(lines[0]))
    deviations = np.abs(lines - intensity)
    tolerance = _NOISE_TOLERANCE * np.ptp(lines)
    if np.quantile(deviations[0], 0.95) > tolerance:
        return _Edge(intensity, 0, 0)
    median_deviations, peak_deviations = np.quantile(deviations, [0.5, 0.95], axis=1)
    noise = np.maximum.accumulate(peak_deviations)
    is_uniform = noise <= tolerance
    step_indices = np.flatnonzero(is_uniform[:-1] & (median_deviations[1:] > _MIN_STEP_RATIO * noise[:-1]))
    return _Edge(intensity, int(is_uniform.sum()), int(step_indices[0]) + 1 if step_indices.size else 0)
