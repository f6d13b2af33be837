"""The images that one split holds out."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from training import data
from training.composition import build_mosaic, build_quilt, choose_item, find_stroma
from training.validation.perturbations import ARTEFACTS, restyle_image

GLASS = 240
_AREA_TILES = 4
_KATHER_LABELS = {"tumor": "carcinoma", "mucosa": "benign"}
_KATHER_GLANDLESS = {"lympho": "lymphoid tissue", "stroma": "stroma and muscle", "debris": "debris and mucus"}


class Case(NamedTuple):
    image: np.ndarray
    pixel_size_um: float
    label: str
    """The class, or the kind of tissue where it has none."""
    group: str
    """The patient, slide or organ."""


def get_fields(split: str) -> list[data.Field]:
    return [field for field in data.load_fields() if field.patient in data.get_held_out_groups(split)]


def build_field_cases(split: str) -> list[Case]:
    return [Case(field.image, data.FIELD_UM, field.label, field.patient) for field in get_fields(split) if field.label]


def _generate_areas(split: str, labels: dict[str, str]) -> Iterator[Case]:
    """Yield disjoint squares of `_AREA_TILES` tiles a side that hold at least three tiles; the rest is glass."""
    for region in data.load_regions():
        if region.tissue in labels and region.slide in data.get_held_out_groups(split):
            squares = defaultdict(lambda: [np.full((150, 150, 3), GLASS, np.uint8)] * _AREA_TILES**2)
            counts = defaultdict(int)
            origin = np.min(list(region.tiles), axis=0)
            for position, tile in region.tiles.items():
                square, (row, column) = np.divmod(position - origin, _AREA_TILES)
                squares[*square][row * _AREA_TILES + column] = tile
                counts[*square] += 1
            for square, tiles in squares.items():
                if counts[square] >= 3:
                    yield Case(build_mosaic(tiles, _AREA_TILES), data.KATHER_UM, labels[region.tissue], region.slide)


def build_hospital_cases(split: str) -> list[Case]:
    """Return real areas of tumour and of mucosa from the second hospital."""
    return list(_generate_areas(split, _KATHER_LABELS))


@cache
def build_glandless_cases(split: str) -> list[Case]:
    rng = np.random.default_rng(0)
    cases = list(_generate_areas(split, _KATHER_GLANDLESS))
    for field in get_fields(split):
        if field.label != "carcinoma":
            quilt = build_quilt(rng, field.image, find_stroma(field.image, field.mask), len(field.image))
            if quilt is not None:
                cases.append(Case(quilt, data.FIELD_UM, "lamina propria", field.patient))
    originals = list(cases)
    for name, add_artefact in ARTEFACTS.items():
        for _ in range(25):
            case = choose_item(rng, originals)
            image = data.scale_image(case.image, case.pixel_size_um / data.FIELD_UM)
            cases.append(Case(add_artefact(image, rng), data.FIELD_UM, name, case.group))
    return cases


def build_restyled_cases(split: str) -> list[Case]:
    """Return the adenomas in the look of the second hospital's held-out tumour and mucosa."""
    rng = np.random.default_rng(0)
    references = [
        np.hstack(list(region.tiles.values()))
        for region in data.load_regions()
        if region.tissue in _KATHER_LABELS
        and region.slide in data.get_held_out_groups(split)
        and len(region.tiles) >= 4
    ]
    return [
        Case(restyle_image(field.image, choose_item(rng, references)), data.KATHER_UM, field.label, field.patient)
        for field in get_fields(split)
        if field.label == "neoplasia"
    ]


def build_organ_cases(split: str) -> list[Case]:
    cases = []
    for organ in {"lung", "lymph node", "skin"} & data.get_held_out_groups(split):
        images = data.load_organ_images(organ)
        if organ == "lymph node":
            images = [build_mosaic(images[start : start + 9], 3) for start in range(0, len(images) - 8, 9)]
        cases += [Case(image, data.TILE_UM, organ, organ) for image in images]
    return cases
