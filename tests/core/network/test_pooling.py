"""The rules that lead from cells to a slide's class, on constructed maps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from napari_colon.core.network.cell_maps import CLASSES, EPITHELIUM, OTHER_ORGAN, CellMaps
from napari_colon.core.network.model import classify_cells
from napari_colon.core.network.pooling import find_candidates

BENIGN, NEOPLASIA, CARCINOMA = 5 * np.eye(3)


def build_maps(background, patches=(), side=100, is_verified=True):
    logits = np.tile(np.float32([*background, 8, -8])[:, None, None], (1, side, side))
    for corner, patch_side, values in patches:
        logits[:3, corner : corner + patch_side, corner : corner + patch_side] = np.reshape(values, (3, 1, 1))
    return CellMaps(logits, np.full((side, side), is_verified))


def classify_maps(maps):
    return classify_cells("", maps, None)


@pytest.mark.parametrize(
    ("background", "patches", "expected"),
    [
        (BENIGN, [], "benign"),
        (BENIGN, [(20, 3, CARCINOMA), (60, 2, NEOPLASIA)], "benign"),
        (BENIGN, [(20, 16, CARCINOMA)], "carcinoma"),
        (BENIGN, [(20, 24, NEOPLASIA)], "neoplasia"),
        (BENIGN, [(5, 24, CARCINOMA), (40, 50, NEOPLASIA)], "carcinoma"),
        (NEOPLASIA, [(20, 14, [-2, 1, 2.2])], "neoplasia"),
        ([-2, 1, 2.5], [(20, 14, NEOPLASIA)], "carcinoma"),
    ],
)
def test_decision_follows_foci_but_not_stray_cells(background, patches, expected):
    assert classify_maps(build_maps(background, patches)).label == expected


@pytest.mark.parametrize("background", [BENIGN, NEOPLASIA])
def test_growing_focus_passes_through_indeterminate(background):
    labels = [classify_maps(build_maps(background, [(20, side, CARCINOMA)])).label for side in range(2, 40)]
    assert list(dict.fromkeys(labels)) == [CLASSES[background.argmax()], "indeterminate", "carcinoma"]


def test_doubtful_focus_rules_out_benign_on_large_slide():
    assert classify_maps(build_maps(BENIGN, [(20, 10, CARCINOMA)], side=600)).label == "indeterminate"


def test_focus_between_neoplasia_and_carcinoma_rules_out_benign():
    assert classify_maps(build_maps(BENIGN, [(20, 14, [-2.2, 0, 0.5])], side=42)).label == "indeterminate"


def test_focus_probability_falls_with_searched_area():
    results = [classify_maps(build_maps(NEOPLASIA, [(10, 14, CARCINOMA)], side)) for side in (40, 130, 400)]
    small, medium, large = (result.probabilities["carcinoma"] for result in results)
    assert 0.99 > small > medium > large


def test_unverified_focus_is_listed_but_does_not_decide():
    maps = build_maps(NEOPLASIA, [(20, 30, CARCINOMA)], is_verified=False)
    assert find_candidates(maps)[0].grade == 2
    assert classify_maps(maps).label == "neoplasia"


@pytest.mark.parametrize(
    ("logits", "expected"), [([1.5, 0, -4], "benign"), ([0.4, 0, -4], "indeterminate"), ([-4, 0.4, 0], "neoplasia")]
)
def test_benign_requires_more_than_majority(logits, expected):
    assert classify_maps(build_maps(logits)).label == expected


def test_isolated_cells_are_not_epithelium():
    maps = build_maps(BENIGN)
    maps.logits[3] = -8
    maps.logits[3, ::7, ::7] = 8
    assert maps.epithelium.sum() == 0


@given(st.integers(0, 999), st.integers(5, 40))
def test_probabilities_form_a_distribution(seed, side):
    rng = np.random.default_rng(seed)
    patches = [(rng.integers(side), rng.integers(1, 20), rng.normal(0, 4, 3)) for _ in range(3)]
    probabilities = list(classify_maps(build_maps(rng.normal(0, 4, 3), patches, side)).probabilities.values())
    assert min(probabilities) >= 0
    assert sum(probabilities) == pytest.approx(1)


@pytest.mark.parametrize(
    ("maps", "expected"),
    [
        (build_maps(BENIGN, [(20, 10, CARCINOMA)], side=600), "A focus is too strong to dismiss"),
        (build_maps([0.4, 0, -4]), "The evidence is mixed: no class reaches 70%."),
    ],
)
def test_reason_names_cause_of_indeterminate_result(maps, expected):
    assert classify_maps(maps).reason.startswith(expected)


@pytest.mark.parametrize(
    ("logits", "side", "background_logit", "expected"),
    [
        (CARCINOMA, 4, -5, "indeterminate"),
        (CARCINOMA, 16, -5, "carcinoma"),
        (CARCINOMA, 4, -8, "carcinoma"),
        (BENIGN, 4, -5, "benign"),
    ],
    ids=["small focus in stroma", "large focus in stroma", "fragment on glass", "benign gland in stroma"],
)
def test_sparse_diseased_epithelium_is_judged_as_focus(logits, side, background_logit, expected):
    maps = build_maps(logits)
    maps.logits[3] = background_logit
    maps.logits[3, 20 : 20 + side, 20 : 20 + side] = 8
    assert classify_maps(maps).label == expected


def set_epithelium_fraction(maps, corner, side, fraction):
    """Give a square a uniform `fraction`, with isolated cells above the threshold that removes specks."""
    square = maps.logits[EPITHELIUM, corner : corner + side, corner : corner + side]
    square[:] = logit(fraction)
    square[::4, ::4] = logit(max(fraction, 0.72))
    return maps


@pytest.mark.parametrize(
    ("logits", "fraction", "is_confident"),
    [(CARCINOMA, 0.55, False), (CARCINOMA, 0.8, True), (BENIGN, 0.55, True)],
)
def test_faint_epithelium_lowers_confidence_in_disease_but_keeps_class(logits, fraction, is_confident):
    result = classify_maps(set_epithelium_fraction(build_maps(logits, side=14), 0, 14, fraction))
    assert result.label == CLASSES[logits.argmax()]
    assert (max(result.probabilities.values()) > 0.97) == is_confident


def test_focus_evidence_is_kept_where_all_epithelium_is_faint():
    maps = set_epithelium_fraction(build_maps(BENIGN, [(20, 20, CARCINOMA)]), 0, 100, 0.55)
    assert classify_maps(maps).label == "carcinoma"


def test_unreliable_focus_is_listed_after_smaller_reliable_focus():
    maps = build_maps(BENIGN, [(10, 20, CARCINOMA), (60, 10, CARCINOMA)])
    reliable, unreliable = find_candidates(set_epithelium_fraction(maps, 6, 28, 0.55))
    assert reliable.window.top > unreliable.window.top
    assert reliable.probability > 0.95 > 0.8 > unreliable.probability


@pytest.mark.parametrize(("row_count", "expected"), [(8, "carcinoma"), (20, "indeterminate")])
def test_disease_in_mostly_another_organ_is_indeterminate(row_count, expected):
    maps = build_maps([0, 0, 4], side=28)
    maps.logits[OTHER_ORGAN, :row_count] = 8
    result = classify_maps(maps)
    assert result.label == expected
    assert ("another organ" in result.reason) == (expected == "indeterminate")
