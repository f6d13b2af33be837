"""Slide files. A format is one reader module in this package, and one entry in `registry.READERS`."""

from napari_colon.io.slides.colour_profile import convert_to_srgb
from napari_colon.io.slides.discovery import find_slides, is_slide, list_slide_files
from napari_colon.io.slides.loader import get_inferred_band_axis, list_scenes, open_slide
from napari_colon.io.slides.name_parsing import get_natural_sort_key
from napari_colon.io.slides.registry import SUFFIXES, get_main_file

__all__ = [
    "SUFFIXES",
    "convert_to_srgb",
    "find_slides",
    "get_inferred_band_axis",
    "get_main_file",
    "get_natural_sort_key",
    "is_slide",
    "list_scenes",
    "list_slide_files",
    "open_slide",
]
