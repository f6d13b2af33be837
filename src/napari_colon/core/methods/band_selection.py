"""Selection of the best band. As in the paper, an SVM on block texture scores the bands for every one-band method."""

import numpy as np

from napari_colon.core.methods import METHODS
from napari_colon.core.methods.fitting import TrainingSet, compute_balanced_mean, predict_out_of_fold
from napari_colon.core.progress import Progress, ignore_progress


def get_search_sample_limit(band_count: int) -> int:
    """Return the maximum number of blocks per band that the search uses."""
    return max(360, 4500 // band_count)


def score_bands(texture: TrainingSet, band_count: int, progress: Progress = ignore_progress) -> np.ndarray:
    """Return each band's balanced block accuracy on held-out patients, from the `BAND_TEXTURE` of all bands.

    1e-6 times the mean probability of the true class breaks ties. With too few patients, alternate blocks are held out.
    """
    halves = [
        np.concatenate([np.flatnonzero(texture.labels == label)[offset::2] for label in set(texture.labels)])
        for offset in (0, 1)
    ]
    splits = texture.split_by_patient() or [(halves[0], halves[1] if halves[1].size else halves[0])]
    truth = np.concatenate([texture.labels[test] for _, test in splits])
    scores = []
    for band, values in enumerate(np.hsplit(texture.values, band_count)):
        progress(band / band_count)
        probabilities = predict_out_of_fold(METHODS["glcm-svm"], [{}], values, texture.labels, splits)[0]
        scores.append(
            compute_balanced_mean(
                (probabilities.argmax(axis=1) == truth) + 1e-6 * probabilities[np.arange(len(truth)), truth], truth
            )
        )
    return np.array(scores)
