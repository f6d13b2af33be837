"""Write the anchors for the current bundled weights: `python -m training.adaptation.export_anchors`."""

from collections.abc import Iterator, Set

import cv2
import numpy as np

from napari_colon.core.adaptation.anchors import ANCHORS_FILE, Anchors
from napari_colon.core.adaptation.examples import Example, pool_example
from napari_colon.core.adaptation.features import SlideFeatures, get_slide_features
from napari_colon.core.network import bundled_model
from napari_colon.core.network.preprocessing import ModelNotApplicableError
from napari_colon.core.slide import Slide, Window
from training import data
from training.composition import build_mosaic, build_quilt, find_stroma
from training.validation.cases import build_hospital_cases

_FIELD_COUNTS = {"benign": 40, "neoplasia": 40, "carcinoma": 130}
_HOSPITAL_AREA_COUNT = 40
_LUNG_FIELD_COUNT = 20
_GLANDLESS_COUNT = 160
_GLANDLESS_TISSUES = ("stroma", "lympho", "debris")
_QUILTED_FIELD_COUNT = 200
_QUILT_SIDE = 128
_WINDOW_CELLS = 6


def compute_image_features(image: np.ndarray, pixel_size_um: float) -> SlideFeatures | None:
    """Return None if the bundled model cannot classify `image`."""
    try:
        return get_slide_features(Slide(np.moveaxis(image, -1, 0), pixel_size_um=pixel_size_um), None)
    except ModelNotApplicableError:
        return None


def _generate_images(rng: np.random.Generator, held_out_groups: Set[str]) -> Iterator[tuple[np.ndarray, float]]:
    """Yield images with epithelium, and their pixel sizes."""
    fields = [field for field in data.load_fields() if field.patient not in held_out_groups]
    groups = [
        ([(field.image, data.FIELD_UM) for field in fields if field.label == label], count)
        for label, count in _FIELD_COUNTS.items()
    ]
    areas = [case for fold in data.FOLDS for case in build_hospital_cases(fold) if case.group not in held_out_groups]
    groups.append(([(case.image, case.pixel_size_um) for case in areas], _HOSPITAL_AREA_COUNT))
    if "lung" not in held_out_groups:
        groups.append(([(image, data.TILE_UM) for image in data.load_organ_images("lung")], _LUNG_FIELD_COUNT))
    for images, count in groups:
        yield from (images[index] for index in rng.permutation(len(images))[:count])


def _generate_glandless_images(
    rng: np.random.Generator, held_out_groups: Set[str]
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield mosaics of four `kather-2016` tiles, then quilts of lamina propria, and their pixel sizes."""
    regions = [
        list(region.tiles.values())
        for region in data.load_regions()
        if region.tissue in _GLANDLESS_TISSUES and region.slide not in held_out_groups
    ]
    for index in rng.integers(len(regions), size=_GLANDLESS_COUNT):
        tiles = [regions[index][tile] for tile in rng.integers(len(regions[index]), size=4)]
        yield build_mosaic(tiles, 2), data.KATHER_UM
    fields = [
        field for field in data.load_fields() if field.patient not in held_out_groups and field.label != "carcinoma"
    ]
    for field in map(fields.__getitem__, rng.permutation(len(fields))[:_QUILTED_FIELD_COUNT]):
        if (quilt := build_quilt(rng, field.image, find_stroma(field.image, field.mask), _QUILT_SIDE)) is not None:
            yield quilt, data.FIELD_UM


def _augment_image(image: np.ndarray, pixel_size_um: float, rng: np.random.Generator) -> np.ndarray:
    """Vary the stain and the sharpness, so that the anchors span those differences between laboratories."""
    mixing = rng.uniform(0.5, 1.5) * (np.eye(3) + rng.normal(0, 0.1, (3, 3)))
    density = -np.log((image + 1.0) / (np.percentile(image, 99.5, axis=(0, 1)) + 1)) @ mixing
    sigma = rng.uniform(0.1, 1.5) * data.FIELD_UM / pixel_size_um
    return np.clip(245 * np.exp(-cv2.GaussianBlur(density, (0, 0), sigma)), 0, 255).astype(np.uint8)


def _generate_regions(rng: np.random.Generator, held_out_groups: Set[str]) -> Iterator[Example | None]:
    """Yield for each image its epithelium, a small window of it, and for every third one the other tissue.

    Glandless images follow. They keep a correction that finds more epithelium from finding it in stroma.
    """
    for index, (image, pixel_size_um) in enumerate(_generate_images(rng, held_out_groups)):
        augmented = _augment_image(image, pixel_size_um, rng) if index % 4 else image
        if features := compute_image_features(augmented, pixel_size_um):
            shape = features.maps.is_verified.shape
            top, left = (int(rng.integers(max(size - _WINDOW_CELLS, 0) + 1)) for size in shape)
            yield pool_example(features, Window(0, 0, *shape), ())
            yield pool_example(features, Window(top, left, _WINDOW_CELLS, _WINDOW_CELLS).clip_to_shape(shape), ())
            if index % 3 == 0:
                yield pool_example(features, Window(0, 0, *shape), (), features.maps.any_epithelium == 0)
    for index, (image, pixel_size_um) in enumerate(_generate_glandless_images(rng, held_out_groups)):
        augmented = _augment_image(image, pixel_size_um, rng) if index % 4 else image
        if features := compute_image_features(augmented, pixel_size_um):
            yield pool_example(features, Window(0, 0, *features.maps.is_verified.shape), ())


def compute_anchors(held_out_groups: Set[str] = frozenset()) -> Anchors:
    """Return anchors from the loaded networks, on all data but that of `held_out_groups`."""
    regions = _generate_regions(np.random.default_rng(0), held_out_groups)
    examples = [example for example in regions if example and example.verified is not None]
    return Anchors(
        bundled_model().name,
        np.array([example.logits for example in examples], np.float32),
        np.array([example.verified for example in examples], float),
        len(examples[0].screened),
    )


def export_anchors() -> None:
    anchors = compute_anchors()
    np.savez_compressed(
        str(ANCHORS_FILE),
        model_name=anchors.model_name,
        logits=anchors.logits,
        embeddings=anchors.embeddings.astype(np.float16),
        screening_size=anchors.screening_size,
    )


if __name__ == "__main__":
    export_anchors()
