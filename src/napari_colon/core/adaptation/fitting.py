"""Fitting of a correction: regressions on the bundled model's logits, each with a Gaussian prior at zero."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from napari_colon.core.adaptation.anchors import Anchors, load_anchors
from napari_colon.core.adaptation.class_regression import fit_class_weights
from napari_colon.core.adaptation.correction import COLUMN_COUNT, REJECTION, Correction
from napari_colon.core.adaptation.examples import Example
from napari_colon.core.adaptation.logistic import fit_logistic_weights
from napari_colon.core.adaptation.prototypes import fit_prototypes
from napari_colon.core.network.cell_maps import EPITHELIUM, OTHER_ORGAN

MASK_PRIOR_SD = 40.0
"""Of the change of the epithelium and organ logits, which the anchors also constrain."""
ANCHOR_WEIGHT = 0.2
"""The weight of an anchor, relative to an example, in the epithelium and organ logits."""
GLANDLESS_ANCHOR_WEIGHT = 3.0
"""The same for an anchor without epithelium: a false focus in stroma is worse than a declined field."""
MIN_PEAK_EPITHELIUM = 0.8
"""The fraction to which a labelled region's peak is raised. Raising its mean would turn stroma into epithelium."""
MAX_MASK_WEIGHT = 40.0
"""The maximum total weight of the examples, which include no stroma and would otherwise outweigh the anchors."""
REJECTION_PRIOR_SD = 4.0
REJECTION_WEIGHT = 10.0
"""The weight of a rejected focus, relative to an anchor or another example."""
REJECTION_MARGIN = 5.0
"""The minimum distance, in logits, of every anchor below the rejection threshold."""

_MAX_GLANDLESS_LOGIT = -1.5


def fit_correction(
    examples: Sequence[Example], patients: Sequence[int], encoder_size: int = 0, anchors: Anchors | None = None
) -> Correction:
    """Return the correction for `examples`, of which `patients` gives the patient indices. It is zero for none.

    `anchors` defaults to those of the bundled weights.
    """
    anchors = anchors or load_anchors()
    weights = np.array([example.weight for example in examples])
    patient_indices = np.array(patients, int)
    # One patient's examples are correlated, so their total weight grows as its square root beyond 4.
    weights = weights / np.sqrt(np.maximum(np.bincount(patient_indices, weights)[patient_indices] / 4, 1))
    examples = [
        example._replace(weight=weight, patient_index=patient)
        for example, weight, patient in zip(examples, weights, patients, strict=True)
    ]
    trained_classes = tuple(sorted({example.classes[0] for example in examples if len(example.classes) == 1}))
    screened = [(example, example.screened) for example in examples]
    verified = [(example, example.verified) for example in examples if example.verified is not None]
    size = anchors.embedding_size
    rejected, retained = (
        np.reshape([values[:size] for example, values in verified if example.is_epithelium is value], (-1, size))
        for value in (False, True)
    )
    rejected_patients = np.array([example.patient_index for example, _ in verified if example.is_epithelium is False])
    return Correction(
        _fit_weights(screened, anchors.screening_size, trained_classes, anchors),
        _fit_weights(verified, size + encoder_size, trained_classes, anchors),
        trained_classes,
        fit_prototypes(rejected, rejected_patients, retained, anchors) if len(rejected) else None,
    )


def _fit_weights(
    rows: Sequence[tuple[Example, np.ndarray]], feature_count: int, trained_classes: tuple[int, ...], anchors: Anchors
) -> np.ndarray:
    weights = np.zeros((feature_count + 1, COLUMN_COUNT), np.float32)
    if not rows:
        return weights
    examples, embeddings = [row[0] for row in rows], np.array([row[1] for row in rows], float)
    logits = np.array([example.logits for example in examples])
    example_weights = np.array([example.weight for example in examples])
    if len(classes := list(trained_classes)) > 1:
        targets = np.array([[index in example.classes for index in classes] for example in examples], float)
        scales = anchors.compute_feature_scales(embeddings)
        patients = np.array([example.patient_index for example in examples])
        weights[:, classes] = fit_class_weights(
            embeddings, scales, logits[:, classes], targets, example_weights, patients
        )
    embeddings = embeddings[:, : anchors.embedding_size]  # The anchors have no embeddings of a pretrained encoder.
    network_rows = [*range(embeddings.shape[1]), -1]
    is_epithelium, is_rejected = (np.array([e.is_epithelium is value for e in examples]) for value in (True, False))
    retained = embeddings[is_epithelium]
    logits[:, EPITHELIUM] = [example.peak_epithelium_logit for example in examples]
    for output in EPITHELIUM, OTHER_ORGAN:
        weights[network_rows, output] = _fit_mask_weights(
            output, retained, logits[is_epithelium, output], example_weights[is_epithelium], anchors
        )
    if is_rejected.any():
        weights[network_rows, REJECTION] = _fit_rejection_weights(embeddings[is_rejected], retained, anchors)
    return weights


def _fit_mask_weights(
    output: int, embeddings: np.ndarray, logits: np.ndarray, weights: np.ndarray, anchors: Anchors
) -> np.ndarray:
    """Fit the binary `output` to accept the examples as colonic epithelium, and to keep its values at the anchors."""
    probabilities = expit(logits)
    targets = probabilities.clip(MIN_PEAK_EPITHELIUM) if output == EPITHELIUM else probabilities * (logits < 0)
    if np.array_equal(targets, probabilities):
        return np.zeros(embeddings.shape[1] + 1)
    weights = weights * min(MAX_MASK_WEIGHT / weights.sum(), 1)
    anchor_logits = anchors.logits[:, output]
    is_glandless = (anchor_logits < _MAX_GLANDLESS_LOGIT) & (output == EPITHELIUM)
    embeddings = np.vstack([embeddings, anchors.embeddings[:, : embeddings.shape[1]]])
    return fit_logistic_weights(
        embeddings,
        offsets=np.concatenate([logits, anchor_logits]),
        targets=np.concatenate([targets, expit(anchor_logits)]),
        weights=np.concatenate([weights, np.where(is_glandless, GLANDLESS_ANCHOR_WEIGHT, ANCHOR_WEIGHT)]),
        scales=MASK_PRIOR_SD * anchors.compute_feature_scales(embeddings),
    )


def _fit_rejection_weights(rejected: np.ndarray, retained: np.ndarray, anchors: Anchors) -> np.ndarray:
    """Separate the `rejected` embeddings from the `retained` ones and from the anchors' epithelium."""
    embeddings = np.vstack([rejected, retained, anchors.epithelium_embeddings[:, : rejected.shape[1]]])
    targets = np.arange(len(embeddings)) < len(rejected)
    prior_logit = np.log(REJECTION_WEIGHT * len(rejected) / (~targets).sum())
    scales = REJECTION_PRIOR_SD * anchors.compute_feature_scales(embeddings)
    weights = fit_logistic_weights(embeddings, prior_logit, targets, np.where(targets, REJECTION_WEIGHT, 1), scales)
    weights[-1] += prior_logit
    # Raise the threshold above every retained embedding, even if some rejected foci then remain.
    weights[-1] -= max((embeddings[~targets] @ weights[:-1] + weights[-1]).max() + REJECTION_MARGIN, 0)
    return weights
