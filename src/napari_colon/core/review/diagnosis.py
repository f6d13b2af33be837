"""Rules for a reader's diagnosis."""

from collections.abc import Iterable

from napari_colon.core.errors import InputError
from napari_colon.core.review.review import Review
from napari_colon.core.severity import get_severity_rank


def sort_classes(classes: Iterable[str]) -> tuple[str, ...]:
    """Sort class names by increasing severity, then alphabetically."""
    return tuple(sorted(classes, key=lambda name: (get_severity_rank(name), name.casefold())))


def confirm_assessment(review: Review) -> None:
    """Finish the current reader's reading. The model's label becomes the diagnosis only if there is none yet."""
    classification = review.thresholded_classification
    if review.assessment.diagnosis or (review.is_blinded and review.truth):
        review.set_reading(done=True)
    elif review.is_blinded:
        raise InputError("Give a diagnosis or draw ground truth before you finish.")
    elif review.displayed_window:
        raise InputError("That result is for one view only. Show the slide's result, or choose your own diagnosis.")
    elif classification is None or classification.label not in classification.probabilities:
        raise InputError("There is no model result to confirm. Press Classify, or choose your own diagnosis.")
    else:
        review.set_reading(diagnosis=classification.label, done=True)
