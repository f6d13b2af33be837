"""The order in which unlabelled slides are most informative to label."""

from napari_colon.core.classification import Classification


def estimate_label_information(classification: Classification) -> float:
    """Return the expected squared gradient of the slide's loss, the trace of its Fisher information in the logits.

    It is 0 for a slide that was not assessed, which may have no embeddings to learn from.

    >>> estimate_label_information(Classification("", {"benign": 0.5, "carcinoma": 0.5}))
    0.5
    """
    return sum(probability * (1 - probability) for probability in classification.probabilities.values())
