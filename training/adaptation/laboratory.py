"""A simulated laboratory: one split's held-out images, under a stain shift, as read by that split's networks."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from napari_colon.core.adaptation.anchors import Anchors
from napari_colon.core.adaptation.correction import Correction
from napari_colon.core.adaptation.examples import Example
from napari_colon.core.adaptation.features import SlideFeatures
from napari_colon.core.adaptation.fitting import fit_correction
from napari_colon.core.network.cell_maps import CLASSES
from napari_colon.core.network.model import classify_cells
from training import data
from training.adaptation.export_anchors import compute_image_features
from training.composition import build_mosaic, build_quilt, find_stroma
from training.validation.cases import get_fields
from training.validation.perturbations import PERTURBATIONS, compress_jpeg, fade_haematoxylin

CARCINOMA = CLASSES.index("carcinoma")
_MIN_IMAGE_COUNT = 340
"""Enough for 256 training images and a test set. A smaller split gives several crops of each field."""
_CROP_SIDE = 176
_MAX_QUILT_COUNT = 40
_MOSAICS_PER_SLIDE = 10
_KATHER_TISSUES = {"stroma": "stroma and muscle", "lympho": "lymphoid tissue"}


class LaboratoryCase(NamedTuple):
    features: SlideFeatures | None
    """None if the networks cannot read the image."""
    class_index: int
    patient: str


class Laboratory(NamedTuple):
    anchors: Anchors
    fields: list[LaboratoryCase]
    glandless: dict[str, list[LaboratoryCase]]
    """By the kind of tissue."""
    breast_fields: list[LaboratoryCase]

    def fit_examples(self, examples_by_case: list[tuple[LaboratoryCase, list[Example]]]) -> Correction:
        patients = [case.patient for case, examples in examples_by_case for _ in examples]
        examples = [example for _, examples in examples_by_case for example in examples]
        return fit_correction(examples, np.unique(patients, return_inverse=True)[1].tolist(), anchors=self.anchors)


def predict_labels(correction: Correction, cases: list[LaboratoryCase]) -> np.ndarray:
    """Return each case's class index, or -1 for no answer."""
    labels = [
        case.features and classify_cells("", correction.correct_maps(case.features), None).label for case in cases
    ]
    return np.array([CLASSES.index(label) if label in CLASSES else -1 for label in labels])


def thicken_field(field: data.Field) -> np.ndarray:
    rng, image = np.random.default_rng(0), field.image
    for name in "blue mucin", "thick section":
        image = PERTURBATIONS[name](image, field.mask, rng)
    return compress_jpeg(cv2.GaussianBlur(image, (0, 0), 0.7), 60)


def fade_field(field: data.Field) -> np.ndarray:
    return compress_jpeg(fade_haematoxylin(field.image), 60)


STAIN_SHIFTS = {"faded": fade_field, "thick": thicken_field}


def build_laboratory(split: str, shift: str, anchors: Anchors) -> Laboratory:
    """Run the loaded networks on the images that `split` holds out."""
    rng = np.random.default_rng(0)
    fields = [(field, STAIN_SHIFTS[shift](field)) for field in get_fields(split) if field.label]
    crop_count = math.ceil(_MIN_IMAGE_COUNT / len(fields))
    corners = np.s_[:_CROP_SIDE, :_CROP_SIDE], np.s_[-_CROP_SIDE:, -_CROP_SIDE:], np.s_[:_CROP_SIDE, -_CROP_SIDE:]
    cases = [
        LaboratoryCase(compute_image_features(image[crop], data.FIELD_UM), CLASSES.index(field.label), field.patient)
        for field, image in fields
        for crop in (corners[:crop_count] if crop_count > 1 else [np.s_[:]])
    ]
    quilts = [
        (quilt, data.FIELD_UM, field.patient)
        for field, image in fields
        if field.label != "carcinoma"
        and (quilt := build_quilt(rng, image, find_stroma(field.image, field.mask), len(image))) is not None
    ]
    images = {"lamina propria": [quilts[index] for index in rng.permutation(len(quilts))[:_MAX_QUILT_COUNT]]}
    images |= {name: _build_mosaics(tissue, rng) for tissue, name in _KATHER_TISSUES.items()}
    breast_paths = sorted((data.DATA_DIRECTORY / "other-organs" / "breast").glob("*.jpg"))
    breast_images = [(data.read_image(path)[:336, :336], data.TILE_UM, path.stem) for path in breast_paths]
    glandless = {name: _read_negative_cases(group) for name, group in images.items()}
    return Laboratory(anchors, cases, glandless, _read_negative_cases(breast_images))


def _build_mosaics(tissue: str, rng: np.random.Generator) -> list[tuple[np.ndarray, float, str]]:
    tiles_by_slide: dict[str, list[np.ndarray]] = {}
    for region in data.load_regions():
        if region.tissue == tissue:
            tiles_by_slide.setdefault(region.slide, []).extend(region.tiles.values())
    return [
        (build_mosaic([tiles[index] for index in indices], 3), data.KATHER_UM, slide)
        for slide, tiles in tiles_by_slide.items()
        for indices in rng.integers(len(tiles), size=(_MOSAICS_PER_SLIDE, 9))
    ]


def _read_negative_cases(images: list[tuple[np.ndarray, float, str]]) -> list[LaboratoryCase]:
    cases = (LaboratoryCase(compute_image_features(image, size_um), 0, patient) for image, size_um, patient in images)
    return [case for case in cases if case.features]
