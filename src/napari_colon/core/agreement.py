"""Inter-reader agreement: on the outlines of one slide, and on the diagnoses of many."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from napari_colon.core.overlap import Overlap, overlap


class Kappa(NamedTuple):
    """The agreement of two readers over the slides that both have diagnosed."""

    kappa: float
    agreement_count: int
    slide_count: int


def compute_pairwise_overlap(masks: Mapping[str, np.ndarray]) -> dict[tuple[str, str], Overlap]:
    """Return the overlap of the masks of each pair of readers."""
    return {(first, second): overlap(masks[first], masks[second]) for first, second in combinations(masks, 2)}


def compute_consensus(masks: Iterable[np.ndarray]) -> np.ndarray:
    """Return the pixels that are nonzero in more than half of `masks`. Ties are excluded."""
    votes, reader_count = _count_votes(masks)
    return votes > reader_count // 2


def compute_disagreement(masks: Iterable[np.ndarray]) -> np.ndarray:
    """Return twice the minority fraction at each pixel, from 0 (unanimous) to 1 (a tie)."""
    votes, reader_count = _count_votes(masks)
    return np.minimum(votes, reader_count - votes) * np.float32(2 / reader_count)


def compute_cohen_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float:
    """Return Cohen's kappa, (observed - expected) / (1 - expected).

    It is NaN if the sequences are empty or contain only one distinct label.

    >>> compute_cohen_kappa("aabb", "aaba")
    0.5
    """
    # The panel calls this on the GUI thread, where importing scikit-learn's cohen_kappa_score would block the window.
    if len({*first, *second}) < 2:
        return float("nan")
    count = len(first)
    observed = sum(first_label == second_label for first_label, second_label in zip(first, second, strict=True))
    second_counts = Counter(second)
    expected = sum(first_count * second_counts[label] for label, first_count in Counter(first).items())
    return (count * observed - expected) / (count**2 - expected)


def compute_pairwise_kappa(slides: Iterable[Mapping[str, str]]) -> dict[tuple[str, str], Kappa]:
    """Return kappa for each pair of readers with a slide in common. Each of `slides` maps readers to diagnoses."""
    diagnosis_pairs: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for diagnoses in slides:
        for first, second in combinations(sorted(diagnoses), 2):
            diagnosis_pairs.setdefault((first, second), []).append((diagnoses[first], diagnoses[second]))
    return {
        reader_pair: Kappa(
            compute_cohen_kappa(*zip(*pairs, strict=True)),
            sum(first_label == second_label for first_label, second_label in pairs),
            len(pairs),
        )
        for reader_pair, pairs in sorted(diagnosis_pairs.items())
    }


def _count_votes(masks: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
    stacked = np.stack([np.asarray(mask, dtype=bool) for mask in masks])
    return stacked.sum(axis=0, dtype=np.min_scalar_type(len(stacked))), len(stacked)
