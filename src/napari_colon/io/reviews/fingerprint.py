"""The digest of decoded pixels. Format 1 reviews are named by it, so its definition may not change."""

import hashlib
from math import prod
from typing import NamedTuple

import numpy as np

from napari_colon.core.slide import Array

MAX_EXACT_VALUES = 2**24
_PATCH_SIZE = 64


class Fingerprint(NamedTuple):
    key: str
    is_distinctive: bool
    """False if it covers only uniform patches, which any slide of the same shape with blank glass can reproduce."""


def is_fingerprint_exact(cube: Array) -> bool:
    """Return whether `compute_fingerprint` covers every value of `cube`."""
    return prod(map(int, cube.shape)) <= MAX_EXACT_VALUES


def compute_fingerprint(
    cube: Array, *, inverted: bool = False, max_exact_values: int = MAX_EXACT_VALUES
) -> Fingerprint:
    """Return the digest of a (band, row, column) `cube`: of all values, or of 16 patches above `max_exact_values`.

    With `inverted`, each value of an unsigned type is subtracted from that type's maximum first.
    """
    values, is_distinctive = cube, True
    if prod(map(int, cube.shape)) > max_exact_values:
        bands = slice(None, None, max((cube.shape[0] - 1) // 2, 1))
        tops, lefts = ([max(size - _PATCH_SIZE, 0) * step // 5 for step in (1, 2, 3, 4)] for size in cube.shape[1:])
        windows = [(slice(top, top + _PATCH_SIZE), slice(left, left + _PATCH_SIZE)) for top in tops for left in lefts]
        values = np.stack([np.asarray(cube[bands, *window]) for window in windows])
        finite_values = np.nan_to_num(values)
        is_distinctive = bool((finite_values != finite_values[..., :1, :1]).any())
    values = np.ascontiguousarray(values, dtype=values.dtype.newbyteorder("<"))
    hasher = hashlib.sha256(" ".join(map(str, cube.shape)).encode())
    hasher.update((~values if inverted and values.dtype.kind == "u" else values).data)
    return Fingerprint(hasher.hexdigest()[:16], is_distinctive)
