"""The assignment of patients to cross-validation folds."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from napari_colon.core.errors import InputError
from napari_colon.core.validation.cohort import Cohort

NO_PATIENTS_NOTE = (
    "There is no patient column, so each slide counts as its own patient. If some share a patient, these "
    "figures are too high."
)
SYNTHETIC_NOTE = "The slides are synthetic: these figures prove no accuracy on real tissue."

_MAX_LEAVE_ONE_OUT_PATIENTS = 30
_DEFAULT_FOLD_COUNT = 5


def create_folds(
    cohort: Cohort, labels: np.ndarray, patients: np.ndarray, fold_count: int | None
) -> tuple[list[tuple[np.ndarray, np.ndarray]], str]:
    """Return the training and test indices of each fold, and a description of the scheme."""
    patient_count = patients.max() + 1
    unit = "patient" if cohort.has_patients else "slide"
    if fold_count is None:
        fold_count = patient_count if patient_count <= _MAX_LEAVE_ONE_OUT_PATIENTS else _DEFAULT_FOLD_COUNT
    elif fold_count < 2:
        raise InputError(f"{cohort.name}: folds must be at least 2; got {fold_count}.")
    if fold_count >= patient_count or fold_count > np.bincount(labels).max():
        masks = (patients == patient for patient in range(patient_count))
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks], f"leaving one {unit} out"
    folds = StratifiedGroupKFold(fold_count, shuffle=True, random_state=0).split(labels, labels, patients)
    return [fold for fold in folds if fold[1].size], f"in {fold_count} folds by {unit}"


def merge_duplicate_patients(
    names: list[str], patients: np.ndarray, duplicate_pairs: list[tuple[int, int]]
) -> tuple[np.ndarray, list[str]]:
    """Return `patients` with those who share an image merged, and a note if there are any. `names` are file names."""
    pairs = [(first, second) for first, second in duplicate_pairs if patients[first] != patients[second]]
    if not pairs:
        return patients, []
    graph = coo_array((np.ones(len(pairs)), tuple(patients[np.transpose(pairs)])), shape=(patients.max() + 1,) * 2)
    example = " and ".join(names[index] for index in pairs[0])
    note = (
        f"Slides that repeat another patient's image: {len({second for _, second in pairs})} (such as {example}). "
        "Patients who share an image count as one, and are never split across folds."
    )
    return connected_components(graph, directed=False)[1][patients], [note]
