"""A linear correction of the bundled model's cell logits."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import logsumexp

from napari_colon.core.adaptation.features import SlideFeatures
from napari_colon.core.adaptation.prototypes import RejectionPrototypes
from napari_colon.core.network.cell_maps import CLASSES, EPITHELIUM, GLASS_LOGIT, OUTPUT_COUNT, CellMaps

REJECTION = OUTPUT_COUNT
"""The column after the network's outputs: the logit that a cell resembles the rejected foci."""
COLUMN_COUNT = OUTPUT_COUNT + 1

_CHUNK_ROW_COUNT = 20_000
_REJECTION_NEIGHBOURHOOD = 7, 7
_REJECTED_EPITHELIUM_LOGIT = GLASS_LOGIT + 1


@dataclass(frozen=True, eq=False)
class Correction:
    """Each matrix is (feature, column), with the intercepts as an additional last row."""

    screened_weights: np.ndarray
    """For the cells that only the screening network read."""
    verified_weights: np.ndarray
    trained_classes: tuple[int, ...]
    """The indices of the classes that had examples. Each cell keeps its probability of every other class."""
    prototypes: RejectionPrototypes | None = None

    def describe_untrained_classes(self) -> list[str]:
        """Return a note if a class had no examples."""
        if len(self.trained_classes) < 2:
            return ["The class probabilities are unchanged: that requires examples of at least two classes."]
        untrained = [name for index, name in enumerate(CLASSES) if index not in self.trained_classes]
        return [f"The class {name} has no examples, so its probability is unchanged." for name in untrained]

    def correct_maps(self, features: SlideFeatures) -> CellMaps:
        logits = features.maps.logits
        offsets = np.zeros((logits[0].size, COLUMN_COUNT), np.float32)
        for (indices, values), weights in (
            (features.screened, self.screened_weights),
            (features.verified, self.verified_weights),
        ):
            for start in range(0, len(indices), _CHUNK_ROW_COUNT):
                rows = slice(start, start + _CHUNK_ROW_COUNT)
                offsets[indices[rows]] = values[rows].astype(np.float32) @ weights[:-1] + weights[-1]
        offset_maps = offsets.T.reshape(-1, *logits.shape[1:])
        corrected = logits + offset_maps[:OUTPUT_COUNT]
        # A threshold, unlike an offset, leaves all tissue that does not resemble the rejected foci unchanged.
        weighted_logits = offset_maps[REJECTION] * features.maps.any_epithelium
        is_rejected = cv2.blur(weighted_logits, _REJECTION_NEIGHBOURHOOD, borderType=cv2.BORDER_CONSTANT) > 1e-6
        _remove_epithelium(corrected, is_rejected)
        if 0 < len(trained := list(self.trained_classes)) < len(CLASSES):
            corrected[trained] -= logsumexp(corrected[trained], axis=0) - logsumexp(logits[trained], axis=0)
        if self.prototypes:
            is_rejected = self.prototypes.find_rejected_cells(CellMaps(corrected, features.maps.is_verified), features)
            _remove_epithelium(corrected, is_rejected)
        return CellMaps(corrected, features.maps.is_verified)


def _remove_epithelium(logits: np.ndarray, mask: np.ndarray) -> None:
    """Make the cells of `mask` glandless, in place. Tissue remains tissue, and glass remains glass."""
    logits[EPITHELIUM, mask] = logits[EPITHELIUM, mask].clip(max=_REJECTED_EPITHELIUM_LOGIT)
