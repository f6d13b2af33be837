"""The largest slides that are accepted. Sizes are checked from the header, before any pixel is read."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

from napari_colon.core.errors import InputError

MAX_BANDS = 10_000
MAX_SIDE = 1_000_000
MAX_BYTES = 500 * 10**9
MAX_LOADED_BYTES = 4 * 10**9
"""The limit for data that is decoded at once: a PNG, a compressed MATLAB v5 variable, one strip or chunk."""


def require_within_limits(path: Path, shape: Sequence[int], itemsize: int) -> None:
    """Refuse a (band, row, column) shape that is empty or larger than any real slide."""
    if min(shape) < 1:
        raise InputError(f"{path}: it holds no pixels ({_describe_size(shape, 0)}). Export it again.")
    if shape[0] > MAX_BANDS or max(shape) > MAX_SIDE or prod(shape) * itemsize > MAX_BYTES:
        raise InputError(
            f"{path}: it claims {_describe_size(shape, itemsize)} in a file of {path.stat().st_size} bytes; "
            f"the limit is {MAX_BANDS} bands, {MAX_SIDE} pixels a side and {MAX_BYTES // 10**9} GB. "
            "Check the header, or export a part."
        )


def require_loadable(path: Path, shape: Sequence[int], itemsize: int) -> None:
    """Refuse an array that is too large to decode at once."""
    if prod(map(int, shape)) * itemsize > MAX_LOADED_BYTES:
        raise InputError(
            f"{path}: it claims {_describe_size(shape, itemsize)} in one piece; the limit is "
            f"{MAX_LOADED_BYTES // 10**9} GB. Export it as a tiled TIFF or as ENVI, or export a part."
        )


def _describe_size(shape: Sequence[int], itemsize: int) -> str:
    return f"{' x '.join(map(str, shape))} values, {prod(map(int, shape)) * itemsize} bytes"
