"""The training mix: square sheets of tissue at the model's pixel size, with targets for each pixel.

A sheet has six channels: red, green, blue, the gland mask, the gland cores, and the `Kind` of each pixel.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache, partial
from multiprocessing import get_context
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_colon.core.network.normalisation import GLASS_DENSITY, TARGET_DENSITY, measure_exposure
from training import composition, data
from training.composition import build_mosaic, choose_item, crop_randomly, orient_randomly
from training.negative_samples import draw_non_tissue, draw_parenchyma

SIDE = 224
WHITE = 245.0
_CORE_MARGIN = 3
_SHEET_COUNT = 12_000
_DIAGNOSIS_FRACTIONS = {
    "Normal": 0.05,
    "Polyp": 0.22,
    "Low-grade IN": 0.27,
    "High-grade IN": 0.15,
    "Adenocarcinoma": 0.28,
    "Serrated adenoma": 0.03,
}


class Kind(IntEnum):
    """What is known about a pixel. The first three equal the model's class indices."""

    BENIGN = 0
    NEOPLASIA = 1
    CARCINOMA = 2
    NOT_CARCINOMA = 3
    UNMASKED_BENIGN = 4
    UNMASKED_CARCINOMA = 5
    GLANDLESS = 6
    OTHER_ORGAN = 7


class Sheet(NamedTuple):
    channels: np.ndarray
    group: str
    """The patient, slide or organ; empty if no split holds this sheet out."""


class SheetPool(NamedTuple):
    channels: np.ndarray
    """uint8 (sheet, channel, row, column)."""
    groups: np.ndarray
    weights: np.ndarray
    """Relative sampling probabilities."""
    sources: np.ndarray
    """A key of `MIX`, or the class of a plain field."""

    def select_training_sheets(self, split: str) -> SheetPool:
        is_training = data.find_training_items(self.groups, split)
        return SheetPool(*(array[is_training] for array in self))


def standardise_field(image: np.ndarray) -> np.ndarray:
    exposure = measure_exposure(image)
    return cv2.convertScaleAbs(np.exp(-exposure.compute_density(image) * exposure.gain), alpha=WHITE)


def standardise_scan(image: np.ndarray) -> np.ndarray:
    """Standardise stain depth only: a scanner's glass is already white, and a tile may hold no glass."""
    density = np.log(WHITE / (image + np.float32(1)))
    grey = density[::3, ::3].mean(axis=-1)
    gain = min(TARGET_DENSITY / np.median(grey[grey > GLASS_DENSITY]), 1.5) if grey.max() > GLASS_DENSITY else 1
    return cv2.convertScaleAbs(np.exp(-density * np.float32(gain)), alpha=WHITE)


def _stack_field(field: data.Field, image: np.ndarray, labels: np.ndarray) -> Sheet:
    side = 2 * _CORE_MARGIN + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    is_core = (cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, disc) == 0) & (labels > 0)
    kind = Kind[field.label.upper()] if field.label else Kind.NOT_CARCINOMA
    targets = [255 * (labels > 0), 255 * is_core, np.full(labels.shape, kind)]
    return Sheet(np.dstack([image, *targets]).astype(np.uint8), field.patient)


def _stack_unmasked(image: np.ndarray, kind: Kind, group: str = "") -> Sheet:
    is_stained = cv2.blur(image[..., 1], (5, 5)) < 200
    gland = 230 * is_stained * (kind == Kind.UNMASKED_CARCINOMA)
    return Sheet(np.dstack([image, gland, np.zeros_like(gland), np.full_like(gland, kind)]).astype(np.uint8), group)


@cache
def _compute_field_weights() -> np.ndarray:
    """Balance diagnoses, and damp patients with many near-duplicate fields."""
    fields = data.load_fields()
    counts = Counter((field.patient, field.diagnosis) for field in fields)
    weights = np.array([counts[field.patient, field.diagnosis] ** -0.5 for field in fields])
    for diagnosis, fraction in _DIAGNOSIS_FRACTIONS.items():
        is_selected = np.array([field.diagnosis == diagnosis for field in fields])
        weights[is_selected] *= fraction / weights[is_selected].sum()
    return weights / weights.sum()


