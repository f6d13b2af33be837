"""Print the tables of docs/adaptation.md, from the networks that one split held its patients out of."""

import argparse
import logging
from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from napari_colon.core.adaptation.correction import Correction
from napari_colon.core.adaptation.examples import SlideLabels, extract_examples
from napari_colon.core.classification import NOT_ASSESSED
from napari_colon.core.network import runtime
from napari_colon.core.network.cell_maps import CLASSES
from napari_colon.core.validation.cohort import CohortEntry
from napari_colon.core.validation.comparison import MIN_PATIENT_COUNT, ComparedSlide, Comparison
from training import data
from training.adaptation.export_anchors import compute_anchors
from training.adaptation.laboratory import (
    CARCINOMA,
    STAIN_SHIFTS,
    Laboratory,
    LaboratoryCase,
    build_laboratory,
    predict_labels,
)
from training.adaptation.outlines import report_outlines
from training.adaptation.rejection import report_rejections
from training.validation.models import read_split_weights

DRAW_COUNT = 20
_MAX_EXAMPLE_COUNT = 256
_CONDITIONS = [
    *((count, "") for count in (0, 4, 16, 64, _MAX_EXAMPLE_COUNT)),
    *((count, "a fifth wrong") for count in (16, 64, _MAX_EXAMPLE_COUNT)),
    (64, "one class"),
    (64, "one patient"),
]


def split_cases(
    cases: list[LaboratoryCase], rng: np.random.Generator
) -> tuple[list[LaboratoryCase], list[LaboratoryCase]]:
    """Return at least `_MAX_EXAMPLE_COUNT` shuffled training cases, and the cases of the other patients."""
    test_patients, test_count = set(), 0
    for patient in rng.permutation(sorted({case.patient for case in cases})):
        count = sum(case.patient == patient for case in cases)
        if test_count + count <= min(len(cases) - _MAX_EXAMPLE_COUNT, len(cases) // 3):
            test_patients.add(patient)
            test_count += count
    training = [cases[index] for index in rng.permutation(len(cases)) if cases[index].patient not in test_patients]
    return training, [case for case in cases if case.patient in test_patients]


def fit_cases(laboratory: Laboratory, cases: list[LaboratoryCase]) -> Correction:
    return laboratory.fit_examples(
        [(case, extract_examples(case.features, case.class_index, SlideLabels())) for case in cases if case.features]
    )


def is_adopted(laboratory: Laboratory, cases: list[LaboratoryCase]) -> bool:
    """Apply the product's adoption rule to a five-fold cross-validation of `cases` by patient."""
    patients = np.unique([case.patient for case in cases], return_inverse=True)[1]
    if patients.max() + 1 < MIN_PATIENT_COUNT:
        return False
    old_labels = predict_labels(fit_cases(laboratory, []), cases)
    new_labels = old_labels.copy()
    for fold in range(5):
        is_test = patients % 5 == fold
        correction = fit_cases(laboratory, list(compress(cases, ~is_test)))
        new_labels[is_test] = predict_labels(correction, list(compress(cases, is_test)))
    names = [*CLASSES, NOT_ASSESSED]
    slides = [
        ComparedSlide(CohortEntry(Path()), patient, names[case.class_index], names[old], names[new])
        for case, patient, old, new in zip(cases, patients, old_labels, new_labels, strict=True)
    ]
    return not Comparison(slides).rejection_reason


def measure_draw(laboratory: Laboratory, count: int, condition: str, seed: int) -> list[float]:
    """Return the example count, and the rates of errors, no answer, missed carcinomas and disease in stroma.

    The last value is whether the model is adopted; NaN for `_MAX_EXAMPLE_COUNT` examples or no `condition`.
    """
    rng = np.random.default_rng(seed)
    training, test = split_cases(laboratory.fields, rng)
    if condition == "one patient":
        training = [case for case in training if case.patient == training[0].patient]
    elif condition == "one class":
        training = [case for case in training if case.class_index == seed % len(CLASSES)]
    training = training[:count]
    labels = np.array([case.class_index for case in training], int)
    if condition == "a fifth wrong":
        wrong_count = round(len(labels) / 5)
        labels[:wrong_count] = (labels[:wrong_count] + rng.integers(1, len(CLASSES), wrong_count)) % len(CLASSES)
    labelled = [case._replace(class_index=label) for case, label in zip(training, labels.tolist(), strict=True)]
    correction = fit_cases(laboratory, labelled)
    truth, predictions = np.array([case.class_index for case in test]), predict_labels(correction, test)
    glandless = list(chain(*laboratory.glandless.values()))[seed::DRAW_COUNT]
    return [
        len(training),
        np.mean(predictions != truth),
        np.mean(predictions < 0),
        np.mean(predictions[truth == CARCINOMA] != CARCINOMA) if CARCINOMA in truth else np.nan,
        np.mean(predict_labels(correction, glandless) > 0),
        is_adopted(laboratory, labelled) if condition and count < _MAX_EXAMPLE_COUNT else np.nan,
    ]


def format_condition_row(laboratory: Laboratory, count: int, condition: str) -> str:
    draws = np.array([measure_draw(laboratory, count, condition, seed) for seed in range(DRAW_COUNT)])
    size, *rates = np.nanmean(draws[:, :-1], axis=0)
    adoptions = "" if np.isnan(total := draws[:, -1].sum()) else f"{total:.0f} of {DRAW_COUNT}"
    cells = f"{size:.0f}, {condition}".strip(", "), *(f"{rate:.1%}" for rate in rates), adoptions
    return f"| {' | '.join(cells)} |"


def report_curves(laboratory: Laboratory) -> Iterator[str]:
    cases = laboratory.fields
    baseline = 1 - np.bincount([case.class_index for case in cases]).max() / len(cases)
    patient_count = len({case.patient for case in cases})
    yield f"{len(cases)} images of {patient_count} patients. The commonest class gives {baseline:.0%} errors.\n"
    yield "| examples | errors | no answer | carcinomas missed | glandless called diseased | adopted |"
    yield "|---" * 6 + "|"
    tasks = (delayed(format_condition_row)(laboratory, *condition) for condition in _CONDITIONS)
    yield from Parallel(n_jobs=-1, return_as="generator", max_nbytes=None)(tasks)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.adaptation.curves", description=__doc__)
    parser.add_argument("--split", choices=data.SPLITS, default=data.BUNDLED_SPLIT)
    split = parser.parse_args().split
    logging.basicConfig(level=logging.ERROR)
    with patch.object(runtime, "read_weights", read_split_weights(split).__getitem__), threadpool_limits(1):
        anchors = compute_anchors(data.get_held_out_groups(split))
        laboratories = {shift: build_laboratory(split, shift, anchors) for shift in STAIN_SHIFTS}
        reports = {f"stain shift: {shift}": report_curves(laboratory) for shift, laboratory in laboratories.items()}
        reports |= {"rejections": report_rejections(laboratories["thick"]), "outlines": report_outlines(split)}
        for title, lines in reports.items():
            print(f"\n{title}\n")
            for line in lines:
                print(line, flush=True)


if __name__ == "__main__":
    main()
