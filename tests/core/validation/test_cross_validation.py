"""Nothing leaks across folds. The features are synthetic, and encode only the patient's identity."""

from pathlib import Path

import numpy as np
import pytest

from napari_colon.core.errors import InputError
from napari_colon.core.methods import METHODS, Options
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.features import Samples
from napari_colon.core.validation.cohort import Cohort, CohortEntry
from napari_colon.core.validation.cross_validation import CrossValidator


class PatientSpecificSource:
    """Samples that identify the patient and are independent of the label."""

    imaging = AcquisitionSettings(3)
    synthetic = False
    duplicate_pairs = notes = ()

    def __init__(self, patients, spread=1.0):
        self.patients = patients
        self.spread = spread

    def load_samples(self, features, bands, progress):
        width = len(features.names(self.imaging)) * len(bands or [0])
        count = 1 if features.slide_features else 2
        rng = np.random.default_rng(0)
        patient_values = rng.random((max(self.patients) + 1, width))
        values = [
            20 + self.spread * (200 * patient_values[index] + rng.random((count, width))) for index in self.patients
        ]
        return [Samples(slide_values.astype(np.float32), np.argwhere(np.ones((1, count)))) for slide_values in values]


def create_validator(count=60, slides=2, has_patients=True, folds=None, spread=1.0):
    patients = np.repeat(range(count), slides)
    labels = np.random.default_rng(1).permutation(["a", "b"] * (count // 2))
    entries = [
        CohortEntry(Path(f"{n}.png"), str(labels[index]), f"p{index}" if has_patients else "")
        for n, index in enumerate(patients)
    ]
    return CrossValidator(Cohort(tuple(entries)), PatientSpecificSource(patients, spread), folds)


@pytest.mark.parametrize("name", METHODS)
def test_random_patient_labels_score_at_chance(name):
    evaluation = create_validator(120, folds=3).evaluate(METHODS[name], Options())
    assert evaluation.compute_accuracies(0)["balanced_accuracy"] == pytest.approx(
        0.5, abs=0.14
    )  # three standard errors


def test_evaluate_notes_leak_without_patients():
    evaluation = create_validator(has_patients=False, slides=4).evaluate(METHODS["texture"], Options())
    assert evaluation.balanced_accuracy > 0.9
    assert "no patient column" in evaluation.notes[0] and "by slide" in evaluation.headline


@pytest.mark.parametrize(("count", "folds", "expected"), [(30, None, 30), (32, None, 5), (12, 3, 3), (6, 50, 6)])
def test_folds_partition_slides_by_patient(count, folds, expected):
    validator = create_validator(count, folds=folds)
    assert len(validator.folds) == expected
    assert sorted(np.concatenate([test for _, test in validator.folds])) == list(range(2 * count))
    assert not any(set(validator.patients[train]) & set(validator.patients[test]) for train, test in validator.folds)


def test_folds_keep_duplicate_images_together():
    unmerged = create_validator(40)
    unmerged.source.duplicate_pairs = [(index, index + 41) for index in range(0, 38, 2)]
    for train, test in CrossValidator(unmerged.cohort, unmerged.source).folds:
        assert not any({*pair} & {*train} and {*pair} & {*test} for pair in unmerged.source.duplicate_pairs)


def test_validator_rejects_class_with_one_distinct_image():
    unmerged = create_validator(4, slides=1)
    unmerged.source.duplicate_pairs = [tuple(np.flatnonzero(unmerged.labels == 0))]
    with pytest.raises(InputError, match="'a' has only one patient, because slides repeat"):
        CrossValidator(unmerged.cohort, unmerged.source)


def test_validator_reports_anova_failure():
    validator = create_validator(6, spread=0)
    validator.source.load_samples = lambda *_: [
        Samples(np.full((1, 408), index % 2.0), np.zeros((1, 2), int)) for index in range(12)
    ]
    evaluation = validator.evaluate(METHODS["glcm3d-tree"], Options())
    assert evaluation.accuracy == 0 and "In 6 of 6 folds" in evaluation.notes[0] and "ANOVA" in evaluation.notes[0]
    with pytest.raises(InputError, match="ANOVA"):
        validator.train(METHODS["glcm3d-tree"], Options())


def test_group_selects_features_of_its_offset():
    model = create_validator(12).train(METHODS["glcm3d-bayes"], Options(group="G3"))[0]
    names = np.array(model.features.names(model.imaging))[model.steps[0].columns]
    assert len(names) == 48 and all("_d4_" in name for name in names)


@pytest.mark.parametrize(
    ("rows", "expected_text"),
    [
        (["a 1", "a 2"], "only the class 'a'"),
        (["a 1", "a 2", "b 3", "b 3"], "'b' has only one patient"),
        (["a 1", "a 2", "b 3", "b"], "has no patient"),
        (["a 1", "a 2", "Indeterminate 3"], "a verdict, not a class"),
    ],
)
def test_validate_rejects_unusable_cohort(rows, expected_text):
    with pytest.raises(InputError, match=expected_text):
        Cohort(tuple(CohortEntry(Path(f"{index}.png"), *row.split()) for index, row in enumerate(rows))).validate()
