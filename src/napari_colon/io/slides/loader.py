"""Construction of a `Slide` from a path."""

import math
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Slide
from napari_colon.io.read_errors import translate_read_errors
from napari_colon.io.slides import registry
from napari_colon.io.slides.focus import find_sharpest_plane
from napari_colon.io.slides.lazy import LazyArray
from napari_colon.io.slides.no_data import replace_no_data
from napari_colon.io.slides.raster import Raster, load_if_small
from napari_colon.io.slides.references import Reference, load_adjacent_references, load_reference
from napari_colon.io.slides.scenes import DefaultSceneSlide, get_scene_names, select_scene


def open_slide(
    path: str | PathLike[str],
    *,
    scene: int | None = None,
    focal_plane: int | None = None,
    band_axis: int | None = None,
    wavelengths_nm: ArrayLike | None = None,
    pixel_size_um: float | None = None,
    dark: Reference | None = None,
    white: Reference | None = None,
) -> Slide:
    """Open a slide file or directory. Large slides stay on disk, and no file is ever modified.

    Parameters
    ----------
    path : str or path-like
        The slide.
    scene : int, optional
        Index into `list_scenes(path)`. The default is the first scene; `Slide.scene_count` tells if there are more.
    focal_plane : int, optional
        Index of the focal plane. The default is the sharpest.
    band_axis : {0, 1, 2}, optional
        The band axis of a file that does not name its axes.
    wavelengths_nm : array-like of shape (bands,), optional
        Band centres in nm. Overrides the file's.
    pixel_size_um : float, optional
        Side of a pixel in µm. Overrides the file's.
    dark, white : str, path-like or ndarray, optional
        References: a file, a (band, row, column) array or one spectrum. By default they are searched for in the
        cube's directory.

    Returns
    -------
    Slide
        Its `data` has the shape (band, row, column).

    Raises
    ------
    InputError
        If the file cannot be read, or an argument does not fit it.
    """
    if band_axis is not None and band_axis not in range(-3, 3):
        raise InputError(f"{path}: the band axis must be 0, 1 or 2, not {band_axis}.")
    with translate_read_errors(Path(path)):
        path = registry.get_main_file(Path(path).expanduser())
        scenes = registry.read_scenes(path)
        raster = select_scene(path, scenes, scene or 0).load()
        wavelengths = None if wavelengths_nm is None else np.ravel(wavelengths_nm)
        band_count = None if wavelengths is None else len(wavelengths)
        pyramids = [raster.get_cubes(path, band_axis, band_count, index) for index in range(raster.focal_plane_count)]
        focal_plane = _select_focal_plane(path, pyramids, focal_plane)
        cube, *levels = pyramids[focal_plane]
        if wavelengths is None and raster.wavelengths_nm is not None and len(raster.wavelengths_nm) == len(cube):
            wavelengths = raster.wavelengths_nm
        is_rgb = len(cube) == 3 and wavelengths is None and not raster.not_colour
        data, *levels = (
            replace_no_data(level, raster.no_data_values, is_rgb, path)
            for level in (load_if_small(cube, has_pyramid=bool(levels)), *levels)
            if len(level) == len(cube) and level.size
        )
        overrides = {kind: value for kind, value in (("dark", dark), ("white", white)) if value is not None}
        references = {} if is_rgb or len(overrides) == 2 else load_adjacent_references(path, data)
        references |= {kind: load_reference(value, data, f"{path}, {kind}") for kind, value in overrides.items()}
        sides = raster.pixel_sides_um if pixel_size_um is None else None
        file_pixel_size_um = sides.square_size_um if sides else None
        slide_type = DefaultSceneSlide if scene is None and len(scenes) > 1 else Slide
        return slide_type(
            data,
            wavelengths_nm=wavelengths,
            pixel_size_um=file_pixel_size_um if pixel_size_um is None else pixel_size_um,
            pixel_size_source="file" if file_pixel_size_um else "user",
            pixel_sides_um=(sides.height, sides.width) if sides and not math.isclose(*sides, rel_tol=1e-6) else None,
            path=path.absolute() if path.name not in ("", "..") else path.resolve(),
            not_colour=len(data) == 3 and raster.not_colour,
            levels=tuple(level for level in levels if level.size < data.size),
            dark=_compute_dark_level(raster, references.get("dark"), len(data)),
            white=references.get("white"),
            synthetic=raster.synthetic,
            scene=int(scene or 0),
            scene_count=len(scenes),
            focal_plane=focal_plane,
            focal_plane_count=len(pyramids),
            icc_profile=raster.icc_profile if is_rgb else None,
        )


def list_scenes(path: str | PathLike[str]) -> list[str]:
    """List the scenes of a slide file. Label, macro and thumbnail images are not scenes.

    It reads headers and, for an ImageJ stack without a Z spacing, a sample of each slice.

    Parameters
    ----------
    path : str or path-like
        The slide.

    Returns
    -------
    list of str
        The name of each scene, in the order of the `scene` index of `open_slide`.
    """
    with translate_read_errors(Path(path)):
        return get_scene_names(registry.read_scenes(registry.get_main_file(Path(path).expanduser())))


def get_inferred_band_axis(path: str | PathLike[str], scene: int = 0) -> tuple[tuple[int, ...], int] | None:
    """Return the stored shape and the inferred band axis, or None if the file names its axes."""
    path = registry.get_main_file(Path(path))
    with translate_read_errors(path):
        raster = select_scene(path, registry.read_scenes(path), scene).load()
    return (raster.unnamed_shape, raster.infer_band_axis()) if raster.unnamed_shape else None


def _select_focal_plane(path: Path, pyramids: list[list[LazyArray]], index: int | None) -> int:
    if index is None and len(pyramids) > 1:
        return find_sharpest_plane([levels[0] for levels in pyramids], pyramids[len(pyramids) // 2][-1])
    if index is not None and index not in range(len(pyramids)):
        raise InputError(f"{path}: it has no focal plane {index}. Choose an index from 0 to {len(pyramids) - 1}.")
    return int(index or 0)


def _compute_dark_level(raster: Raster, dark: np.ndarray | None, band_count: int) -> np.ndarray | None:
    """Return `dark`, or else the file's zero level, with NaN in each bad band so that the analysis omits the band."""
    if dark is None and (np.any(raster.zero_level) or raster.bad_bands):
        dark = np.full(band_count, raster.zero_level, np.float32).reshape(-1, 1, 1)
    if dark is not None and raster.bad_bands:
        dark = dark.astype(np.float32)
        dark[list(raster.bad_bands)] = np.nan
    return dark
