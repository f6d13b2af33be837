"""The real fields and tiles, and the splits that hold out whole patients, slides and organs."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

ROOT = Path(__file__).resolve().parents[1]
DATA_DIRECTORY = ROOT.parent / "shared" / "data"
OUTPUT_DIRECTORY = ROOT / "build" / "training"
WEIGHTS_DIRECTORY = ROOT / "src" / "napari_colon" / "core" / "network" / "weights"
FIELD_UM = 1.5
KATHER_UM = 0.5
TILE_UM = 1.0
"""The pixel size of `nct-crc` and `other-organs`."""
FOLDS = {
    "fold-1": ("HE-01", "HE-03", "lung"),
    "fold-2": ("HE-02", "HE-05", "lymph node"),
    "fold-3": ("HE-06", "skin"),
    "fold-4": ("HE-04",),
}
"""The `kather-2016` slides and the organs that each fold holds out, beside a quarter of the patients."""
BUNDLED_SPLIT = "bundled"
"""Holds out the patients and slides of `held-out-groups.txt`, on which no bundled classifier has ever been trained."""
SPLITS = (*FOLDS, BUNDLED_SPLIT)
_ORGAN_PATTERNS = {"lung": "lung/nor_*.jpg", "lymph node": "lymph-node/*.jpg"}


class Field(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    label: str
    """Empty for serrated adenoma."""
    diagnosis: str
    patient: str


class TileGrid(NamedTuple):
    """Neighbouring `kather-2016` tiles of one tissue class, keyed by (row, column)."""

    tissue: str
    slide: str
    tiles: dict[tuple[int, int], np.ndarray]


def read_image(path: Path) -> np.ndarray:
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def scale_image(image: np.ndarray, factor: float) -> np.ndarray:
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=interpolation)


def _read_cohort() -> pd.DataFrame:
    return pd.read_csv(DATA_DIRECTORY / "ebhi-seg" / "cohort.csv", keep_default_na=False, dtype=str)


@cache
def load_fields() -> list[Field]:
    directory = DATA_DIRECTORY / "ebhi-seg"
    return [
        Field(
            image=read_image(directory / row.path),
            mask=read_image(directory / row.mask)[..., 0] > 0,
            label=row.label,
            diagnosis=row.diagnosis,
            patient=row.patient,
        )
        for row in _read_cohort().itertuples()
    ]


@cache
def load_regions() -> list[TileGrid]:
    directory = DATA_DIRECTORY / "kather-2016"
    tiles = defaultdict(dict)
    for row in pd.read_csv(directory / "tiles.csv", dtype={"region": str}).itertuples():
        tiles[row.tissue, row.slide, row.region][row.row, row.column] = read_image(directory / row.path)
    return [TileGrid(tissue, slide, grid) for (tissue, slide, _), grid in tiles.items()]


@cache
def load_nct_tiles(tissue: str) -> list[np.ndarray]:
    """Return the `nct-crc` tiles of `tissue`. They have no patient numbers, so they serve for training only."""
    return [read_image(path) for path in sorted((DATA_DIRECTORY / "nct-crc" / tissue).glob("*.jpg"))]


@cache
def load_organ_images(organ: str) -> list[np.ndarray]:
    """Return images of the normal tissue of `organ` at `TILE_UM`."""
    if organ != "skin":
        return [read_image(path) for path in sorted((DATA_DIRECTORY / "other-organs").glob(_ORGAN_PATTERNS[organ]))]
    section = scale_image(read_image(DATA_DIRECTORY / "formats" / "wsi" / "cmu_small_region.svs"), 0.499 / TILE_UM)
    windows = np.lib.stride_tricks.sliding_window_view(section, (336, 336, 3))[::112, ::112].reshape(-1, 336, 336, 3)
    return [window for window in windows if (window[..., 1] < 200).mean() > 0.5]


@cache
def get_held_out_groups(split: str) -> frozenset[str]:
    """Return the patients, slides and organs that the networks of `split` are not trained on."""
    if split == BUNDLED_SPLIT:
        return frozenset((ROOT / "training" / "held-out-groups.txt").read_text().split())
    table = _read_cohort()
    splitter = StratifiedGroupKFold(len(FOLDS), shuffle=True, random_state=1)
    _, indices = dict(zip(FOLDS, splitter.split(table, table.diagnosis, table.patient), strict=True))[split]
    return frozenset([*table.patient.iloc[indices], *FOLDS[split]])


def find_training_items(groups: np.ndarray, split: str) -> np.ndarray:
    """Return a mask of the `groups` that `split` does not hold out."""
    return np.isin(groups, list(get_held_out_groups(split)), invert=True)


def get_weights_directory(split: str) -> Path:
    return WEIGHTS_DIRECTORY if split == BUNDLED_SPLIT else OUTPUT_DIRECTORY / split
