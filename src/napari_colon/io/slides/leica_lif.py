"""Leica LIF, through liffile."""

from math import prod
from pathlib import Path

import numpy as np
from liffile import LifFile, LifImage

from napari_colon.io.read_errors import require_length
from napari_colon.io.slides.name_parsing import find_rgb_indices
from napari_colon.io.slides.raster import Raster, assign_axes
from napari_colon.io.slides.scenes import Scene, select_tissue_indices, split_positions
from napari_colon.io.slides.units import convert_pixel_sides, convert_wavelengths

_BAND_DIMENSIONS = "SλΛC"
"""RGB samples, emission wavelengths, excitation wavelengths and channels."""
_COLOUR_TAGS = {"1": "red", "2": "green", "3": "blue"}


def read_scenes(path: Path) -> list[Scene]:
    with LifFile(path) as file:
        images = [image for image in file.images if isinstance(image, LifImage) and {"Y", "X"} <= set(image.sizes)]
        return [
            scene
            for index in select_tissue_indices([image.name for image in images])
            for scene in split_positions(path, images[index].name, _build_raster(images[index], path))
        ]


def _build_raster(image: LifImage, path: Path) -> Raster:
    axes = assign_axes(image.sizes, _BAND_DIMENSIONS)
    band_dimension = image.dims[axes.index("C")] if "C" in axes else None
    coordinates = image.coords  # In metres.
    is_spectral = band_dimension in ("λ", "Λ") and band_dimension in coordinates
    x_size, y_size = (
        abs(coordinates[axis][1] - coordinates[axis][0]) if axis in coordinates else None for axis in "XY"
    )
    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    channels.sort(key=lambda channel: int(channel.get("BytesInc", 0)))
    rgb_indices = find_rgb_indices([_COLOUR_TAGS.get(channel.get("ChannelTag", ""), "") for channel in channels])
    return Raster(
        [_map_pixels(image, path)],
        axes,
        wavelengths_nm=convert_wavelengths(coordinates[band_dimension], "m")
        if is_spectral and band_dimension
        else None,
        pixel_sides_um=convert_pixel_sides(x_size, y_size, "m"),
        not_colour=band_dimension != "S" and rgb_indices is None,
        rgb_indices=rgb_indices,
    )


def _map_pixels(image: LifImage, path: Path) -> np.ndarray:
    """Return a memory map of the image, with its samples in stored order."""
    block = image.memory_block
    require_length(path, block.offset + block.size)
    if image.dims[-1] != "S":
        return image.asarray(out="memmap")
    # liffile would load the whole image to reorder BGR samples. Rows may be padded.
    *leading_shape, width, sample_count = image.shape
    row_length = block.size // image.dtype.itemsize // prod(leading_shape)
    rows = np.memmap(path, image.dtype, "r", block.offset, (*leading_shape, row_length))
    return rows[..., : width * sample_count].reshape(image.shape, copy=False)
