"""MATLAB files: v7.3, which is HDF5, and the earlier versions."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from napari_colon.io.read_errors import require_length
from napari_colon.io.slides.limits import require_loadable
from napari_colon.io.slides.scenes import Scene
from napari_colon.io.slides.variables import Variable, build_scenes

_NUMERIC_CLASSES = ("double", "single", "int", "uint", "logical")
_MATRIX, _COMPRESSED = 14, 15
_VALUE_CODES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)


def read_scenes(path: Path) -> list[Scene]:
    with path.open("rb") as file:
        header = file.read(128)
    if header.startswith((b"MATLAB 7.3", b"\x89HDF")) or header[124:] in (b"\0\2IM", b"\2\0MI"):
        from napari_colon.io.slides import hdf5

        return build_scenes(path, hdf5.list_variables(path, column_major=True), default_band_axis=2)
    if header[126:] in (b"IM", b"MI"):
        _validate_elements(path, "<" if header[126:] == b"IM" else ">")
    return build_scenes(path, list(_list_variables(path)), default_band_axis=2)


def _validate_elements(path: Path, byte_order: str) -> None:
    """SciPy trusts the type codes of a file's elements and crashes the process on a wrong one, so check them first."""
    data, end = np.memmap(path, np.uint8, "r").data, 128
    while end + 8 <= len(data):
        code, length = struct.unpack_from(f"{byte_order}II", data, end)
        element, end = data[end : end + 8 + length], end + 8 + length
        require_length(path, end)
        if code == _COMPRESSED:  # Inflate only the header; the checksum covers the values.
            element = memoryview(zlib.decompressobj().decompress(element[8:4096], 4096))
        if length:
            _check_matrix(element, byte_order)


def _check_matrix(element: memoryview, byte_order: str) -> None:
    """A matrix is flags, shape and name, then either values (twice if complex) or more matrices."""
    (length,) = struct.unpack_from(f"{byte_order}4xI", element)
    if not length or len(element) < 24:
        return
    (flags,) = struct.unpack_from(f"{byte_order}I", element, 16)
    is_numeric, offset, element_count = 4 <= flags & 0xFF <= 15, 8, 0
    while offset + 8 <= min(8 + length, len(element)):
        code, size = struct.unpack_from(f"{byte_order}II", element, offset)
        code, size = (code & 0xFFFF, 0) if code >> 16 else (code, size)  # A small element is stored in its tag.
        if code == _MATRIX and not is_numeric:
            _check_matrix(element[offset : offset + 8 + size], byte_order)
        elif code not in _VALUE_CODES:
            raise ValueError(f"an element of the unknown type {code}")
        offset, element_count = offset + 8 + -(-size // 8) * 8, element_count + 1
    expected_count = 4 + bool(flags & 0x800) + 2 * (flags & 0xFF == 5)  # A sparse matrix adds two index arrays.
    if is_numeric and offset >= 8 + length and element_count < expected_count:
        raise ValueError("a matrix lacks its values")


def _list_variables(path: Path) -> Iterator[Variable]:
    from scipy.io import loadmat, whosmat

    def load_variable(name: str, shape: tuple[int, ...], kind: str) -> np.ndarray:
        require_loadable(path, shape, np.dtype(kind).itemsize if kind.startswith(_NUMERIC_CLASSES[:4]) else 1)
        return loadmat(path, variable_names=[name], mat_dtype=True)[name]

    for name, shape, kind in whosmat(path):
        if kind == "struct":
            yield from _list_fields(name, load_variable(name, shape, kind))
        elif kind.startswith(_NUMERIC_CLASSES):
            yield Variable(name, shape, partial(load_variable, name, shape, kind))


def _list_fields(name: str, value: np.ndarray) -> Iterator[Variable]:
    if not isinstance(value, np.ndarray) or not value.size:
        return
    for field in value.dtype.names or ():
        yield from _list_fields(f"{name}/{field}", value[field].flat[0])
    yield Variable(name, value.shape, lambda: value, is_numeric=value.dtype.kind in "buif")
