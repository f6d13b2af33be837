"""Integrity checks for TIFF. tifffile recovers what it can from a corrupt file, which would look like fewer bands."""

import logging
import struct
from math import prod
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from napari_colon.core.errors import InputError
from napari_colon.io.read_errors import require_length
from napari_colon.io.slides.limits import require_loadable
from napari_colon.io.slides.tiff_tiles import is_contiguous

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # This module raises on what tifffile would log.


def require_first_directory(path: Path) -> None:
    """Many programs write the directory last, so a truncated copy lacks it."""
    with path.open("rb") as file:
        start = file.read(16).ljust(16, b"\0")
    if order := {b"II": "<", b"MM": ">"}.get(start[:2]):
        version, classic, big = struct.unpack(f"{order}2xHIQ", start)
        require_length(path, (big if version == 43 else classic) + 2)


def require_all_pages(tiff: TiffFile, path: Path) -> None:
    """Require that the chain of directories ends in a null offset, and that ImageJ metadata matches the pages."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    require_length(path, tiff.filehandle.tell() + tiff.tiff.offsetsize)
    (next_offset,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    require_length(path, next_offset + tiff.tiff.tagnosize + tiff.tiff.tagsize)
    if next_offset or (tiff.is_imagej and tiff.series[0].kind == "generic"):
        raise _make_incomplete_error(path)


def require_all_pixels(level: TiffPageSeries, path: Path) -> None:
    """Every strip or tile that the level's size calls for must lie within its file."""
    if is_contiguous(level):
        require_length(Path(level.keyframe.parent.filehandle.path), (level.dataoffset or 0) + level.nbytes)
        return
    keyframe = level.keyframe
    if any(np.ndim(side) for side in keyframe.chunks):
        raise ValueError("a tile size tag has several values")
    require_loadable(path, keyframe.chunks, level.dtype.itemsize)
    if len(level) * keyframe.size != level.size:
        raise _make_incomplete_error(path)
    for page in level:
        if page is None or min(len(page.dataoffsets), len(page.databytecounts)) < prod(keyframe.chunked):
            raise _make_incomplete_error(path)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        require_length(Path(page.parent.filehandle.path), max(ends, default=0))


def _make_incomplete_error(path: Path) -> InputError:
    return InputError(
        f"{path}: it holds fewer pixels than its header describes. Copy it again, with any companion files."
    )
