"""A `LazyArray` source for libraries that read one rectangle of one plane at a time."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import product
from threading import Lock

import numpy as np
from numpy.typing import DTypeLike

from napari_colon.core.slide import Window
from napari_colon.io.slides.lazy import split_by_tile

_BLOCK_SIDE = 2048

type WindowReader = Callable[[tuple[int, ...], Window], np.ndarray]
"""Takes the indices along the leading axes and a window; returns (row, column) or (row, column, sample) pixels."""


class SharedHandle:
    """Serialises the reads of one open file, and calls `close` when no array refers to the handle any longer."""

    def __init__(self, close: Callable[[], object]) -> None:
        self.lock = Lock()
        weakref.finalize(self, close)


class WindowedArray:
    """An array of shape (..., row, column, sample), read in blocks so that a strided view needs little memory.

    Give a `handle` if the library is not thread-safe, or its file must be closed explicitly.
    """

    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, read_window: WindowReader, handle: SharedHandle | None = None
    ) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self._read_window, self._handle = read_window, handle

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        ranges = [range(size)[span] for size, span in zip(self.shape, key, strict=True)]
        *leading, rows, columns, _ = ranges
        pixels = np.empty([len(indices) for indices in ranges], self.dtype)
        blocks = list(product(split_by_tile(rows, _BLOCK_SIDE), split_by_tile(columns, _BLOCK_SIDE)))
        for output_index, plane_index in zip(np.ndindex(pixels.shape[:-3]), product(*leading), strict=True):
            for (_, row_span, _), (_, column_span, _) in blocks:
                block = self._read_block(plane_index, rows[row_span], columns[column_span])
                pixels[*output_index, row_span, column_span] = block[..., key[-1]]
        return pixels

    def _read_block(self, plane_index: tuple[int, ...], rows: range, columns: range) -> np.ndarray:
        window = Window(rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1)
        with self._handle.lock if self._handle else nullcontext():
            block = self._read_window(plane_index, window)
        return block.reshape(window.height, window.width, self.shape[-1])[:: rows.step, :: columns.step]
