"""Blind mode: what a reader may see of a review before finishing their own reading."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from napari_colon.core.review.state import ReaderAssessment, ReviewState, WorkingRegion


class ReaderContext(NamedTuple):
    """The current reader, and whether blind mode is on."""

    reader: str
    blind: bool = False

    def is_blinded(self, readings: Mapping[str, ReaderAssessment]) -> bool:
        """Whether blind mode applies to a slide with these `readings`. It ends with the reader's own."""
        return self.blind and not readings.get(self.reader, ReaderAssessment()).done


def redact_state(state: ReviewState, reader_context: ReaderContext) -> ReviewState:
    """Return the part of `state` that `reader_context` may see.

    The result is built from an allowlist, so a new field of `ReviewState` or `WorkingRegion` is hidden by default.
    The regions' windows remain, because readers are compared within the same regions.
    """
    if not reader_context.is_blinded(state.readings):
        return state

    def select_own[T](by_reader: Mapping[str, T]) -> dict[str, T]:
        return {reader: value for reader, value in by_reader.items() if reader == reader_context.reader}

    added_foci = {  # A decision on one of the model's foci would reveal that focus.
        reader: {key: decision for key, decision in decisions.items() if decision.model_label is None}
        for reader, decisions in select_own(state.focus_decisions).items()
    }
    return ReviewState(
        settings=replace(state.settings, threshold=None, heatmap_class=None),
        regions=tuple(WorkingRegion(region.window, truths=select_own(region.truths)) for region in state.regions),
        readings=select_own(state.readings),
        user_layers=select_own(state.user_layers),
        annotations=select_own(state.annotations),
        focus_decisions={reader: decisions for reader, decisions in added_foci.items() if decisions},
        snapshots=select_own(state.snapshots),
        coverage=select_own(state.coverage),
    )


def redact_directories(text: str, directories: Iterable[Path]) -> str:
    """Remove `directories`, whose names may be class labels, from the paths in `text`. File names remain."""
    for directory in sorted({str(entry) for entry in directories if entry.name}, key=len, reverse=True):
        text = re.sub(re.escape(directory) + r"(?![\w-])", "…", text.replace(directory + os.sep, ""))
    return text
