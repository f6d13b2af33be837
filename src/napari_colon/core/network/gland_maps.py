"""Gland evidence for each pixel, at half the model's resolution."""

from itertools import product

import numpy as np

from napari_colon.core.network.preprocessing import NetworkInput
from napari_colon.core.network.runtime import run_network
from napari_colon.core.network.tiling import CELL, count_cells, generate_tiles
from napari_colon.core.progress import Progress
from napari_colon.core.slide import Slide

_FEATURE_COUNT = 16
_HALO = 128
_AUGMENTED_PIXELS = 300_000
"""A small field is averaged over as many of its eight orientations as fit into this number of pixels."""
_BACKGROUND_LOGIT = -8.0


def get_gland_maps(slide: Slide, network_input: NetworkInput, progress: Progress) -> np.ndarray:
    """Return cached float16 (channel, row, column) maps, padded to whole cells.

    The channels are the logit of a gland's core (the gland less a margin of 4.5 µm), the gland logit, and the features
    behind them.
    """

    def compute_maps() -> np.ndarray:
        row_count, column_count = count_cells(network_input.shape)
        maps = np.zeros((2 + _FEATURE_COUNT, row_count * CELL // 2, column_count * CELL // 2), np.float16)
        maps[:2] = _BACKGROUND_LOGIT
        orientation_count = int(np.clip(_AUGMENTED_PIXELS // np.prod(network_input.shape), 1, 8))
        for tile in generate_tiles(network_input, _HALO, progress):
            tile.copy_interior(_predict_maps(tile.image, orientation_count), maps)
        return maps

    return slide.cache.get_or_compute("gland maps", compute_maps)


def _predict_maps(image: np.ndarray, orientation_count: int) -> np.ndarray:
    """Return the logits averaged over orientations of `image`, and the features of the first."""
    logits, features = (output[0] for output in run_network("glands", image[None]))
    for axes, is_transposed in list(product([(), (1, 2), (1,), (2,)], [False, True]))[1:orientation_count]:
        order = (0, 2, 1) if is_transposed else (0, 1, 2)
        output = run_network("glands", np.flip(image, axes).transpose(order)[None])[0][0]
        logits += np.flip(output.transpose(order), axes)
    return np.concatenate([logits[::-1] / orientation_count, features])
