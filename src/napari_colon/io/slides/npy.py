"""NumPy's .npy and .npz. Neither is ever unpickled."""

from math import prod
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from napari_colon.core.errors import InputError
from napari_colon.io.read_errors import require_length
from napari_colon.io.slides.limits import require_loadable
from napari_colon.io.slides.raster import Raster
from napari_colon.io.slides.scenes import Scene
from napari_colon.io.slides.variables import Variable, build_scenes


def read_scenes(path: Path) -> list[Scene]:
    if path.suffix.lower() == ".npy":
        return [Scene("", lambda: Raster([map_array(path)]))]
    with ZipFile(path) as archive:

        def describe_member(member: str) -> Variable:
            with archive.open(member) as file:
                shape, _, dtype = _read_header(file)

            def load_member() -> np.ndarray:
                require_loadable(path, shape, dtype.itemsize)
                with ZipFile(path) as reopened, reopened.open(member) as file:
                    return npy_format.read_array(file)

            return Variable(member.removesuffix(".npy"), shape, load_member, is_numeric=dtype.kind in "buif")

        return build_scenes(path, [describe_member(member) for member in archive.namelist() if member.endswith(".npy")])


def map_array(path: Path) -> np.ndarray:
    """Return a memory map of a .npy file."""
    with path.open("rb") as file:
        shape, is_fortran_order, dtype = _read_header(file)
        offset = file.tell()
    if dtype.kind not in "buif" or not prod(shape):
        raise InputError(f"{path}: it holds no pixels (shape {shape}, type {dtype}). Save an array of real numbers.")
    require_length(path, offset + prod(shape) * dtype.itemsize)
    return np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran_order else "C")


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_version_1 = npy_format.read_magic(file) == (1, 0)
    return npy_format.read_array_header_1_0(file) if is_version_1 else npy_format.read_array_header_2_0(file)
