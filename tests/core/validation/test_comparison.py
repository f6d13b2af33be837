from pathlib import Path

import pytest

from napari_colon.core.validation.cohort import CohortEntry
from napari_colon.core.validation.comparison import ComparedSlide, Comparison

BENIGN, CARCINOMA = "benign", "carcinoma"


def create_comparison(*groups, slides_per_patient=1):
    """Each group is a patient count, then the true, old and new label."""
    patients = [labels for count, *labels in groups for _ in range(count)]
    slides = [ComparedSlide(CohortEntry(Path(f"{i}.png")), i, *labels) for i, labels in enumerate(patients)]
    return Comparison(slides * slides_per_patient)


CORRECT_GROUPS = (10, BENIGN, BENIGN, BENIGN), (10, CARCINOMA, CARCINOMA, CARCINOMA)


def test_comparison_adopts_better_model():
    comparison = create_comparison(*CORRECT_GROUPS, (10, BENIGN, CARCINOMA, BENIGN))
    low, high = comparison.difference_interval
    assert (comparison.balanced_accuracies, comparison.rejection_reason) == ([0.75, 1], "")
    assert 0.1 < low < 0.25 < high < 0.4


@pytest.mark.parametrize(
    ("groups", "expected_text"),
    [
        ([(9, BENIGN, CARCINOMA, BENIGN), (1, CARCINOMA, CARCINOMA, "indeterminate")], "misses more carcinomas"),
        ([(2, BENIGN, BENIGN, CARCINOMA)], "is lower"),
        ([(4, BENIGN, BENIGN, CARCINOMA), (5, BENIGN, CARCINOMA, BENIGN)], "may be worse"),
    ],
)
def test_comparison_rejects_worse_model(groups, expected_text):
    assert expected_text in create_comparison(*CORRECT_GROUPS, *groups).rejection_reason


@pytest.mark.parametrize(
    ("benign_count", "carcinoma_count", "expected_text"),
    [(3, 3, "of 4 more."), (20, 0, "of 3 more, including 3 with carcinoma."), (0, 1, "of 9 more, including 2 with")],
)
def test_comparison_counts_missing_patients(benign_count, carcinoma_count, expected_text):
    groups = (benign_count, BENIGN, CARCINOMA, BENIGN), (carcinoma_count, CARCINOMA, BENIGN, CARCINOMA)
    assert expected_text in create_comparison(*groups, slides_per_patient=20).rejection_reason


def test_interval_resamples_patients_not_slides():
    groups = *CORRECT_GROUPS, (3, BENIGN, CARCINOMA, BENIGN)
    expected_interval = create_comparison(*groups).difference_interval
    assert create_comparison(*groups, slides_per_patient=9).difference_interval == pytest.approx(expected_interval)


def test_interval_includes_zero_after_two_corrections():
    low, high = create_comparison(*CORRECT_GROUPS, (2, BENIGN, CARCINOMA, BENIGN)).difference_interval
    assert low < 0 < high


def test_changed_slides_list_missed_carcinoma_first():
    groups = (1, BENIGN, CARCINOMA, BENIGN), (1, BENIGN, BENIGN, CARCINOMA), (1, CARCINOMA, CARCINOMA, BENIGN)
    comparison = create_comparison(*groups, *CORRECT_GROUPS)
    assert [slide.patient_index for slide in comparison.changed_slides] == [2, 1, 0]
    assert comparison.missed_carcinoma_counts == [0, 1]
