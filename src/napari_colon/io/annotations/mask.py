"""A mask image as regions: one per label or, in a binary mask, one per connected component."""

from pathlib import Path

from scipy import ndimage

from napari_colon.core.regions import Region, trace_regions
from napari_colon.io.masks import read_mask, read_mask_window


def read_regions(path: Path) -> list[Region]:
    labels = read_mask(path)
    if labels.max() == 1:
        labels = ndimage.label(labels, structure=[[1] * 3] * 3)[0]
    return trace_regions(labels, read_mask_window(path)[:2])
