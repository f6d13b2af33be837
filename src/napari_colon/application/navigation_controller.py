"""Navigation among the open slide's tissue fragments, and among recently opened slides."""

import json
from pathlib import Path

from psygnal import Signal

from napari_colon.application.jobs import JobScope
from napari_colon.application.session import Session
from napari_colon.core.slide import Window

MAX_RECENT_SLIDES = 10


class NavigationController:
    display_requested = Signal(Window)
    """The front end must move the camera to this window."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._fragment_index: int | None = None
        self._fragments_job = session.jobs.create_handle("Finding the tissue", JobScope.SLIDE)
        session.slide_opened.connect(self._on_slide_opened)

    def list_recent_slides(self) -> dict[Path, str]:
        """Return a label for each path, newest first. In blind mode it omits the directory, which may be a class."""
        return {
            path: path.name if self._session.blind else f"{path.name}  ({path.parent.name})"
            for path in map(Path, json.loads(self._session.preferences.get_text("recent_slides") or "[]"))
        }

    def move_to_fragment(self, step: int) -> None:
        """Display the next (1) or previous (-1) tissue fragment, wrapping around at the ends."""
        slide = self._session.slide

        def run_task(_: object) -> list[Window]:
            from napari_colon.core.review.fragments import find_tissue_fragments

            return slide.cache.get_or_compute("tissue fragments", lambda: find_tissue_fragments(slide))

        def on_success(fragments: list[Window]) -> None:
            if not fragments:
                self._session.show_message("No tissue was found on this slide.")
                return
            index = min(step, 0) if self._fragment_index is None else self._fragment_index + step
            self._fragment_index = index % len(fragments)
            self.display_requested.emit(fragments[self._fragment_index])
            self._session.show_message(f"Tissue fragment {self._fragment_index + 1} of {len(fragments)}.")

        self._fragments_job.submit_task(run_task, on_success)

    def _on_slide_opened(self) -> None:
        self._fragment_index = None
        if path := self._session.slide.path:
            paths = list(dict.fromkeys([path, *self.list_recent_slides()]))[:MAX_RECENT_SLIDES]
            self._session.preferences.set_value("recent_slides", json.dumps(list(map(str, paths))))
