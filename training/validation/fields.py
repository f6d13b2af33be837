"""Classification of single fields and areas: as published, perturbed, from another hospital, and from other organs."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from napari_colon import Slide, classify
from napari_colon.core.network.cell_maps import CLASSES
from napari_colon.core.optics import get_stain_spectra, render_cube
from training import data
from training.validation import cases
from training.validation.models import build_slide, iterate_splits
from training.validation.perturbations import PERTURBATIONS, Perturbation, unmix_stains
from training.validation.statistics import compute_balanced_accuracy, format_accuracy, format_interval

_PERTURBED_STEP = 2
"""Perturbations are applied to every second field."""


def _render_cube(image: np.ndarray, rng: Generator) -> Slide:
    """Render 16 bands of 12-bit counts under a sloping, vignetted lamp, with shifted stains, noise and a dead band."""
    wavelengths = np.linspace(500, 650, 16)
    amounts = np.maximum(np.moveaxis(unmix_stains(image)[..., :2], -1, 0), 0) * 0.8
    cube = render_cube(amounts, get_stain_spectra(wavelengths, rng.uniform(-6, 6, 2)))
    rows, columns = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    cube = cube * np.linspace(1800, 3800, len(wavelengths))[:, None, None] * (1 - 0.1 * (rows**2 + columns**2))
    cube += rng.integers(0, 30, cube.shape)
    cube[rng.integers(len(cube))] = 0
    return Slide(cube.astype(np.uint16), wavelengths, data.FIELD_UM)


def _classify_case(slide: Slide, label: str, group: str) -> dict[str, object]:
    result = classify(slide)
    row = {"label": label, "group": group, "predicted": result.label, "reason": result.reason, "carcinoma_area": 0.0}
    if result.heatmap is not None:
        block_count = (result.heatmap.class_indices == CLASSES.index("carcinoma")).sum()
        row["carcinoma_area"] = block_count * result.heatmap.block_px**2 / np.prod(slide.shape)
    return row | result.probabilities


def _classify_cases(
    splits: tuple[str, ...], build_cases: Callable[[str], list[cases.Case]], is_size_given: bool = True
) -> pd.DataFrame:
    return pd.DataFrame(
        _classify_case(build_slide(case.image, case.pixel_size_um if is_size_given else None), case.label, case.group)
        for split in iterate_splits(splits)
        for case in build_cases(split)
    )


@cache
def classify_published_fields(splits: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame(
        _classify_case(build_slide(field.image), field.label, field.patient) | {"diagnosis": field.diagnosis}
        for split in iterate_splits(splits)
        for field in cases.get_fields(split)
    )


def _classify_perturbed_fields(splits: tuple[str, ...], perturb: Perturbation | None, is_cube: bool) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows = []
    for split in iterate_splits(splits):
        for field in [candidate for candidate in cases.get_fields(split) if candidate.label][::_PERTURBED_STEP]:
            image = perturb(field.image, field.mask, rng) if perturb else field.image
            slide = _render_cube(image, rng) if is_cube else build_slide(image, data.FIELD_UM)
            rows.append(_classify_case(slide, field.label, field.patient))
    return pd.DataFrame(rows)


def report_fields(splits: tuple[str, ...]) -> Iterator[str]:
    table = classify_published_fields(splits)
    labelled = table[table.label != ""]
    yield format_accuracy("as published", labelled)
    yield pd.crosstab(table.diagnosis, table.predicted).to_string()
    probabilities = labelled[list(CLASSES)].dropna()
    stated = probabilities.max(axis=1)
    is_right = probabilities.idxmax(axis=1) == labelled.label[probabilities.index]
    yield is_right.groupby(pd.cut(stated, [0, 0.7, 0.9, 0.97, 1])).agg(["sum", "size"]).to_string()


def report_perturbations(splits: tuple[str, ...]) -> Iterator[str]:
    for name, perturb in {"unchanged": None, **PERTURBATIONS}.items():
        yield format_accuracy(name, _classify_perturbed_fields(splits, perturb, is_cube=False))
    for name in "unchanged", "very pale stain", "blue mucin":
        yield format_accuracy(
            f"simulated cube, {name}", _classify_perturbed_fields(splits, PERTURBATIONS.get(name), is_cube=True)
        )


def report_hospital(splits: tuple[str, ...]) -> Iterator[str]:
    for is_size_given in True, False:
        table = _classify_cases(splits, cases.build_hospital_cases, is_size_given)
        yield format_accuracy(f"pixel size given: {is_size_given}", table)
        yield pd.crosstab([table.label, table.group], table.predicted).to_string()
    published = classify_published_fields(splits).query("label == 'neoplasia'")
    for name, table in {
        "as published": published,
        "restyled": _classify_cases(splits, cases.build_restyled_cases),
    }.items():
        yield f"adenomas {name}: recall {format_interval(table, compute_balanced_accuracy)}"


def report_glandless(splits: tuple[str, ...]) -> Iterator[str]:
    table = _classify_cases(splits, cases.build_glandless_cases)
    table["percent"] = 100 * table.carcinoma_area
    yield f"area called carcinoma, in percent: {format_interval(table, 'percent')}"
    yield pd.crosstab(table.label, table.predicted).join(table.groupby("label").percent.mean()).to_string()


def report_organs(splits: tuple[str, ...]) -> Iterator[str]:
    table = _classify_cases(splits, cases.build_organ_cases)
    yield "No organ is held out." if table.empty else pd.crosstab(table.label, table.predicted).to_string()
