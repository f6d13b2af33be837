"""The feature extractors of the two papers, and the extraction of samples from a slide."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_colon.core.methods.method import Features
from napari_colon.core.methods.tile_reader import MIN_COVERAGE, BlockSlices, TileReader, split_into_blocks
from napari_colon.core.progress import Progress, ignore_progress
from napari_colon.core.texture import block_texture, volume_texture
from napari_colon.core.texture.blocks import BLOCK_FEATURES, BLOCK_SIZE
from napari_colon.core.texture.volume import volume_features

_BAND_BATCH_SIZE = 16


class Samples(NamedTuple):
    """The features of a slide's included blocks or, for slide-level features, of its tiles."""

    values: np.ndarray
    """(sample, feature)"""
    cells: np.ndarray
    """(sample, 2): the block row and column, or those of a tile's first block."""


def extract_block_samples(features: Features, tile: TileReader, interior: BlockSlices = np.s_[:, :]) -> Samples:
    """Return the included blocks of `tile[interior]`, with cells relative to the corner of `interior`."""
    is_included = (
        split_into_blocks(tile.glands).mean(axis=(2, 3)) >= MIN_COVERAGE if features.slide_features else tile.tissue
    )[interior]
    if not is_included.any():
        return _create_empty_samples(features, tile)
    values = features.blocks(tile)[interior]
    is_included = is_included & np.isfinite(values).all(axis=2)
    return Samples(values[is_included], np.argwhere(is_included))


def extract_tile_samples(features: Features, tile: TileReader, interior: BlockSlices) -> Samples:
    """Return the samples that one tile contributes to training and classification."""
    if not features.slide_features:
        return extract_block_samples(features, tile, interior)
    if (
        tile.glands.sum() < MIN_COVERAGE * BLOCK_SIZE**2
        or not np.isfinite(values := features.slide_features(tile)).all()
    ):
        return _create_empty_samples(features, tile)
    return Samples(values[None], np.zeros((1, 2), int))


def extract_slide_samples(features: Features, reader: TileReader, progress: Progress = ignore_progress) -> Samples:
    batches = [_create_empty_samples(features, reader)]
    for tile, grid_slices, interior in reader.iterate_tiles(features.margin, progress):
        values, cells = extract_tile_samples(features, tile, interior)
        batches.append(Samples(values, np.add(cells, (grid_slices[0].start, grid_slices[1].start))))
    return Samples(*map(np.concatenate, zip(*batches, strict=True)))


def _create_empty_samples(features: Features, reader: TileReader) -> Samples:
    feature_count = len(features.names(reader.imaging)) * (len(reader.bands) if features.is_single_band else 1)
    return Samples(np.empty((0, feature_count), np.uint8), np.empty((0, 2), int))


def _iterate_bands(reader: TileReader) -> Iterator[np.ndarray]:
    for start in range(0, len(reader.bands), _BAND_BATCH_SIZE):
        yield from reader.read_transmittance(slice(start, start + _BAND_BATCH_SIZE))


def _compute_band_texture(reader: TileReader) -> np.ndarray:
    return np.concatenate(
        [block_texture(plane, white=1.0) for plane in _iterate_bands(reader)], axis=2, dtype=np.float32
    )


def _compute_log_homogeneity(texture: np.ndarray) -> np.ndarray:
    """Return the logarithm of the homogeneity features, which are sensitive to noise and blur."""
    return np.log(texture[:, ["homogeneity" in name for name in BLOCK_FEATURES]])


def _extract_band_pixels(reader: TileReader) -> np.ndarray:
    blocks = [
        split_into_blocks(np.rint(255 * np.minimum(plane, 1)).astype(np.uint8)) for plane in _iterate_bands(reader)
    ]
    return np.stack(blocks, axis=2).reshape(*reader.grid, -1)


def _read_raw_spectra(reader: TileReader) -> np.ndarray:
    spectra = reader.read_transmittance()
    spectra *= reader.illumination[:, None, None]
    return spectra


def _compute_volume_texture(reader: TileReader) -> np.ndarray:
    return volume_texture(_read_raw_spectra(reader), reader.glands).astype(np.float32)


def _compute_block_volume_texture(reader: TileReader, masks: np.ndarray | None = None) -> np.ndarray:
    cubes = split_into_blocks(_read_raw_spectra(reader))
    values = [volume_texture(cubes[cell], None if masks is None else masks[cell]) for cell in np.ndindex(reader.grid)]
    return np.array(values, np.float32).reshape(*reader.grid, -1)


BAND_TEXTURE = Features(
    "band-glcm",
    lambda acquisition: list(BLOCK_FEATURES),
    _compute_band_texture,
    is_single_band=True,
    signature=_compute_log_homogeneity,
)
BAND_PIXELS = Features(
    "band-pixels",
    lambda acquisition: [f"pixel_{index}" for index in range(BLOCK_SIZE**2)],
    _extract_band_pixels,
    is_single_band=True,
    signature=lambda values: _compute_log_homogeneity(block_texture(values.reshape(-1, BLOCK_SIZE), white=255)[:, 0]),
    is_raw_pixels=True,
)
VOLUME_TEXTURE = Features(
    "volume-glcm",
    lambda acquisition: volume_features(acquisition.band_count),
    lambda reader: _compute_block_volume_texture(reader, split_into_blocks(reader.glands)),
    slide_features=_compute_volume_texture,
    painted=Features(
        "block-volume-glcm", lambda acquisition: volume_features(acquisition.band_count), _compute_block_volume_texture
    ),
)
