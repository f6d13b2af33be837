"""Training on regions that the user has painted with a class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from scipy import ndimage

from napari_colon.core.errors import InputError
from napari_colon.core.methods import DEFAULT_METHOD, Options, get_method
from napari_colon.core.methods.acquisition import AcquisitionMismatchError, AcquisitionSettings
from napari_colon.core.methods.band_selection import get_search_sample_limit, score_bands
from napari_colon.core.methods.common_acquisition import SlideAcquisition, find_typical_pixel_sizes
from napari_colon.core.methods.features import BAND_TEXTURE, extract_block_samples
from napari_colon.core.methods.fitting import MAX_SAMPLES, TrainingSet, fit_model
from napari_colon.core.methods.method import Features
from napari_colon.core.methods.model import TrainedModel
from napari_colon.core.methods.tile_reader import BlockSlices, TileReader, split_into_blocks
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.slide import Slide, Window
from napari_colon.core.texture.blocks import BLOCK_SIZE

Painting = tuple[Slide, np.ndarray]

_MIN_PURITY = 0.8
"""The minimum fraction of a block's painted pixels that have one class."""


def train_from_scribbles(
    paintings: Sequence[Painting],
    classes: Sequence[str],
    method: str = DEFAULT_METHOD,
    *,
    progress: Progress = ignore_progress,
) -> TrainedModel:
    """Train on the painted blocks: 0 is unpainted, and k is `classes[k - 1]`. Unused classes are omitted."""
    selected_method = get_method(method)
    acquisition = AcquisitionSettings.from_slide(paintings[0][0])
    acquisitions = [SlideAcquisition.from_slide(slide, index) for index, (slide, _) in enumerate(paintings)]
    acquisition = replace(acquisition, pixel_size_um=next(iter(find_typical_pixel_sizes(acquisitions)), None))
    features = selected_method.features.painted or selected_method.features
    options = Options()
    bands = None
    if features.is_single_band:
        texture = _build_training_set(
            BAND_TEXTURE, paintings, classes, acquisition, None, scale_progress(progress, 0, 0.2)
        )[0]
        bands = [int(score_bands(texture, acquisition.band_count, scale_progress(progress, 0.2, 0.4)).argmax())]
        options = Options(band=bands[0] + 1)
    training, names = _build_training_set(
        features, paintings, classes, acquisition, bands, scale_progress(progress, 0.4 * bool(bands), 0.8)
    )
    model = fit_model(
        selected_method, training, names, acquisition, options, scale_progress(progress, 0.8, 1), painted=True
    )
    return replace(model, name=f"painted {method}", synthetic=any(slide.synthetic for slide, _ in paintings))


def _build_training_set(
    features: Features,
    paintings: Sequence[Painting],
    classes: Sequence[str],
    acquisition: AcquisitionSettings,
    bands: list[int] | None,
    progress: Progress,
) -> tuple[TrainingSet, tuple[str, ...]]:
    """Sample each painted region on four grids, offset by half a block. Each region counts as one patient."""
    blocks_by_region: dict[tuple[int, int, int], list[tuple[np.ndarray, int]]] = {}
    for slide_index, (slide, paint) in enumerate(paintings):
        reader, paint = _create_aligned_reader(slide, paint, acquisition, bands)
        regions = ndimage.label(paint, np.ones((3, 3)))[0]
        for grid_index, (top, left) in enumerate(product((0, BLOCK_SIZE // 2), repeat=2)):
            start = (4 * slide_index + grid_index) / (4 * len(paintings))
            step = 1 / (4 * len(paintings))
            shifted = reader.crop(Window(top, left, *reader.shape))
            for tile, _, interior in shifted.iterate_tiles(
                features.margin, scale_progress(progress, start, start + step)
            ):
                for label, region, values, pixel_count in _extract_painted_blocks(
                    features, tile, interior, paint, regions
                ):
                    if label < len(classes):
                        blocks_by_region.setdefault((label, slide_index, region), []).append((values, pixel_count))
    # Discard blocks with under half of the region's maximum coverage: they mostly contain other tissue.
    values_by_region = {
        key: np.array(
            [
                values
                for values, pixel_count in blocks
                if 2 * pixel_count >= max(pixel_count for _, pixel_count in blocks)
            ]
        )
        for key, blocks in blocks_by_region.items()
    }
    used_labels, labels = np.unique([label for label, *_ in values_by_region], return_inverse=True)
    if len(used_labels) < 2:
        raise InputError(
            f"Paint at least two classes on tissue, each over about a block ({BLOCK_SIZE} pixels) of its own."
        )
    max_count = (
        get_search_sample_limit(acquisition.band_count) if features.is_single_band and not bands else MAX_SAMPLES
    )
    training = TrainingSet.from_slide_values(
        list(values_by_region.values()), labels, np.arange(len(values_by_region)), max_count, max_count
    )
    return training, tuple(classes[label] for label in used_labels)


def _extract_painted_blocks(
    features: Features, tile: TileReader, interior: BlockSlices, paint: np.ndarray, regions: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray, int]]:
    """Yield the class, region, features and painted pixel count of each block that reaches `_MIN_PURITY`."""
    label_blocks, region_blocks = (split_into_blocks(plane[tile.window.slices])[interior] for plane in (paint, regions))
    if not label_blocks.any():
        return
    for values, (row, column) in zip(*extract_block_samples(features, tile, interior), strict=True):
        counts = np.bincount(label_blocks[row, column].ravel(), minlength=2)[1:]
        label = int(counts.argmax())
        if counts[label] and counts[label] >= _MIN_PURITY * counts.sum():
            yield (
                label,
                int(region_blocks[row, column][label_blocks[row, column] == label + 1][0]),
                values,
                int(counts[label]),
            )


def _create_aligned_reader(
    slide: Slide, paint: np.ndarray, acquisition: AcquisitionSettings, bands: list[int] | None
) -> tuple[TileReader, np.ndarray]:
    if np.shape(paint) != slide.shape:
        raise InputError(f"{slide.name}: the painting has the shape {np.shape(paint)}, not the slide's {slide.shape}.")
    try:
        reader = TileReader.from_slide(slide, acquisition, bands)
        if reader.band_weights is not None:
            acquisition.check_white_reference(AcquisitionSettings.from_slide(slide))
    except AcquisitionMismatchError as error:
        raise InputError(f"{slide.name}: it does not match the other painted slides. {error}") from error
    paint = np.asarray(paint, np.uint16)[reader.content_window.slices]
    return reader, cv2.resize(paint, reader.shape[::-1], interpolation=cv2.INTER_NEAREST)
