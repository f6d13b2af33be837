"""Train the network that estimates the pixel size and tells tissue from other images."""

from collections.abc import Iterator
from multiprocessing import get_context
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from napari_colon.core.network.pixel_size import PATCH, SIZES_UM
from training import augment, data
from training.composition import build_mosaic, choose_item, crop_randomly, draw_log_uniform, orient_randomly
from training.fit import DEVICE, enable_autocast, fit_networks
from training.negative_samples import draw_non_tissue
from training.networks import ScaleNetwork
from training.sheets import WHITE, standardise_field, standardise_scan
from training.warm_start import warm_start_scale_network

_SOURCE_COUNT = 3000
_PATCHES_PER_SOURCE = 12
_BATCH_SIZE = 64
_STEP_COUNT = 2500
_GLANDULAR = "tumor", "mucosa"


class PatchPool(NamedTuple):
    patches: np.ndarray
    sizes_um: np.ndarray
    """NaN where a patch is not tissue."""
    groups: np.ndarray


def _choose_source(rng: Generator) -> tuple[np.ndarray, float, str]:
    """Return a standardised image, its pixel size and its patient, slide or organ."""
    draw = rng.random()
    if draw < 0.1:
        return draw_non_tissue(rng, 96), np.nan, ""
    if draw < 0.5:
        field = choose_item(rng, data.load_fields())
        return standardise_field(field.image), data.FIELD_UM, field.patient
    if draw < 0.77:
        regions = [region for region in data.load_regions() if region.tissue not in ("adipose", "empty")]
        sizes = np.array([len(region.tiles) * (3 if region.tissue in _GLANDULAR else 1) for region in regions])
        region = regions[rng.choice(len(regions), p=sizes / sizes.sum())]
        row, column = choose_item(rng, list(region.tiles))
        substitutes = list(region.tiles.values())
        tiles = [region.tiles.get((row + i, column + j), choose_item(rng, substitutes)) for i, j in np.ndindex(4, 4)]
        if rng.random() < 0.25:  # small fragments of tissue on glass
            tiles = [tile if rng.random() < 0.6 else np.full_like(tile, WHITE) for tile in tiles]
        return standardise_scan(build_mosaic(tiles, 4)), data.KATHER_UM, region.slide
    if draw < 0.95:
        tiles = data.load_nct_tiles(choose_item(rng, ["mucosa", "mucosa", "mucosa", "stroma", "muscle"]))
        return standardise_scan(build_mosaic([choose_item(rng, tiles) for _ in range(4)], 2)), data.TILE_UM, ""
    return standardise_field(choose_item(rng, data.load_organ_images("lung"))), data.TILE_UM, "lung"


def _build_patches(seed: int) -> list[tuple[np.ndarray, float, str]]:
    rng = np.random.default_rng(seed)
    image, source_um, group = _choose_source(rng)
    patches = []
    for _ in range(_PATCHES_PER_SOURCE):
        size_um = draw_log_uniform(rng, SIZES_UM[0] * 0.85, SIZES_UM[-1] * 1.1)
        side = (
            rng.integers(32, 96) if np.isnan(source_um) else min(round(PATCH * size_um / source_um), *image.shape[:2])
        )
        window = np.ascontiguousarray(orient_randomly(rng, crop_randomly(rng, image, side)))
        interpolation = cv2.INTER_AREA if side > PATCH else choose_item(rng, [cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        patch = cv2.resize(window, (PATCH, PATCH), interpolation=interpolation)
        if np.isnan(source_um) or patch[..., 1].std() > 5:  # glass has no scale
            patches.append((patch, source_um * side / PATCH, group))
    return patches


def build_patch_pool() -> PatchPool:
    data.load_fields()  # cached before the workers fork
    data.load_regions()
    with get_context("fork").Pool(initializer=cv2.setNumThreads, initargs=(0,)) as workers:
        batches = workers.map(_build_patches, range(_SOURCE_COUNT), 32)
    return PatchPool(*map(np.stack, zip(*(patch for batch in batches for patch in batch), strict=True)))


def _defocus_images(images: Tensor) -> Tensor:
    """Blur patches of any pixel size: most fine ones are enlargements, so softness alone would mean a fine scale."""
    return augment.blur_images(images, augment.draw_uniform(len(images), 0.6, 1.6))


def _generate_batches(pool: PatchPool, split: str) -> Iterator[tuple[Tensor, Tensor]]:
    is_training = data.find_training_items(pool.groups, split)
    patches, sizes_um = (torch.from_numpy(array[is_training]).to(DEVICE) for array in pool[:2])
    while True:
        with torch.device(DEVICE):
            indices = torch.randint(len(patches), (16 * _BATCH_SIZE,))
            images = augment.convert_to_density(patches[indices].permute(0, 3, 1, 2).contiguous().float())
            images = augment.change_colours(images)
            augment.apply_to_subset(images, 0.3, _defocus_images)
            augment.degrade_images(images)
            images = augment.normalise_batch(images).contiguous(memory_format=torch.channels_last)
        yield from zip(images.split(_BATCH_SIZE), sizes_um[indices].float().split(_BATCH_SIZE), strict=True)


def train_scale_network(pool: PatchPool, split: str, step_factor: float) -> ScaleNetwork:
    network = ScaleNetwork(len(SIZES_UM))
    batches = _generate_batches(pool, split)
    if split == data.BUNDLED_SPLIT:
        warm_start_scale_network(network, torch.cat([next(batches)[0] for _ in range(4)]))
    classes_um = torch.from_numpy(SIZES_UM).to(DEVICE).float()

    def compute_loss() -> Tensor:
        patches, sizes_um = next(batches)
        with enable_autocast():
            size_logits, tissue_logits = network(patches)
        is_tissue = sizes_um.isfinite().float()
        targets = (-0.5 * ((sizes_um.nan_to_num(1)[:, None] / classes_um).log() / 0.12) ** 2).softmax(1)
        size_loss = functional.cross_entropy(size_logits.float(), targets * is_tissue[:, None])
        return size_loss + functional.binary_cross_entropy_with_logits(tissue_logits.float(), is_tissue)

    fit_networks({network: 2e-3}, compute_loss, round(step_factor * _STEP_COUNT))
    return network
