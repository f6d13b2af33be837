"""Class evidence for each cell of a slide: a fast pass over all tissue, then a second network on the candidates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from napari_colon.core.network.activations import expit, softmax
from napari_colon.core.network.preprocessing import NetworkInput
from napari_colon.core.network.runtime import Network, run_network
from napari_colon.core.network.tiling import CELL, count_cells, generate_tiles
from napari_colon.core.progress import Progress, scale_progress
from napari_colon.core.slide import Slide, Window

CLASSES = ("benign", "neoplasia", "carcinoma")
"""From least to most severe."""
EPITHELIUM, OTHER_ORGAN = 3, 4
OUTPUT_COUNT = 5
GLASS_LOGIT = -8.0
"""The epithelium logit that marks a cell without tissue."""
_GLASS_LEVEL = 1.5
_HALO = 48
_MIN_DENSITY = 0.2

WINDOW_CELLS = 14
_MAX_WINDOW_CELLS = 16
_EXHAUSTIVE_WINDOW_COUNT = 4
"""A slide that this many windows cover gets the second pass everywhere."""
_MAX_WINDOW_COUNT = 40
_MIN_CANDIDATE_SCORE = 0.1

type EmbeddingCallback = Callable[[Network, Window, np.ndarray, np.ndarray], None]
"""Receives a network's name, a window in cells, and its (channel, row, column) logits and embeddings."""


@dataclass(frozen=True, eq=False)
class CellMaps:
    logits: np.ndarray
    """(output, row, column): one for each of `CLASSES`, then epithelium, then another organ than colon."""
    is_verified: np.ndarray
    """The cells whose logits are the mean of both networks'."""

    @property
    def class_logits(self) -> np.ndarray:
        return self.logits[: len(CLASSES)]

    @cached_property
    def any_epithelium(self) -> np.ndarray:
        """The fraction of each cell that is epithelium. Isolated specks, which stroma and debris produce, have none."""
        fractions = expit(self.logits[EPITHELIUM])
        is_core = (cv2.blur(fractions, (5, 5)) >= _MIN_DENSITY) & (fractions > 0.7)
        return fractions * (cv2.dilate(is_core.view(np.uint8), np.ones((5, 5))) & (fractions > 0.2))

    @cached_property
    def is_other_organ(self) -> np.ndarray:
        return cv2.blur(self.logits[OTHER_ORGAN], (5, 5)) > 0

    @cached_property
    def epithelium(self) -> np.ndarray:
        """The fraction of each cell that is colonic epithelium, by which its class logits are weighted."""
        return self.any_epithelium * ~self.is_other_organ

    @property
    def is_tissue(self) -> np.ndarray:
        return self.logits[EPITHELIUM] != GLASS_LOGIT

    @property
    def tissue_area(self) -> int:
        return int(np.count_nonzero(self.is_tissue))

    @property
    def other_organ_area(self) -> int:
        return int(np.count_nonzero(self.is_tissue & self.is_other_organ))

    def compute_local_logits(self, side: int) -> np.ndarray:
        """Return the class logits averaged over the epithelium within `side` x `side` cells."""
        total = np.maximum(_sum_neighbours(self.epithelium, side), 0.1)
        return np.stack([_sum_neighbours(logits * self.epithelium, side) / total for logits in self.class_logits])


class ScreeningListener(NamedTuple):
    on_tile: Callable[[CellMaps], None]
    """Receives the first pass's maps after each tile. Their arrays change after it returns."""
    get_priority_window: Callable[[], Window | None]
    """Returns the window to read first, in the slide's pixels."""


def get_cell_maps(
    slide: Slide, network_input: NetworkInput, progress: Progress, listener: ScreeningListener | None = None
) -> CellMaps:
    """Return the slide's cached maps."""
    return slide.cache.get_or_compute("cell maps", lambda: compute_cell_maps(network_input, progress, listener))


def compute_cell_maps(
    network_input: NetworkInput,
    progress: Progress,
    listener: ScreeningListener | None = None,
    on_embeddings: EmbeddingCallback | None = None,
) -> CellMaps:
    screened = _screen_tissue(network_input, scale_progress(progress, 0, 0.85), listener, on_embeddings)
    return _verify_candidates(screened, network_input, scale_progress(progress, 0.85, 1), on_embeddings)


