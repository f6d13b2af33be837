"""Decisions on foci as training examples."""

from collections.abc import Iterator
from typing import NamedTuple

from napari_colon.core.review.state import ReviewState
from napari_colon.core.slide import Window


class TrainingExample(NamedTuple):
    window: Window
    label: str
    is_positive: bool
    """True if `window` contains `label`. False if it does not, in which case its class is unknown."""
    reader: str


def iterate_training_examples(state: ReviewState, reader: str | None = None) -> Iterator[TrainingExample]:
    """Yield one example for each decision of `reader`, by default of every reader."""
    for name, decisions in state.focus_decisions.items():
        if reader in (None, name):
            for decision in decisions.values():
                if label := decision.label or decision.model_label:
                    yield TrainingExample(decision.window, label, decision.label is not None, name)
