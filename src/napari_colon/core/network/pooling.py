"""From the logits of cells to a heatmap, foci and the slide's probabilities.

A cell is too small to classify alone, so logits are averaged over neighbourhoods, weighted by epithelium. Areas are in
cells of solid epithelium, 576 µm² each.
"""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from napari_colon.core.network.activations import expit, log_softmax, softmax
from napari_colon.core.network.cell_maps import CLASSES, CellMaps
from napari_colon.core.slide import Window

BLOCK_CELLS = 2
"""The side of a heatmap block."""
TEMPERATURE = 0.8
"""Divides the pooled logits of a field. `training.validation.calibration` fits it and `FOCUS_COEFFICIENTS`."""
FOCUS_COEFFICIENTS = {1: (2.33, -0.59, 0.04), 2: (1.39, -0.45, -1.35)}
"""By grade, the weights on `build_focus_features` that give the logit that the slide has that grade."""
MIN_EPITHELIUM_AREA = 8.0

_NEIGHBOURHOOD = 7
_MIN_FOCUS_AREA = 8.0
_MAX_MARGIN = 5.0
_BENIGN_THRESHOLD = 0.7
"""A wrong `benign` ends the search, so it requires more than a majority."""
_FOCUS_THRESHOLD = 0.75
"""The probability that a focus needs to raise the slide above the grade of the rest of its epithelium."""
_DOUBTFUL_CARCINOMA_EVIDENCE = 2.0
_DOUBTFUL_DISEASE_EVIDENCE = 15.0
"""The evidence at which a focus rules out `benign`, however large the slide."""
_DOUBTFUL_THRESHOLD = 0.99
_SPARSE_FRACTION = 0.1
"""Diseased epithelium below this fraction of the tissue may be misread stroma, so its mean counts for less."""
_RELIABLE_DENSITY_RANGE = 0.3, 0.75
"""The epithelium densities at which a diseased region's class probabilities count not at all, and in full."""
_RELATIVE_DENSITY_RANGE = 0.63, 0.92
"""The same for a focus's evidence, relative to the slide's density, as an unfamiliar stain lowers both."""


class Candidate(NamedTuple):
    """Connected cells whose neighbourhoods favour one grade of disease."""

    window: Window
    """In cells."""
    grade: int
    probability: float
    """Of `grade`, from the mean logits of these cells alone."""
    evidence: float
    """The area that both networks read, weighted by its reliability and its confidence (1 at `_MAX_MARGIN`)."""
    disease_evidence: float
    """The same against `benign` alone. It is high even where neoplasia and carcinoma are equally probable."""

    @property
    def rules_out_benign(self) -> bool:
        is_carcinoma = CLASSES[self.grade] == "carcinoma" and self.evidence >= _DOUBTFUL_CARCINOMA_EVIDENCE
        return is_carcinoma or self.disease_evidence >= _DOUBTFUL_DISEASE_EVIDENCE


class Decision(NamedTuple):
    probabilities: np.ndarray
    threshold: float
    uncertainty_source: Literal["focus", "epithelium"] | None = None
    """What has raised `threshold`: a doubtful focus, or diseased epithelium that is sparse or lies in another organ."""