def _choose_field(rng: Generator) -> data.Field:
    return data.load_fields()[rng.choice(len(data.load_fields()), p=_compute_field_weights())]


def _build_field(field: data.Field) -> Sheet:
    return _stack_field(field, standardise_field(field.image), composition.label_glands(field.mask))


def _build_field_mosaic(rng: Generator) -> Sheet:
    """Cut a field into pieces the size of the other hospitals' tiles, so that seams do not identify the source."""
    sheet = _build_field(_choose_field(rng))
    side = int(rng.choice([50, 75, 75, 112]))
    count = SIDE // side + 1
    pieces = [orient_randomly(rng, crop_randomly(rng, sheet.channels, side)) for _ in range(count**2)]
    return sheet._replace(channels=crop_randomly(rng, build_mosaic(pieces, count), SIDE))


def _build_touching_glands(compose: Callable, rng: Generator) -> Sheet | None:
    field = _choose_field(rng)
    labels = composition.label_glands(field.mask)
    composed = compose(rng, standardise_field(field.image), labels) if labels.max() > 1 else None
    return composed and _stack_field(field, *composed)


def _build_stroma_quilt(rng: Generator) -> Sheet | None:
    field = _choose_field(rng)
    stroma = composition.find_stroma(field.image, field.mask)
    if field.label == "carcinoma" and rng.random() < 0.6:  # its stroma may hold unmarked tumour cells
        return None
    quilt = composition.build_quilt(rng, standardise_field(field.image), stroma, SIDE)
    return None if quilt is None else _stack_unmasked(quilt, Kind.GLANDLESS, field.patient)


def _build_epithelium_quilt(rng: Generator) -> Sheet | None:
    field = _choose_field(rng)
    sheet = _build_field(field)
    quilt = composition.build_quilt(rng, sheet.channels, ndimage.binary_dilation(field.mask, iterations=8), SIDE)
    return None if quilt is None else sheet._replace(channels=quilt)


