"""Olympus VSI, through SlideIO. The pixels are in .ets files, in a directory named `_NAME_` beside the file."""

from functools import partial
from pathlib import Path

import numpy as np
import slideio

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Window
from napari_colon.io.slides.name_parsing import find_rgb_indices, parse_channel_wavelengths
from napari_colon.io.slides.raster import Raster
from napari_colon.io.slides.scenes import Scene, select_tissue_indices
from napari_colon.io.slides.units import convert_pixel_sides
from napari_colon.io.slides.windowed import SharedHandle, WindowedArray


def read_scenes(path: Path) -> list[Scene]:
    if not (data_directory := path.with_name(f"_{path.stem}_")).is_dir():  # The file itself holds only previews.
        raise InputError(f"{path}: its pixels are missing. Put the directory {data_directory.name} beside it.")
    slide = slideio.open_slide(str(path), "VSI")
    handle = SharedHandle(slide.close)
    scenes = [slide.get_scene(index) for index in range(slide.num_scenes)]
    return [
        Scene(scenes[index].name, partial(_build_raster, scenes[index], handle))
        for index in select_tissue_indices([scene.name for scene in scenes])
    ]


def _build_raster(scene: slideio.Scene, handle: SharedHandle) -> Raster:
    def read_window(level: int, indices: tuple[int, ...], window: Window) -> np.ndarray:
        rectangle = window.left, window.top, window.width, window.height
        return scene.read_block_from_level(level, rectangle, slices=(indices[0], indices[0] + 1))

    sizes = [scene.get_zoom_level_info(level).size for level in range(scene.num_zoom_levels)]
    dtype = scene.get_channel_data_type(0)
    names = [scene.get_channel_name(channel) or "" for channel in range(scene.num_channels)]
    rgb_indices = find_rgb_indices(names)
    return Raster(
        [
            WindowedArray(
                (scene.num_z_slices, size.height, size.width, len(names)), dtype, partial(read_window, level), handle
            )
            for level, size in enumerate(sizes)
        ],
        "ZYXC",
        wavelengths_nm=parse_channel_wavelengths(names),
        pixel_sides_um=convert_pixel_sides(scene.resolution[0], scene.resolution[1], "m"),
        not_colour=rgb_indices is None and dtype != np.uint8 and len(set(names)) > 1,
        rgb_indices=rgb_indices,
        icc_profile=scene.get_color_profile(),
    )
