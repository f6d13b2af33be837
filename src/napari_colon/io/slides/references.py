"""Dark and white references: finding them beside a cube, and shaping them to broadcast against it."""

import os
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Array
from napari_colon.io.slides import registry
from napari_colon.io.slides.band_directory import is_band_sequence
from napari_colon.io.slides.directory_scan import get_stem, scan_directory
from napari_colon.io.slides.name_parsing import parse_reference_name
from napari_colon.io.slides.raster import load_if_small

Reference = str | PathLike[str] | np.ndarray


def is_reference(path: Path) -> bool:
    """Whether a path with a reference's name is one. An RGB image named `dark`, or a directory of slides, is not."""
    if path.is_dir():
        return registry.is_zarr(path) or is_band_sequence(scan_directory(path).files)
    if "ref" not in path.name.lower():
        with suppress(InputError):
            raster = registry.read_raster(path)
            return len(raster.get_cubes(path)[0]) != 3 or raster.not_colour or raster.wavelengths_nm is not None
    return True


def find_reference_files(path: Path) -> dict[str, Path]:
    """The `dark` and `white` files named after the cube or, failing that, those that serve its whole directory."""
    directory, stem = path.absolute().parent, get_stem(path.name).lower()
    matches: dict[str, Path] = {}
    with suppress(PermissionError):  # A directory may be traversable but not listable.
        names = "/".join(os.listdir(directory)).lower()  # noqa: PTH208 (paths would cost more than the listing)
        references = scan_directory(directory).references if "dark" in names or "white" in names else []
        if directory / path.name in references:
            return {}
        for expected_owner in ("", stem):
            for file in references:
                kind, owner, _ = parse_reference_name(get_stem(file.name)) or ("", None, False)
                if owner == expected_owner and is_reference(file):
                    matches[kind] = file
    return matches


def load_adjacent_references(path: Path, cube: Array) -> dict[str, np.ndarray]:
    """The references beside a cube that can be its own: they have its bands, and it has not been calibrated yet."""
    references = {}
    for kind, file in find_reference_files(path).items():
        reference = _read_reference(file, len(cube))
        if len(reference) == len(cube) or get_stem(path.name).lower() in file.name.lower():
            references[kind] = _make_broadcastable(reference, cube, f"{file}")
    if not references:
        return {}
    peak = _sample_percentile(cube, 99)
    is_calibrated = peak < _sample_percentile(references["dark"], 50) / 2 if "dark" in references else False
    if "white" in references:
        is_calibrated |= not _sample_percentile(references["white"], 50) / 50 < peak
    return {} if is_calibrated else references


def load_reference(reference: Reference, cube: Array, name: str) -> np.ndarray:
    """A reference from a file, a (band, row, column) array or a single spectrum."""
    if isinstance(reference, str | PathLike):
        return _make_broadcastable(
            _read_reference(registry.get_main_file(Path(reference)), len(cube)), cube, f"{reference}"
        )
    array = np.asarray(reference)
    return _make_broadcastable(array if array.ndim == 3 else array.reshape(-1, 1, 1), cube, name)


def _read_reference(file: Path, band_count: int) -> Array:
    raster = registry.read_raster(file)
    shape = tuple(raster.levels[0].shape)
    if (
        raster.axes is None and len(shape) < 3 and band_count > 1 and band_count in shape
    ):  # one spectrum, or one line of them
        return np.moveaxis(np.array(raster.levels[0]), shape.index(band_count), 0).reshape(band_count, 1, -1)
    return load_if_small(raster.get_cubes(file, band_count=band_count)[0])


def _make_broadcastable(reference: Array, cube: Array, name: str) -> np.ndarray:
    """Return a full frame unchanged, and average any other over its rows and, at another width, its columns."""
    if len(reference) != len(cube):
        raise InputError(
            f"{name}: this reference has {len(reference)} bands but the slide has {len(cube)}. "
            "Use the one recorded with the slide, or remove it."
        )
    if reference.shape == cube.shape:
        return reference if isinstance(reference, np.ndarray) else np.asarray(reference)
    axes = 1 if reference.shape[2] == cube.shape[2] else (1, 2)
    values = np.asarray(reference, np.float32)
    is_finite = np.isfinite(values)
    return values.sum(axes, keepdims=True, where=is_finite) / np.maximum(
        is_finite.sum(axes, np.float32, keepdims=True), 1
    )


def _sample_percentile(cube: Array, percentile: float) -> float:
    """Return the `percentile` of a sample of rows and bands."""
    sample = np.asarray(cube[:: max(len(cube) // 8, 1), :: max(cube.shape[1] // 8, 1)], float)
    return float(np.percentile(np.nan_to_num(sample), percentile))
