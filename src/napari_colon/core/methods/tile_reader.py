"""Tiled reading of a slide at a model's bands and pixel size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import cv2
import numpy as np

from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.border import find_content_window
from napari_colon.core.optics import (
    can_unmix,
    compute_tissue_mask,
    crop_with_calibration,
    get_calibration,
    transmittance,
    true_colour,
)
from napari_colon.core.optics.region_reader import resize_image
from napari_colon.core.progress import Progress, ignore_progress
from napari_colon.core.slide import Slide, TissueLabel, Window
from napari_colon.core.texture.blocks import BLOCK_SIZE, compute_block_starts

MIN_COVERAGE = 0.25
"""The minimum fraction of tissue, or of gland, in a block that is classified."""

_TILE_BLOCKS = 24
_TILE_VOXELS = 128_000_000
_TISSUE_MASK_SIDE = 512

BlockSlices = tuple[slice, slice]
MaskReader = Callable[[Window], np.ndarray]
"""Returns the gland mask of a window, in the pixels of the uncropped slide."""


def split_into_blocks(planes: np.ndarray, side: int = BLOCK_SIZE, shape: tuple[int, int] | None = None) -> np.ndarray:
    """Reshape (..., row, column) to (block row, block column, ..., side, side).

    For downsampled `planes`, `shape` is their full-resolution shape.
    """
    tops, lefts = (compute_block_starts(size) * side // BLOCK_SIZE for size in shape or planes.shape[-2:])
    windows = np.lib.stride_tricks.sliding_window_view(planes, (side, side), axis=(-2, -1))
    return np.moveaxis(windows, (-4, -3), (0, 1))[np.ix_(tops, lefts)]


@dataclass(frozen=True, eq=False)
class TileReader:
    """A window of a slide, in the pixels of `imaging`."""

    slide: Slide
    """The slide without its border."""
    content_window: Window
    """The position of `slide` in the uncropped slide."""
    imaging: AcquisitionSettings
    bands: list[int]
    band_weights: np.ndarray | None
    """The weights of the slide's bands in each of `bands`; None where the slide is rendered as RGB."""
    scale: float
    window: Window
    outline: MaskReader | None

    @classmethod
    def from_slide(
        cls,
        slide: Slide,
        acquisition: AcquisitionSettings,
        bands: list[int] | None = None,
        outline: MaskReader | None = None,
    ) -> TileReader:
        """Return a reader of `slide`, or raise `AcquisitionMismatchError`. Without `outline`, glands are segmented."""
        content_window = find_content_window(slide)
        if (content_window.height, content_window.width) != slide.shape:
            slide = slide.crop(content_window)  # The crop is calibrated anew: a white border is not glass.
        bands = list(range(acquisition.band_count)) if bands is None else bands
        slide_imaging = AcquisitionSettings.from_slide(slide)
        band_weights = (
            None if acquisition.needs_rgb_rendering(slide) else acquisition.compute_band_weights(slide_imaging, bands)
        )
        scale = acquisition.compute_scale(slide_imaging)
        rows, columns = (int(size / scale) for size in slide.shape)
        return cls(
            slide=slide,
            content_window=content_window,
            imaging=acquisition,
            bands=bands,
            band_weights=band_weights,
            scale=scale,
            window=Window(0, 0, rows, columns),
            outline=outline,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.window.height, self.window.width

    @property
    def origin(self) -> tuple[int, int]:
        """The row and column, in the uncropped slide, of the first pixel inside the border."""
        return self.content_window.top, self.content_window.left

    @property
    def grid(self) -> tuple[int, int]:
        """The number of block rows and block columns."""
        return len(compute_block_starts(self.shape[0])), len(compute_block_starts(self.shape[1]))

    @property
    def source(self) -> Window:
        """The window in the full-resolution pixels of `slide`."""
        return Window(*(round(length * self.scale) for length in self.window)).clip_to_shape(self.slide.shape)

    def iterate_tiles(
        self, margin: int, progress: Progress = ignore_progress
    ) -> Iterator[tuple[TileReader, BlockSlices, BlockSlices]]:
        """Yield each tile, with its interior blocks as slices of this grid and as slices of the tile's grid."""
        side = max(4, min(_TILE_BLOCKS, int(np.sqrt(_TILE_VOXELS / self.imaging.band_count)) // BLOCK_SIZE))
        spans = [pairwise(np.linspace(0, count, -(-count // side) + 1).astype(int).tolist()) for count in self.grid]
        tile_spans = list(product(*spans))
        for index, ((top, bottom), (left, right)) in enumerate(tile_spans):
            progress(index / len(tile_spans))
            first_row = max(top - margin, 0)
            first_column = max(left - margin, 0)
            window = Window(
                first_row * BLOCK_SIZE,
                first_column * BLOCK_SIZE,
                (bottom + margin - first_row) * BLOCK_SIZE,
                (right + margin - first_column) * BLOCK_SIZE,
            )
            yield (
                self.crop(window),
                np.s_[top:bottom, left:right],
                np.s_[top - first_row : bottom - first_row, left - first_column : right - first_column],
            )

    def crop(self, window: Window) -> TileReader:
        """Return a reader of `window`, which is relative to this reader's window."""
        top, left, height, width = window.clip_to_shape(self.shape)
        return replace(self, window=Window(self.window.top + top, self.window.left + left, height, width))

    def read_transmittance(self, band_slice: slice = slice(None)) -> np.ndarray:
        """Return the transmittance (band, row, column) of `bands[band_slice]`."""
        if self.band_weights is None:
            colours = np.moveaxis(true_colour(self.slide, self.shape, self.source), -1, 0)
            return colours[self.bands[band_slice]] / np.float32(255)
        source_bands = np.flatnonzero(self.band_weights[band_slice].any(axis=0))
        weights = self.band_weights[band_slice][:, source_bands]
        planes = transmittance(self.slide, self.shape, source_bands, self.source)
        return planes if np.array_equal(weights, np.eye(len(source_bands))) else np.tensordot(weights, planes, 1)

    @property
    def illumination(self) -> np.ndarray:
        """Each band's intensity on glass, with a mean of 1. Multiplied by transmittance, it gives the raw spectra."""
        white = np.ones(len(self.bands), np.float32)
        if self.band_weights is not None:
            calibration = get_calibration(self.slide)
            live_bands = (
                np.flatnonzero(~calibration.is_dead) if not calibration.is_dead.all() else np.arange(self.slide.bands)
            )
            white = self.band_weights @ np.interp(
                np.arange(self.slide.bands), live_bands, calibration.white[live_bands]
            ).astype(np.float32)
        return white / white.mean()

    @cached_property
    def tissue(self) -> np.ndarray:
        """A boolean (block row, block column) array of the blocks that contain tissue."""
        reduction = max(1.0, max(self.shape) / _TISSUE_MASK_SIDE)
        mask_shape = max(round(self.shape[0] / reduction), 8), max(round(self.shape[1] / reduction), 8)
        is_added = self.slide.sample_tissue_correction(mask_shape, self.source) == TissueLabel.INCLUDED
        mask = (compute_tissue_mask(true_colour(self.slide, mask_shape, self.source)) | is_added).astype(np.float32)
        is_tissue = split_into_blocks(resize_image(mask, self.shape)).mean(axis=(2, 3)) >= MIN_COVERAGE
        return (
            is_tissue if is_tissue.any() or can_unmix(self.slide) or self.slide.levels else self._find_textured_blocks()
        )

    def _find_textured_blocks(self) -> np.ndarray:
        """Find tissue that the RGB rendering misses: blocks with autocorrelation in one band, or variance in most."""
        planes = transmittance(self.slide, (self.shape[0] // 2, self.shape[1] // 2), None, self.source)
        detail = np.array([plane - cv2.blur(plane, (15, 15)) for plane in planes])
        blocks = split_into_blocks(detail, BLOCK_SIZE // 2, self.shape)
        autocovariance = (blocks[..., 1:] * blocks[..., :-1]).mean(axis=(-2, -1))
        variance = blocks.var(axis=(-2, -1))
        return (autocovariance > np.maximum(0.02**2, 0.2 * variance)).any(axis=2) | (
            np.median(variance, axis=2) > 0.03**2
        )

    @cached_property
    def glands(self) -> np.ndarray:
        """The gland mask, from `outline` if it is given and otherwise from `segment`."""
        if self.outline:
            top, left, height, width = self.source
            mask = self.outline(Window(top + self.content_window.top, left + self.content_window.left, height, width))
        elif self.tissue.any():
            from napari_colon.core.contour import segment

            mask = segment(
                self.slide
                if self.source == Window(0, 0, *self.slide.shape)
                else crop_with_calibration(self.slide, self.source)
            )
        else:
            return np.zeros(self.shape, bool)
        return resize_image((mask != 0).astype(np.float32), self.shape) >= 0.5
