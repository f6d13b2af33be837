"""Readers' names and masks."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from napari_colon.core.review import Review
from napari_colon.io.worklist import MODEL_READER


def collect_reader_masks(review: Review | None, includes_model: bool) -> dict[str, np.ndarray]:
    """Return each reader's ground truth in the working region and, with `includes_model`, the outline."""
    if review is None or review.region is None:
        return {}
    masks = {reader: truth.mask for reader, truth in sorted(review.region.truths.items())}
    return masks | {MODEL_READER: review.outline} if includes_model and review.outline is not None else masks


def normalise_reader_name(text: str, known_names: Sequence[str]) -> str:
    """Normalise the whitespace and Unicode form of `text`. Return a known name that differs only in case, if any."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if name in known_names:
        return name
    return next((known for known in known_names if known.casefold() == name.casefold()), name)