def _resample_scan(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Reduce to `SIDE`, with or without aliasing, as different cameras and programs do."""
    interpolation = choose_item(rng, [cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
    return cv2.resize(np.ascontiguousarray(image), (SIDE, SIDE), interpolation=interpolation)


def _build_kather_area(tissues: Sequence[str], kind: Kind, rng: Generator) -> Sheet:
    """Join neighbouring tiles; a missing neighbour is replaced by another tile of the same slide and class."""
    tissue = choose_item(rng, tissues)
    regions = [region for region in data.load_regions() if region.tissue == tissue]
    sizes = np.array([len(region.tiles) for region in regions])
    region = regions[rng.choice(len(regions), p=sizes / sizes.sum())]
    substitutes = [tile for other in regions if other.slide == region.slide for tile in other.tiles.values()]
    row, column = choose_item(rng, list(region.tiles))
    tiles = [
        region.tiles.get((row + i, column + j), orient_randomly(rng, choose_item(rng, substitutes)))
        for i in range(-2, 3)
        for j in range(-2, 3)
    ]
    area = crop_randomly(rng, build_mosaic(tiles, 5), round(SIDE * data.FIELD_UM / data.KATHER_UM))
    return _stack_unmasked(standardise_scan(_resample_scan(rng, area)), kind, region.slide)


def _build_tile_mosaic(rng: Generator, tiles: Sequence[np.ndarray]) -> np.ndarray:
    """Join tiles of similar colour, as the tiles of one slide would be."""
    candidates = [choose_item(rng, tiles) for _ in range(80)]
    colours = np.array([tile[::8, ::8].mean(axis=(0, 1)) for tile in candidates])
    nearest = rng.permutation(np.argsort(np.abs(colours - colours[0]).sum(axis=1))[:16])
    mosaic = build_mosaic([orient_randomly(rng, candidates[index]) for index in nearest], 4)
    return standardise_scan(_resample_scan(rng, crop_randomly(rng, mosaic, round(SIDE * data.FIELD_UM / data.TILE_UM))))


def _build_nct_mosaic(tissues: Sequence[str], kind: Kind, rng: Generator) -> Sheet:
    return _stack_unmasked(_build_tile_mosaic(rng, data.load_nct_tiles(choose_item(rng, tissues))), kind)


def _build_lymph_node(rng: Generator) -> Sheet:
    mosaic = _build_tile_mosaic(rng, data.load_organ_images("lymph node"))
    return _stack_unmasked(mosaic, Kind.GLANDLESS, "lymph node")


def _build_organ(organ: str, rng: Generator) -> Sheet:
    image = crop_randomly(rng, choose_item(rng, data.load_organ_images(organ)), 336)
    return _stack_unmasked(standardise_field(_resample_scan(rng, image)), Kind.OTHER_ORGAN, organ)


def _build_parenchyma(rng: Generator) -> Sheet:
    stroma, cytoplasm = (_build_tile_mosaic(rng, data.load_nct_tiles(tissue)) for tissue in ("stroma", "debris"))
    return _stack_unmasked(standardise_scan(draw_parenchyma(rng, stroma, cytoplasm)), Kind.OTHER_ORGAN)


def _build_non_tissue(rng: Generator) -> Sheet:
    return _stack_unmasked(draw_non_tissue(rng, SIDE), Kind.OTHER_ORGAN)


_FIELD_FRACTION = 0.46
_KATHER_GLANDLESS = 4 * ["lympho"] + 3 * ["stroma"] + 2 * ["debris"] + ["adipose"]
_NCT_GLANDLESS = 2 * ["stroma", "muscle"] + ["mucus", "debris"]
MIX: dict[str, tuple[float, Callable[[Generator], Sheet | None]]] = {
    "field mosaics": (0.07, _build_field_mosaic),
    "squeezed glands": (0.06, partial(_build_touching_glands, composition.squeeze_stroma)),
    "packed glands": (0.03, partial(_build_touching_glands, composition.pack_glands)),
    "stroma quilts": (0.085, _build_stroma_quilt),
    "epithelium quilts": (0.025, _build_epithelium_quilt),
    "kather tumour": (0.05, partial(_build_kather_area, ["tumor"], Kind.UNMASKED_CARCINOMA)),
    "kather mucosa": (0.025, partial(_build_kather_area, ["mucosa"], Kind.UNMASKED_BENIGN)),
    "kather glandless": (0.055, partial(_build_kather_area, _KATHER_GLANDLESS, Kind.GLANDLESS)),
    "nct mucosa": (0.055, partial(_build_nct_mosaic, ["mucosa"], Kind.UNMASKED_BENIGN)),
    "nct glandless": (0.05, partial(_build_nct_mosaic, _NCT_GLANDLESS, Kind.GLANDLESS)),
    "lymph node": (0.02, _build_lymph_node),
    "lung": (0.03, partial(_build_organ, "lung")),
    "skin": (0.007, partial(_build_organ, "skin")),
    "drawn parenchyma": (0.03, _build_parenchyma),
    "not tissue": (0.008, _build_non_tissue),
}
"""The relative frequency and the builder of each source but the plain fields. A builder returns None to be retried."""


def build_sheet(source: str, seed: int) -> Sheet:
    rng = np.random.default_rng(seed)
    while (sheet := MIX[source][1](rng)) is None:
        pass
    return sheet


def build_pool() -> SheetPool:
    """Build every field's sheet and the composed sheets of `MIX`, on all cores."""
    fields = data.load_fields()
    data.load_regions()  # cached before the workers fork
    sources = [source for source, (fraction, _) in MIX.items() for _ in range(round(fraction * _SHEET_COUNT))]
    with get_context("fork").Pool(initializer=cv2.setNumThreads, initargs=(0,)) as workers:
        sheets = workers.map(_build_field, fields, 32)
        sheets += workers.starmap(build_sheet, [(source, seed) for seed, source in enumerate(sources)], 32)
    return SheetPool(
        channels=np.stack([np.moveaxis(sheet.channels, -1, 0) for sheet in sheets]),
        groups=np.array([sheet.group for sheet in sheets]),
        weights=np.concatenate([_FIELD_FRACTION * _compute_field_weights(), np.full(len(sources), 1 / _SHEET_COUNT)]),
        sources=np.array([field.label for field in fields] + sources),
    )
