"""Multinomial regression on the bundled model's class logits, averaged over priors by their evidence.

A laboratory that differs little needs a narrow prior, and one that differs much needs a wide one. The labels' marginal
likelihood, by Laplace's approximation, weights each pair of a prior width and a rate of wrong labels.
"""

from itertools import product

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import minimize
from scipy.special import softmax

PRIOR_SDS = (1.0, 3.0, 9.0, 27.0)
"""Of the change of a class logit at a typical embedding. Each has a prior probability inverse to its size."""
HALF_PRIOR_WEIGHT = 64.0
"""The total example weight at which each prior has half of its variance. Few examples say little about the prior."""
LABEL_NOISES = (0.02, 0.35)
"""The probabilities that a label is random. They bound the influence of a wrong label."""
LOGIT_SCALE = 1.4
"""Divides the logits in the likelihood, so that confident errors still have a gradient."""
INTERCEPT_SCALE = 0.5
"""The prior standard deviation of a class's intercept, relative to that of the slopes."""
PATIENT_SCALE = 0.7
"""The same for a patient's own intercept, which is discarded after fitting."""
MAX_PATIENT_WEIGHT = 2.0
"""One patient's examples share their errors, so in a cohort they count as at most this many."""
MIN_COHORT_PATIENT_COUNT = 12
"""With fewer patients the maximum is higher in proportion, so that paint on one slide still has an effect."""

_MAX_COMPONENT_COUNT = 96


def fit_class_weights(
    embeddings: np.ndarray,
    scales: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    patients: np.ndarray,
) -> np.ndarray:
    """Return (feature, class) slopes, with the intercepts as the last row.

    `logits` and `targets` are (example, class); a target is 1 for each class that the example may have. `scales`
    normalise the columns of `embeddings`, and `patients` are indices.
    """
    class_count = targets.shape[1]
    weights = weights * (targets.any(axis=1) & ~targets.all(axis=1))
    unique_patients, patient_indices, example_counts = np.unique(patients, return_inverse=True, return_counts=True)
    max_weight = MAX_PATIENT_WEIGHT * max(MIN_COHORT_PATIENT_COUNT / len(unique_patients), 1)
    weights = weights * max_weight / np.bincount(patient_indices, weights)[patient_indices].clip(max_weight)
    if not (total_weight := weights.sum()):
        return np.zeros((embeddings.shape[1] + 1, class_count))
    # Balance the classes: the frequency of a class among the examples must not make the model miss it.
    fractions = targets / targets.sum(axis=1, keepdims=True).clip(1)
    weights = weights * (fractions @ (1 / (weights @ fractions + 1)))
    weights *= total_weight / weights.sum()
    mean = np.average(embeddings, axis=0, weights=weights)
    design = np.column_stack([(embeddings - mean) * scales, np.full(len(embeddings), INTERCEPT_SCALE)])
    feature_count = design.shape[1]
    # An intercept for each patient with several examples absorbs what would not generalise to other patients.
    design = np.hstack([design, PATIENT_SCALE * (patients[:, None] == unique_patients[example_counts > 1])])
    components = np.linalg.svd(design, full_matrices=False).Vh[:_MAX_COMPONENT_COUNT]
    prior_factor = np.sqrt(total_weight / (total_weight + HALF_PRIOR_WEIGHT))
    design = design @ components.T * prior_factor / LOGIT_SCALE
    solutions, log_evidences = [], []
    for noise, prior_sd in product(LABEL_NOISES, PRIOR_SDS):
        solution, log_evidence = _fit_with_prior(prior_sd * design, logits / LOGIT_SCALE, targets, weights, noise)
        solutions.append(prior_sd * solution)
        log_evidences.append(log_evidence - np.log(prior_sd))
    solution = components.T[:feature_count] @ np.tensordot(softmax(log_evidences), solutions, 1) * prior_factor
    slopes = solution[:-1] * scales[:, None]
    return np.vstack([slopes, solution[-1] * INTERCEPT_SCALE - mean @ slopes])


def _fit_with_prior(
    design: np.ndarray, offsets: np.ndarray, targets: np.ndarray, weights: np.ndarray, noise: float
) -> tuple[np.ndarray, float]:
    """Return the (component, class) posterior mode under a standard normal prior, and the log evidence."""
    class_count = targets.shape[1]
    contrasts = helmert(class_count)  # A softmax depends only on the differences among logits.
    likelihoods = (1 - noise) * targets + noise / class_count

    def compute_probabilities(parameters: np.ndarray) -> np.ndarray:
        return softmax(offsets + design @ (parameters.reshape(-1, len(contrasts)) @ contrasts), axis=1)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = compute_probabilities(parameters)
        joint = probabilities * likelihoods
        marginals = joint.sum(axis=1)
        residuals = (probabilities - joint / marginals[:, None]) * weights[:, None]
        gradient = parameters + (design.T @ residuals @ contrasts.T).ravel()
        return parameters @ parameters / 2 - weights @ np.log(marginals), gradient

    result = minimize(compute_loss, np.zeros(design.shape[1] * len(contrasts)), jac=True, method="L-BFGS-B", tol=1e-5)
    # The Fisher information of the noisy labels replaces the Hessian, which may be indefinite.
    probabilities = compute_probabilities(result.x)
    clean = (1 - noise) * probabilities
    factors = clean * np.sqrt(weights[:, None] / (clean + noise / class_count))
    scores = factors[..., None] * (contrasts.T - (probabilities @ contrasts.T)[:, None])
    root = np.einsum("nf,nck->ncfk", design, scores).reshape(-1, len(result.x))
    log_determinant = np.linalg.slogdet(np.eye(len(result.x)) + root.T @ root).logabsdet
    return result.x.reshape(-1, len(contrasts)) @ contrasts, -result.fun - log_determinant / 2
