"""Slides composed of held-out benign or adenomatous fields and glandless tissue, with and without one carcinoma."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from napari_colon import Slide, classify
from napari_colon.core.network.normalisation import measure_exposure
from napari_colon.core.slide import Window
from training import data
from training.composition import build_mosaic, choose_item, orient_randomly
from training.validation import cases
from training.validation.models import build_slide, iterate_splits

_PIECE_SIDE = 224
_PIECE_MM2 = (_PIECE_SIDE * data.FIELD_UM / 1000) ** 2
_SLIDES_PER_SPLIT = {1: 40, 10: 40, 100: 40}
"""By area in mm²."""


class ComposedSlide(NamedTuple):
    slide: Slide
    background: str
    """`benign` or `neoplasia`."""
    lesion: Window | None


def _prepare_piece(image: np.ndarray) -> np.ndarray:
    """Bring an image to the piece size and to a common white point and stain depth, as on one slide."""
    image = np.pad(image, [(0, max(_PIECE_SIDE - size, 0)) for size in image.shape[:2]] + [(0, 0)], mode="symmetric")
    exposure = measure_exposure(image)
    transmittance = np.exp(-exposure.compute_density(image) * min(exposure.gain, 1.5))
    return (cases.GLASS * transmittance).astype(np.uint8)[:_PIECE_SIDE, :_PIECE_SIDE]


class SlideComposer:
    def __init__(self, split: str, rng: Generator) -> None:
        self.rng = rng
        self.fields = [field._replace(image=_prepare_piece(field.image)) for field in cases.get_fields(split)]
        self.glandless = [
            _prepare_piece(data.scale_image(case.image, case.pixel_size_um / data.FIELD_UM))
            for case in cases.build_glandless_cases(split)
        ]

    def _draw_fields(self, label: str, patient_count: int) -> list[np.ndarray]:
        patients = sorted({field.patient for field in self.fields if field.label == label})
        selected = self.rng.choice(patients, min(patient_count, len(patients)), replace=False)
        return [field.image for field in self.fields if field.label == label and field.patient in selected]

    def compose_slides(self, area_mm2: float, background: str, lesion_label: str) -> list[ComposedSlide]:
        """Return a slide, and the same slide with one field of `lesion_label`.

        A third of the pieces are glandless. Fields come from eight patients a class, and repeat on a large slide.
        """
        rng = self.rng
        side = round(np.sqrt(area_mm2 / _PIECE_MM2))
        background_fields = self._draw_fields(background, 8)
        sources = [self.glandless, background_fields, self._draw_fields("benign", 8)]
        kinds = rng.permutation(np.resize([1, 0, 1, 2, 0, 1], side**2))
        pieces = [orient_randomly(rng, choose_item(rng, sources[kind])) for kind in kinds]
        slides = [ComposedSlide(build_slide(build_mosaic(pieces, side), data.FIELD_UM), background, None)]
        index = int(rng.choice(np.flatnonzero(kinds != 1)))
        pieces[index] = choose_item(rng, self._draw_fields(lesion_label, 1))
        lesion = Window(*(_PIECE_SIDE * position for position in divmod(index, side)), _PIECE_SIDE, _PIECE_SIDE)
        return [*slides, ComposedSlide(build_slide(build_mosaic(pieces, side), data.FIELD_UM), background, lesion)]


def report_slides(splits: tuple[str, ...]) -> Iterator[str]:
    for area_mm2, slide_count in _SLIDES_PER_SPLIT.items():
        rng = np.random.default_rng(area_mm2)
        rows = []
        for split in iterate_splits(splits):
            composer = SlideComposer(split, rng)
            for background in ["benign", "neoplasia"] * (slide_count // 2):
                for composed in composer.compose_slides(area_mm2, background, "carcinoma"):
                    result = classify(composed.slide)
                    is_first = (
                        composed.lesion and result.foci and composed.lesion.contains_centre(result.foci[0].window)
                    )
                    rows.append((background, composed.lesion is not None, result.label, bool(is_first)))
        table = pd.DataFrame(rows, columns=["background", "has carcinoma", "predicted", "first focus"])
        counts = pd.crosstab([table["has carcinoma"], table.background], table.predicted)
        yield f"{area_mm2} mm²"
        yield counts.join(table.groupby(["has carcinoma", "background"])["first focus"].sum()).to_string()
