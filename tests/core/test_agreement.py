import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from napari_colon.core.agreement import (
    compute_cohen_kappa,
    compute_consensus,
    compute_disagreement,
    compute_pairwise_kappa,
    compute_pairwise_overlap,
)

LABELS = st.sampled_from(["benign", "neoplasia", "carcinoma", "indeterminate"])
MASKS = {"a": np.array([[1, 1, 1, 0]]), "b": np.array([[7, 7, 0, 0]]), "c": np.array([[1, 0, 0, 0]])}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=40))
def test_kappa_matches_scikit_learn(pairs):
    first, second = zip(*pairs, strict=True)
    with warnings.catch_warnings(action="ignore"):
        expected = cohen_kappa_score(first, second)
    assert compute_cohen_kappa(first, second) == pytest.approx(expected, nan_ok=True)


def test_kappa_is_nan_for_degenerate_labels():
    assert np.isnan(compute_cohen_kappa([], []))
    assert np.isnan(compute_cohen_kappa("aa", "aa"))


def test_pairwise_kappa_counts_only_shared_slides():
    slides = [{"a": "x", "b": "x"}, {"b": "y", "a": "y", "c": "x"}, {"a": "y"}, {}]
    actual = compute_pairwise_kappa(slides)
    assert actual == {("a", "b"): (1.0, 2, 2), ("a", "c"): (0.0, 0, 1), ("b", "c"): (0.0, 0, 1)}


def test_pairwise_overlap_scores_every_reader_pair():
    actual = compute_pairwise_overlap(MASKS)
    assert {pair: scores.jsc for pair, scores in actual.items()} == {
        ("a", "b"): 2 / 3,
        ("a", "c"): 1 / 3,
        ("b", "c"): 1 / 2,
    }
    assert actual["a", "b"].dsc == pytest.approx(0.8)


def test_consensus_requires_strict_majority():
    assert compute_consensus(MASKS.values()).tolist() == [[True, True, False, False]]
    assert compute_consensus([MASKS["a"], MASKS["c"]]).tolist() == [[True, False, False, False]]


def test_disagreement_equals_scaled_minority_count():
    assert compute_disagreement(MASKS.values())[0] == pytest.approx([0, 2 / 3, 2 / 3, 0])
    assert compute_disagreement([MASKS["a"], MASKS["c"]]).tolist() == [[0, 1, 1, 0]]