def _sum_neighbours(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.boxFilter(values, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)


def suppress_glass(logits: np.ndarray, image: np.ndarray) -> np.ndarray:
    is_stained = (image[1] < _GLASS_LEVEL).astype(np.float32)
    is_glass = cv2.resize(is_stained, logits.shape[:0:-1], interpolation=cv2.INTER_AREA) < 0.1
    logits[EPITHELIUM, is_glass] = GLASS_LOGIT
    return logits


def _screen_tissue(
    network_input: NetworkInput,
    progress: Progress,
    listener: ScreeningListener | None,
    on_embeddings: EmbeddingCallback | None,
) -> CellMaps:
    logits = np.zeros((OUTPUT_COUNT, *count_cells(network_input.shape)), np.float32)
    logits[EPITHELIUM] = GLASS_LOGIT
    is_verified = np.zeros(logits.shape[1:], bool)
    get_priority_window = listener.get_priority_window if listener else None
    for tile in generate_tiles(network_input, _HALO, progress, get_priority_window, trims_glass=True):
        (tile_logits,), (embeddings,) = run_network("screening", tile.image[None])
        tile.copy_interior(suppress_glass(tile_logits, tile.image), logits)
        if on_embeddings:
            shape = count_cells(tile.interior.shape)
            source = Window(tile.offset[0] // CELL, tile.offset[1] // CELL, *shape)
            target = Window(tile.interior.top // CELL, tile.interior.left // CELL, *shape)
            on_embeddings("screening", target, tile_logits[:, *source.slices], embeddings[:, *source.slices])
        if listener:
            listener.on_tile(CellMaps(logits, is_verified))
    return CellMaps(logits, is_verified)


def _verify_candidates(
    screened: CellMaps, network_input: NetworkInput, progress: Progress, on_embeddings: EmbeddingCallback | None
) -> CellMaps:
    totals = np.zeros_like(screened.logits)
    counts = np.zeros(totals.shape[1:], np.float32)
    windows = _select_windows(screened)
    for index, window in enumerate(windows):
        progress(index / len(windows))
        image = network_input.read_window(
            Window(*(CELL * value for value in window)).clip_to_shape(network_input.shape), CELL
        )
        (window_logits,), (embeddings,) = run_network("context", image[None])
        totals[:, *window.slices] += suppress_glass(window_logits, image)
        if on_embeddings:
            on_embeddings("context", window, window_logits, embeddings)
        counts[window.slices] += 1
    progress(1.0)
    is_verified = counts > 0
    return CellMaps(
        np.where(is_verified, (screened.logits + totals / counts.clip(1)) / 2, screened.logits), is_verified
    )


def _select_windows(maps: CellMaps) -> list[Window]:
    """Return the windows, in cells, for the second pass: the most suspicious, and a sample of the other epithelium."""
    spans = [cover_axis(size) for size in maps.epithelium.shape]
    if len(spans[0]) * len(spans[1]) <= _EXHAUSTIVE_WINDOW_COUNT:
        return [Window(top, left, height, width) for (top, height), (left, width) in product(*spans)]
    budget = min(2 * _EXHAUSTIVE_WINDOW_COUNT + int(maps.epithelium.sum() / 1000), _MAX_WINDOW_COUNT)
    local_logits = maps.compute_local_logits(5)
    probabilities = softmax(local_logits / 2, axis=0)  # softened, so that confident candidates still differ
    candidates = (probabilities > 0.4) * probabilities * maps.epithelium
    windows: list[Window] = []
    for scores, limit in (candidates[2], 0.6 * budget), (candidates[1], 0.3 * budget), (maps.epithelium, 0.1 * budget):
        windows += _generate_peak_windows(scores, list(windows), math.ceil(limit))
    return windows


def cover_axis(size: int) -> list[tuple[int, int]]:
    """Return the starts and lengths of the fewest equal windows along an axis of `size` cells."""
    if size <= _MAX_WINDOW_CELLS:
        return [(0, size)]
    count = math.ceil(size / WINDOW_CELLS)
    length = math.ceil(size / count)
    return [(round(start), length) for start in np.linspace(0, size - length, count)]


def _generate_peak_windows(scores: np.ndarray, covered: list[Window], max_count: int) -> Iterator[Window]:
    """Yield windows centred on the highest local means of `scores` outside `covered`."""
    scores = scores.astype(np.float32)
    for window in covered:
        scores[window.slices] = 0
    height, width = (min(size, WINDOW_CELLS) for size in scores.shape)
    for _ in range(max_count):
        local_means = _sum_neighbours(scores, 9) / 9**2
        row, column = divmod(int(local_means.argmax()), scores.shape[1])
        if local_means[row, column] < _MIN_CANDIDATE_SCORE:
            return
        top = min(max(row - height // 2, 0), scores.shape[0] - height)
        left = min(max(column - width // 2, 0), scores.shape[1] - width)
        window = Window(top, left, height, width)
        scores[window.slices] = 0
        yield window
