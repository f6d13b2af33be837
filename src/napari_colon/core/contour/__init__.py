"""Outline glands with an active contour that the reader steers with seeds."""

from napari_colon.core.contour.glands import Gland, describe_glands
from napari_colon.core.contour.region import segment_region
from napari_colon.core.contour.segmentation import MAX_PIXELS, METHODS, propose_seeds, resolve_method, segment

__all__ = [
    "MAX_PIXELS",
    "METHODS",
    "Gland",
    "describe_glands",
    "propose_seeds",
    "resolve_method",
    "segment",
    "segment_region",
]
