"""napari's reader and writers."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_colon.core.errors import InputError

if TYPE_CHECKING:
    from napari_colon.gui.layers.layer_data import LayerData


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """Return `read_slide` if `path` is one slide, otherwise None."""
    from napari_colon.io.slides import is_slide

    paths = [path] if isinstance(path, str) else path
    return read_slide if len(paths) == 1 and is_slide(paths[0]) else None


def read_slide(path: str | list[str]) -> list[LayerData]:
    """Return the layers of the slide's first scene, with its saved metadata overrides."""
    from napari_colon.gui.layers.layer_data import create_layer_data
    from napari_colon.io.reviews import read_review

    return create_layer_data(read_review(path if isinstance(path, str) else path[0], {"scene": 0}).slide)


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save a labels layer as outlines, a mask or a table, at its position on the slide."""
    from napari_colon.io.export import export_labels
    from napari_colon.io.slides.limits import require_loadable

    labels = attributes["metadata"].get("mask")  # The Outline layer's data holds edges; this holds the labels.
    if labels is None:
        labels = data[0] if attributes["multiscale"] else data
    if any(size != 1 for size in labels.shape[:-2]):
        raise InputError(f"{path}: the layer has the shape {labels.shape}. Only 2D labels can be saved in this format.")
    scale = np.asarray(attributes["scale"])[-2:]
    is_axis_aligned = all(np.allclose(attributes[key], np.eye(len(attributes[key]))) for key in ("rotate", "affine"))
    if not is_axis_aligned or np.any(attributes["shear"]) or scale.min() <= 0:
        raise InputError(f"{path}: the layer is rotated, sheared, flipped or transformed. Reset its transform.")
    require_loadable(Path(path), labels.shape, labels.dtype.itemsize)
    top, left = np.rint(np.asarray(attributes["translate"])[-2:] / scale).astype(int).tolist()
    height, width = (float(size) * unit for size, unit in zip(scale, attributes["units"][-2:], strict=True))
    has_length_units = height.check("[length]") and width.check("[length]")
    pixel_size_um = (round(height.m_as("um"), 12), round(width.m_as("um"), 12)) if has_length_units else None
    export_labels(np.asarray(labels).reshape(labels.shape[-2:]), path, origin=(top, left), pixel_size_um=pixel_size_um)
    return [path]


def write_heatmap(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save the Heatmap layer's blocks with their probabilities."""
    if attributes["metadata"].get("heatmap") is None:
        raise InputError(f"{path}: this layer holds no heatmap. Press Classify, then select the Heatmap layer.")
    from napari_colon.application.exports import save_heatmap

    save_heatmap(attributes["metadata"]["heatmap"], attributes["metadata"]["heatmap_slide"], path)
    return [path]
