"""Zeiss CZI, through czifile. Label and preview images are attachments, which are never read."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from czifile import CziFile, CziImage

from napari_colon.core.slide import Window
from napari_colon.io.slides.name_parsing import find_rgb_indices, parse_channel_wavelengths
from napari_colon.io.slides.raster import Raster, assign_axes
from napari_colon.io.slides.scenes import Scene, split_positions
from napari_colon.io.slides.units import convert_pixel_sides, convert_wavelengths
from napari_colon.io.slides.windowed import SharedHandle, WindowedArray


class _CziReader:
    def __init__(self, path: Path) -> None:
        self.file = CziFile(path)
        self.handle = SharedHandle(self.file.close)

    def build_raster(self, image: CziImage) -> Raster:
        sizes = _get_sizes(image)
        is_rgb = sizes["S"] > 1
        channels = image.coords.get("C", np.array([]))
        names = [] if channels.dtype.kind == "f" else list(map(str, channels))
        wavelengths = convert_wavelengths(channels) if channels.dtype.kind == "f" else parse_channel_wavelengths(names)
        rgb_indices = None if is_rgb else find_rgb_indices(names)
        return Raster(
            [self._open_level(level, image) for level in image.levels if _has_all_planes(level, image)],
            assign_axes(sizes, "SC"),
            wavelengths_nm=None if is_rgb else wavelengths,
            pixel_sides_um=convert_pixel_sides(*image.mpp) if image.mpp else None,
            not_colour=not is_rgb and rgb_indices is None,
            rgb_indices=rgb_indices,
        )

    def _open_level(self, level: CziImage, image: CziImage) -> WindowedArray:
        sizes, starts = _get_sizes(image), dict(zip(image.dims, image.start, strict=True))
        # A ROI is in absolute full-resolution coordinates. czifile divides it by factors that it has rounded.
        scales = dict(zip(level.directory_entries[0].dims, level._scale_factors, strict=True))
        x_scale, y_scale = (scales["X"], scales["Y"]) if level is not image else (1, 1)
        for name, scale in ("X", x_scale), ("Y", y_scale):
            sizes[name], starts[name] = max(round(sizes[name] / scale), 1), round(starts[name] / scale)
        background = 255 if sizes["S"] > 1 and level.dtype == np.uint8 else 0

        @cache
        def select_plane(indices: tuple[int, ...]) -> CziImage:
            selection: dict[str, Any] = {
                name: starts[name] + index for name, index in zip(sizes, indices, strict=False)
            }
            return level(**selection) if selection else level

        def read_window(indices: tuple[int, ...], window: Window) -> np.ndarray:
            pixels = np.full((window.height, window.width, sizes["S"]), background, level.dtype)
            left, top = (starts["X"] + window.left) * x_scale, (starts["Y"] + window.top) * y_scale
            roi = round(left), round(top), round(window.width * x_scale), round(window.height * y_scale)
            try:
                region = select_plane(indices)(roi=roi)
            except ValueError as error:
                if "matches no subblocks" not in str(error):
                    raise
                return pixels  # The window lies in an unscanned area.
            block = region.asarray(fillvalue=background, maxworkers=1)
            block = block.reshape(region.sizes.get("Y", 1), region.sizes.get("X", 1), -1)
            block = block[: window.height, : window.width, : sizes["S"]]
            pixels[: block.shape[0], : block.shape[1]] = block
            return pixels

        return WindowedArray(list(sizes.values()), level.dtype, read_window, self.handle)


def read_scenes(path: Path) -> list[Scene]:
    reader = _CziReader(path)
    return [
        scene
        for image in reader.file.scenes.values()
        for scene in split_positions(path, image.name, reader.build_raster(image))
    ]


def _get_sizes(image: CziImage) -> dict[str, int]:
    """Return the dimension sizes with Y, X and S (samples, without alpha) last."""
    sizes = image.sizes
    if "Y" not in sizes or "X" not in sizes:
        raise ValueError(f"a scene has the dimensions {sizes}")
    leading = {name: size for name, size in sizes.items() if name not in "YXS"}
    return leading | {"Y": sizes["Y"], "X": sizes["X"], "S": min(sizes.get("S", 1), 3)}


def _has_all_planes(level: CziImage, image: CziImage) -> bool:
    return level.dims == image.dims and all(
        level.sizes[name] == image.sizes[name] for name in image.dims if name not in "YX"
    )
