"""Text formatting of results, shared by the panel, the command line and the reports."""

import math

from napari_colon.core.classification import Classification
from napari_colon.core.overlap import SCORE_NAMES, Overlap
from napari_colon.core.slide import Slide, Window

NO_VALUE = "–"
PIXEL_SIZE_SOURCES = {"user": "as given", "file": "from the file", "estimate": "estimated from the tissue"}


def format_percent(fraction: float | None, digits: int = 0) -> str:
    """Format a fraction as a percentage.

    >>> format_percent(0.9412, 1), format_percent(float("nan"))
    ('94.1%', '–')
    """
    return NO_VALUE if fraction is None or math.isnan(fraction) else f"{fraction:.{digits}%}"


def format_probability(value: float) -> str:
    """Format a probability as a percentage, which is never 0% or 100%.

    >>> format_probability(0.94), format_probability(0.9999), format_probability(0.0)
    ('94%', '>99%', '<1%')
    """
    return ">99%" if value > 0.99 else "<1%" if value < 0.01 else format_percent(value)


def capitalise_label(label: str) -> str:
    """Return `label` with an upper-case first letter and the rest unchanged."""
    return label[:1].upper() + label[1:]


def format_scene_suffix(slide: Slide) -> str:
    """Return the text that follows a file name to identify the scene, or "" if the file has only one."""
    return f", scene {slide.scene}" if slide.scene_count > 1 else ""


def format_window(window: Window) -> str:
    rows, columns = window.slices
    return f"rows {rows.start}–{rows.stop - 1}, columns {columns.start}–{columns.stop - 1}"


def format_classification(result: Classification) -> str:
    """Format the label, with its probability if it is a class.

    >>> format_classification(Classification("a model", {"benign": 0.06, "carcinoma": 0.94}))
    'Carcinoma, 94%'
    """
    label = result.label
    text = capitalise_label(label)
    return f"{text}, {format_probability(result.probabilities[label])}" if label in result.probabilities else text


def format_scores(result: Overlap | None) -> dict[str, str]:
    """Format the four overlap scores, by their names in `SCORE_NAMES`.

    >>> format_scores(Overlap(1, 1, 0))["jsc"], format_scores(None)["jsc"]
    ('JSC 50.0%', 'JSC –')
    """
    return {
        name: f"{name.upper()} {format_percent(result.scores[name] if result else None, 1)}" for name in SCORE_NAMES
    }


def format_pixel_size(size_um: float | None, source: str | None) -> str:
    """Format a pixel size and its source.

    >>> format_pixel_size(0.499, "file")
    '0.499 µm (from the file)'
    """
    if size_um is None:
        return "unknown"
    return f"{size_um:.3g} µm" + (f" ({PIXEL_SIZE_SOURCES[source]})" if source else "")


def format_slide_metadata(slide: Slide) -> dict[str, str]:
    """Return the size, bands, pixel size and references of `slide` as text, keyed by heading."""
    if slide.wavelengths_nm is not None:
        bands = f"{slide.bands}, from {slide.wavelengths_nm[0]:g} to {slide.wavelengths_nm[-1]:g} nm"
    else:
        bands = "3 (red, green and blue)" if slide.is_rgb else f"{slide.bands}, wavelengths unknown"
    metadata = {
        "Size": f"{slide.shape[0]:,} rows × {slide.shape[1]:,} columns",
        "Bands": bands,
        "Pixel size": format_pixel_size(slide.pixel_size_um, slide.pixel_size_source),
    }
    references = [name for name, values in (("dark", slide.dark), ("white", slide.white)) if values is not None]
    return metadata | ({"References": " and ".join(references)} if references else {})