def compute_block_probabilities(maps: CellMaps) -> np.ndarray:
    """Return (block row, block column, class) probabilities, NaN where there is too little epithelium."""
    weighted = np.moveaxis(softmax(maps.compute_local_logits(5) / TEMPERATURE, axis=0) * maps.epithelium, 0, -1)
    weighted = np.pad(weighted, [(0, -size % BLOCK_CELLS) for size in maps.epithelium.shape] + [(0, 0)])
    blocks = weighted.reshape(len(weighted) // BLOCK_CELLS, BLOCK_CELLS, -1, BLOCK_CELLS, len(CLASSES)).sum(axis=(1, 3))
    total = blocks.sum(axis=-1, keepdims=True)
    return blocks / np.where(total >= 0.15 * BLOCK_CELLS**2, total, np.nan)


def find_candidates(maps: CellMaps) -> list[Candidate]:
    """Return the candidate foci: the most severe first, and among those the ones with the most evidence."""
    log_probabilities = log_softmax(maps.compute_local_logits(_NEIGHBOURHOOD), axis=0)
    disease_confidence = _compute_confidence(np.logaddexp(*log_probabilities[1:]) - log_probabilities[0], maps)
    slide_density = _compute_density(maps.epithelium)
    candidates = []
    for grade in range(1, len(CLASSES)):
        margins = log_probabilities[grade] - np.logaddexp(*np.delete(log_probabilities, grade, axis=0))
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((margins > 0).view(np.uint8))
        areas = np.bincount(labels.ravel(), maps.epithelium.ravel())
        confidence = _compute_confidence(margins, maps)
        for number in np.flatnonzero(areas[1:] >= _MIN_FOCUS_AREA) + 1:
            left, top, width, height = boxes[number, :4].tolist()
            box = Window(top, left, height, width).slices
            weights = maps.epithelium[box] * (labels[box] == number)
            column, row, width, height = cv2.boundingRect((weights > 0).view(np.uint8))
            density = _compute_density(weights)
            probabilities = _pool_probabilities(maps.class_logits[:, *box], weights)
            evidence_weights = weights * _compute_reliability(density / slide_density, _RELATIVE_DENSITY_RANGE)
            candidate = Candidate(
                window=Window(top + row, left + column, height, width),
                grade=grade,
                probability=float(_discount_probabilities(probabilities, _compute_reliability(density))[grade]),
                evidence=float((evidence_weights * confidence[box]).sum()),
                disease_evidence=float((evidence_weights * disease_confidence[box]).sum()),
            )
            candidates.append(candidate)
    return sorted(
        candidates, key=lambda candidate: (candidate.grade, candidate.evidence, candidate.probability), reverse=True
    )


def _compute_confidence(margins: np.ndarray, maps: CellMaps) -> np.ndarray:
    return np.clip(margins / _MAX_MARGIN, 0, 1) ** 2 * maps.is_verified


def _compute_density(epithelium: np.ndarray) -> float:
    """Return the mean of a region's `epithelium` fractions, weighted by themselves.

    The class logits are trained on epithelium alone, and read other cellular tissue as carcinoma with full confidence.
    Such tissue has low fractions throughout, whereas a gland has them only at its edge.
    """
    return float(np.square(epithelium).sum() / max(epithelium.sum(), 1))


def _compute_reliability(density: float, density_range: tuple[float, float] = _RELIABLE_DENSITY_RANGE) -> float:
    return float(np.interp(density, density_range, (0, 1)))


def _discount_probabilities(probabilities: np.ndarray, reliability: float) -> np.ndarray:
    return reliability * probabilities + (1 - reliability) / len(CLASSES)


def build_focus_features(maps: CellMaps, candidates: list[Candidate], grade: int) -> np.ndarray:
    """Return the logarithms of the strongest focus's evidence and of the area that could mimic it, and a constant.

    False foci arise mostly in epithelium one grade lower, so other epithelium counts for a tenth.
    """
    evidence = max((candidate.evidence for candidate in candidates if candidate.grade == grade), default=0.0)
    is_one_grade_lower = maps.compute_local_logits(_NEIGHBOURHOOD).argmax(axis=0) == grade - 1
    searched_area = (maps.epithelium * np.where(is_one_grade_lower, 1, 0.1)).sum()
    return np.array([np.log(evidence + 1), np.log(searched_area + 100), 1])


def decide_slide(maps: CellMaps, candidates: list[Candidate]) -> Decision:
    """Combine the mean of all epithelium with the strongest focus of each grade, so that a focus is not outvoted."""
    overall = _pool_probabilities(maps.class_logits, maps.epithelium)
    overall_grade = overall.argmax()
    coverage = reliability = 1.0
    if overall_grade:
        coverage = maps.epithelium.sum() / (_SPARSE_FRACTION * maps.tissue_area)
        reliability = min(coverage, _compute_reliability(_compute_density(maps.epithelium)))
    # The probability of each grade or a higher one.
    at_least = _discount_probabilities(overall, reliability)[::-1].cumsum()[::-1]
    for grade, coefficients in FOCUS_COEFFICIENTS.items():
        if any(candidate.grade == grade and candidate.evidence > 0 for candidate in candidates):
            focus_probability = expit(build_focus_features(maps, candidates, grade) @ coefficients)
            at_least[: grade + 1] = np.maximum(at_least[: grade + 1], focus_probability)
    probabilities = np.abs(np.diff(at_least / at_least[0], append=0))
    grade = probabilities.argmax()
    if grade and maps.other_organ_area > maps.epithelium.sum():
        return Decision(probabilities, _DOUBTFUL_THRESHOLD, "epithelium")
    if coverage < 1:
        return Decision(probabilities, _FOCUS_THRESHOLD, "epithelium")
    if grade > overall_grade:
        return Decision(probabilities, _FOCUS_THRESHOLD, "focus")
    if grade == 0 and any(candidate.rules_out_benign for candidate in candidates):
        return Decision(probabilities, _DOUBTFUL_THRESHOLD, "focus")
    return Decision(probabilities, _BENIGN_THRESHOLD if grade == 0 else 0.5)


def pool_logits(class_logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.tensordot(class_logits, weights, 2).astype(float) / weights.sum()


def _pool_probabilities(class_logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return softmax(pool_logits(class_logits, weights) / TEMPERATURE)
