"""Fit the constants of `napari_colon.core.network.pooling` on held-out fields and on slides composed of them."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from napari_colon import Slide
from napari_colon.core.network import pooling
from napari_colon.core.network.cell_maps import CLASSES, CellMaps, get_cell_maps
from napari_colon.core.network.preprocessing import ModelNotApplicableError, prepare_network_input
from napari_colon.core.progress import ignore_progress
from training.validation.cases import get_fields
from training.validation.models import build_slide, iterate_splits
from training.validation.slides import SlideComposer

_SLIDE_COUNTS = {1: 12, 3: 8, 10: 4, 30: 2}
"""By area in mm², for each split and each pair of background and lesion."""
_PRIOR_ODDS = 0.5
"""The assumed odds that a slide holds a small lesion. Among the composed slides they are about even."""
_PAIRS = ("benign", "neoplasia"), ("benign", "carcinoma"), ("neoplasia", "carcinoma")


def _generate_slides(split: str) -> Iterator[tuple[Slide, int]]:
    composer = SlideComposer(split, np.random.default_rng(0))  # the suite's own slides have other seeds
    for area_mm2, count in _SLIDE_COUNTS.items():
        for background, lesion_label in _PAIRS * count:
            for composed in composer.compose_slides(area_mm2, background, lesion_label):
                yield composed.slide, CLASSES.index(lesion_label if composed.lesion else background)


def _compute_maps(slide: Slide) -> CellMaps | None:
    try:
        maps = get_cell_maps(slide, prepare_network_input(slide), ignore_progress)
    except ModelNotApplicableError:
        return None
    return maps if maps.epithelium.sum() >= pooling.MIN_EPITHELIUM_AREA else None


def collect_maps(splits: tuple[str, ...]) -> tuple[list[tuple[CellMaps, int]], list[tuple[CellMaps, int]]]:
    """Return the maps and true grades of the held-out fields, and of the composed slides."""
    field_maps = []
    slide_maps = []
    for split in iterate_splits(splits):
        fields = [(build_slide(field.image), CLASSES.index(field.label)) for field in get_fields(split) if field.label]
        for results, slides in (field_maps, fields), (slide_maps, _generate_slides(split)):
            results.extend((maps, grade) for slide, grade in slides if (maps := _compute_maps(slide)))
    return field_maps, slide_maps


def report_calibration(splits: tuple[str, ...]) -> Iterator[str]:
    field_maps, slide_maps = collect_maps(splits)
    logits = np.array([pooling.pool_logits(maps.class_logits, maps.epithelium) for maps, _ in field_maps])
    grades = [grade for _, grade in field_maps]

    def compute_loss(temperature: float) -> float:
        return -log_softmax(logits / temperature, axis=1)[range(len(grades)), grades].mean()

    yield f"temperature {minimize_scalar(compute_loss, bounds=(0.2, 5)).x:.2f}; in use {pooling.TEMPERATURE}"
    for grade, current in pooling.FOCUS_COEFFICIENTS.items():
        examples = [(maps, truth) for maps, truth in slide_maps if truth <= grade]
        features = [pooling.build_focus_features(maps, pooling.find_candidates(maps), grade) for maps, _ in examples]
        regression = LogisticRegression(alpha=0.01, fit_intercept=False).fit(
            features, [example_grade == grade for _, example_grade in examples]
        )
        coefficients = regression.coef_[0] + np.array([0, 0, np.log(_PRIOR_ODDS)])
        yield f"{CLASSES[grade]}: coefficients {coefficients.round(2).tolist()}; in use {current}"
