"""A directory that is one slide: one file per band, a DICOM series or a multi-file OME-TIFF set."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Array
from napari_colon.io.read_errors import translate_read_errors
from napari_colon.io.slides import registry
from napari_colon.io.slides.directory_scan import get_stem, scan_directory
from napari_colon.io.slides.lazy import LazyArray, Stack
from napari_colon.io.slides.limits import MAX_BANDS
from napari_colon.io.slides.name_parsing import NUMBER, parse_file_wavelengths
from napari_colon.io.slides.raster import Raster, is_worth_decoding
from napari_colon.io.slides.scenes import Scene

_BAND_NAME = re.compile(r"(?<![a-z])(band|channel|ch|wavelength|wl|lambda)[ _-]?#|#[ _-]?nm(?![a-z])")


def read_scenes(directory: Path) -> list[Scene]:
    files = scan_directory(directory).files
    if files and all(file.suffix.lower() == ".dcm" or registry.is_dicom(file) for file in files):
        _require_one_dicom_series(directory, files)
        return registry.read_scenes(files[0])
    if _is_one_ome_set(files):
        return registry.read_scenes(files[0])
    files = select_band_files(files)
    if not 1 < len(files) <= MAX_BANDS:
        raise InputError(f"{directory}: this directory is not a slide, with one file per band. Open a slide inside it.")
    return [Scene("", partial(_stack_bands, files))]


def is_band_sequence(files: list[Path]) -> bool:
    """Whether `files` are the bands of one slide, and not separate slides. At most four are opened.

    They must be one OME-TIFF set, or numbered grey images that are named as bands or show the same tissue.
    """
    if _is_one_ome_set(files):
        return True
    bands = select_band_files(files) if len(files) <= MAX_BANDS else []
    if len(bands) < 2 or len(files) - len(bands) > 2 or len(set(map(_get_name_pattern, bands))) > 1:
        return False
    if registry.READER_BY_SUFFIX.get(bands[0].suffix.lower(), "openslide_reader") == "openslide_reader":
        return False
    planes = []
    for file in bands[(len(bands) - 2) // 2 :][:3]:
        with suppress(InputError), translate_read_errors(file):  # `open_slide` reports the error.
            scenes = registry.read_scenes(file)
            if len(scenes) > 1 or (plane := _get_single_band(scenes[0].load(), file)) is None:
                return False
            planes.append(plane)
    wavelengths = parse_file_wavelengths([get_stem(file.name) for file in bands])
    steps = set() if wavelengths is None or len(bands) < 4 else set(np.diff(wavelengths))
    if planes and (_BAND_NAME.search(_get_name_pattern(bands[0])) or (len(steps) == 1 and min(steps) > 1)):
        return True
    return len(planes) > 1 and all(_is_same_tissue(planes[0], plane) for plane in planes[1:])


def find_ome_set(path: Path) -> list[Path]:
    """Return the files of the multi-file OME-TIFF set of `path`, or an empty list if it is in none or unreadable."""
    if not path.name.lower().endswith((".ome.tif", ".ome.tiff", ".ome.btf", ".ome.tf8")):
        return []
    from napari_colon.io.slides.tiff import list_ome_files

    with suppress(InputError), translate_read_errors(path):
        if path in (files := list_ome_files(path)):
            return files
    return []


def _is_one_ome_set(files: list[Path]) -> bool:
    return len(files) > 1 and set(files) <= set(find_ome_set(files[0]))


def _stack_bands(files: list[Path]) -> Raster:
    first_raster = registry.read_raster(files[0])
    template = _require_band(files[0], first_raster, None)
    stored_wavelengths = []
    if is_worth_decoding(len(files) * template.nbytes):
        planes: list[Array] = []
        for file in files:
            raster = registry.read_raster(file) if planes else first_raster
            planes.append(np.array(_require_band(file, raster, template)))
            stored_wavelengths += [] if raster.wavelengths_nm is None else list(raster.wavelengths_nm[:1])
    else:
        planes = [_BandFile(file, template) for file in files]
    named_wavelengths = parse_file_wavelengths([get_stem(file.name) for file in files])
    return Raster(
        [Stack(planes)],
        "CYX",
        wavelengths_nm=np.array(stored_wavelengths)
        if len(set(stored_wavelengths)) == len(files)
        else named_wavelengths,
        pixel_sides_um=first_raster.pixel_sides_um,
        not_colour=True,
        no_data_values=first_raster.no_data_values,
    )


def select_band_files(files: list[Path]) -> list[Path]:
    """Return the files whose names differ only in numbers if they are the majority, which excludes a preview."""
    groups = defaultdict(list)
    for file in files:
        groups[_get_name_pattern(file)].append(file)
    largest = max(groups.values(), key=len, default=[])
    return largest if len(largest) > len(files) / 2 else files


class _BandFile:
    """A band that is reopened for each read, since a process may hold only a few hundred files open."""

    def __init__(self, file: Path, template: LazyArray) -> None:
        self.file, self.template, self.shape, self.dtype = file, template, template.shape, template.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        return np.array(_require_band(self.file, registry.read_raster(self.file), self.template)[key])


def _require_band(file: Path, raster: Raster, template: LazyArray | None) -> LazyArray:
    plane = _get_single_band(raster, file)
    if plane is None or (template is not None and (plane.shape, plane.dtype) != (template.shape, template.dtype)):
        cause = "has several bands" if plane is None else "differs in size or bit depth from the first"
        raise InputError(
            f"{file.parent}: it is not one slide's bands, as {file.name} {cause}. Open the files one by one."
        )
    return plane


def _get_name_pattern(file: Path) -> str:
    return re.sub(NUMBER, "#", get_stem(file.name).lower()) + file.suffix.lower()


def _get_single_band(raster: Raster, file: Path) -> LazyArray | None:
    """Return the only band of `raster`, or None. Cameras often save grey as three equal channels."""
    cube = raster.get_cubes(file)[0]
    if len(cube) == 3 and not raster.not_colour:
        rows = np.asarray(cube[:, :: max(cube.shape[1] // 8, 1)])
        return cube[0] if (rows == rows[0]).all() else None
    return cube[0] if len(cube) == 1 else None


def _is_same_tissue(first: LazyArray, second: LazyArray) -> bool:
    """Correlate the gradients, since separate fields from one microscope share their shading."""
    if first.shape != second.shape:
        return False
    window = tuple(slice(max(side // 2 - 256, 0), max(side // 2 - 256, 0) + 512) for side in first.shape)
    try:
        crops = [np.nan_to_num(np.asarray(plane[window], float)) for plane in (first, second)]
    except InputError:
        return False
    a, b = ((crop[:, 4:] - crop[:, :-4]).ravel() for crop in crops)
    return a @ b > 0.4 * np.sqrt((a @ a) * (b @ b)) and not np.array_equal(a, b)


def _require_one_dicom_series(directory: Path, files: list[Path]) -> None:
    from napari_colon.io.slides.openslide_reader import read_dicom_series

    if len(set(map(read_dicom_series, files))) > 1:
        raise InputError(f"{directory}: it holds several DICOM slides, or a damaged file. Open one of its files.")
