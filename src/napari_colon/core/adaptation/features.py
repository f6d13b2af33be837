"""The bundled model's logits of a slide, and the embeddings from which a correction is computed."""

from dataclasses import dataclass, replace
from itertools import batched
from typing import NamedTuple, Protocol

import numpy as np

from napari_colon.core.network.cell_maps import EPITHELIUM, GLASS_LOGIT, CellMaps, compute_cell_maps
from napari_colon.core.network.model import prepare_classifier_input
from napari_colon.core.network.preprocessing import MODEL_UM, NetworkInput
from napari_colon.core.network.runtime import Network
from napari_colon.core.network.tiling import CELL, count_cells
from napari_colon.core.optics import true_colour
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.slide import Slide, Window

MAX_FIELD_CELLS = 2000
"""1.15 mm². A larger slide is a whole slide."""
ENCODER_TILE_CELLS = 5
"""120 µm: 0.54 µm per pixel at an input size of 224, near the 0.5 µm at which pathology encoders are trained."""

_MIN_WHOLE_SLIDE_LOGIT = -4.0
"""Cells with a lower epithelium logit are not corrected, so most of a whole slide stores no embeddings."""
_MIN_FIELD_LOGIT = GLASS_LOGIT + 0.01
"""Just above the logit of glass, so that a field in which the bundled model finds no epithelium can be learned."""
_ENCODER_BATCH_SIZE = 16


class EncoderIdentity(NamedTuple):
    name: str
    """A Hugging Face repository or an absolute directory."""
    digest: str
    """Of the configuration and the weights."""


class Encoder(Protocol):
    """A pretrained image encoder."""

    identity: EncoderIdentity
    input_size: int
    embedding_size: int

    def encode_images(self, images: np.ndarray) -> np.ndarray:
        """Return the (image, feature) embeddings of (image, `input_size`, `input_size`, 3) uint8 RGB `images`."""
        ...


class CellEmbeddings(NamedTuple):
    indices: np.ndarray
    """Sorted flat indices into the cell grid."""
    values: np.ndarray
    """(cell, feature), float16."""


@dataclass(frozen=True, eq=False)
class SlideFeatures:
    maps: CellMaps
    screened: CellEmbeddings
    """The screening network's embeddings of the cells that may be epithelium."""
    verified: CellEmbeddings
    """For those of the cells that both networks read: the embeddings of both, then the encoder's if there is one."""
    cell_size_px: float
    """In the slide's pixels."""

    @property
    def pixel_size_um(self) -> float:
        """The pixel size at which the networks read the slide."""
        return CELL * MODEL_UM / self.cell_size_px

    @property
    def byte_count(self) -> int:
        return self.maps.logits.nbytes + self.screened.values.nbytes + self.verified.values.nbytes

    def pool_embeddings(self, embeddings: CellEmbeddings, window: Window, weights: np.ndarray) -> np.ndarray | None:
        """Return the mean of `embeddings` over `window`, in cells. None if no cell with a nonzero weight has one."""
        if not len(embeddings.indices):
            return None
        rows, columns = np.nonzero(weights)
        indices = np.ravel_multi_index((window.top + rows, window.left + columns), self.maps.is_verified.shape)
        positions = np.searchsorted(embeddings.indices, indices).clip(max=len(embeddings.indices) - 1)
        is_stored = embeddings.indices[positions] == indices
        if not is_stored.any():
            return None
        cell_weights = weights[rows, columns][is_stored].astype(np.float32)
        return cell_weights @ embeddings.values[positions[is_stored]] / cell_weights.sum()


def get_slide_features(slide: Slide, encoder: Encoder | None, progress: Progress = ignore_progress) -> SlideFeatures:
    """Return the slide's cached features. Raise `ModelNotApplicableError` if the bundled model cannot classify it."""
    network_input = prepare_classifier_input(slide)
    split = 0.3 if encoder else 1
    features = slide.cache.get_or_compute(
        "adaptation features", lambda: _compute_features(network_input, scale_progress(progress, 0, split))
    )
    if encoder is None:
        return features
    return slide.cache.get_or_compute(
        f"adaptation features {encoder.identity.digest}",
        lambda: _append_encoder_embeddings(features, slide, encoder, scale_progress(progress, split, 1)),
    )


def _compute_features(network_input: NetworkInput, progress: Progress) -> SlideFeatures:
    row_count, column_count = count_cells(network_input.shape)
    min_logit = _MIN_FIELD_LOGIT if row_count * column_count <= MAX_FIELD_CELLS else _MIN_WHOLE_SLIDE_LOGIT
    chunks: dict[Network, list[CellEmbeddings]] = {"screening": [], "context": []}

    def store_embeddings(network: Network, window: Window, logits: np.ndarray, embeddings: np.ndarray) -> None:
        rows, columns = np.nonzero((logits[EPITHELIUM] > min_logit) | (network == "context"))
        indices = (window.top + rows) * column_count + window.left + columns
        chunks[network].append(CellEmbeddings(indices, embeddings[:, rows, columns].T.astype(np.float16)))

    maps = compute_cell_maps(network_input, progress, on_embeddings=store_embeddings)
    screened, context = (_merge_chunks(chunks.pop(network)) for network in list(chunks))
    indices, screened_rows, context_rows = np.intersect1d(screened.indices, context.indices, return_indices=True)
    verified = CellEmbeddings(indices, np.hstack([screened.values[screened_rows], context.values[context_rows]]))
    return SlideFeatures(maps, screened, verified, CELL * network_input.reduction)


def _merge_chunks(chunks: list[CellEmbeddings]) -> CellEmbeddings:
    """Return the mean embedding of each cell. Indices are unique within a chunk, and chunks may overlap."""
    if not chunks:
        return CellEmbeddings(np.empty(0, int), np.empty((0, 0), np.float16))
    indices, counts = np.unique(np.concatenate([chunk.indices for chunk in chunks]), return_counts=True)
    values = np.zeros((len(indices), chunks[0].values.shape[1]), np.float16)
    for chunk in chunks:
        rows = np.searchsorted(indices, chunk.indices)
        values[rows] += chunk.values / counts[rows, None].astype(np.float32)
    return CellEmbeddings(indices, values)


def _append_encoder_embeddings(
    features: SlideFeatures, slide: Slide, encoder: Encoder, progress: Progress
) -> SlideFeatures:
    """Give each verified cell the unit-length embedding of the tile that contains it."""
    cells = np.column_stack(np.unravel_index(features.verified.indices, features.maps.is_verified.shape))
    tiles, tile_indices = np.unique(cells // ENCODER_TILE_CELLS, axis=0, return_inverse=True)
    side = min(round(ENCODER_TILE_CELLS * features.cell_size_px), *slide.shape)
    origins = np.minimum(tiles * ENCODER_TILE_CELLS * features.cell_size_px, np.subtract(slide.shape, side)).astype(int)
    batches = [np.empty((0, encoder.embedding_size))]
    for index, batch in enumerate(batched(origins.tolist(), _ENCODER_BATCH_SIZE, strict=False)):
        progress(index * _ENCODER_BATCH_SIZE / len(origins))
        images = [true_colour(slide, (encoder.input_size,) * 2, Window(top, left, side, side)) for top, left in batch]
        batches.append(encoder.encode_images(np.stack(images)))
    embeddings = np.concatenate(batches)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-12)
    values = np.hstack([features.verified.values, embeddings.astype(np.float16)[tile_indices]])
    return replace(features, verified=features.verified._replace(values=values))
