"""The panel's footer: progress with Cancel, the status message and the save state."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QProgressBar

from napari_colon.application.jobs import Job
from napari_colon.application.session import Session
from napari_colon.core.classification import RESEARCH_USE_NOTICE
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import (
    SessionWidget,
    create_column,
    create_elided_label,
    create_row,
    create_wrapped_label,
    format_tooltip,
)
from napari_colon.gui.support.event_loop import connect_while_alive

_NOTICE_STYLE = "padding: 3px; border-radius: 2px; color: {}; background: {}"
_MAX_MESSAGE_LENGTH = 260


class StatusBar(SessionWidget):
    observed_changes = ReviewChange.CONTEXT

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.save_notice = create_wrapped_label(style=_NOTICE_STYLE.format("white", "#b3261e"))
        self.message = create_wrapped_label(style=_NOTICE_STYLE.format("black", "#ffe9a8"))
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.caption = create_elided_label()
        self.progress_bar = QProgressBar(textVisible=False, maximumHeight=8)
        self.cancel_button = self.create_button("Cancel", "Stop this work.", self._cancel_job)
        self.progress_row = create_row(self.caption, self.progress_bar, self.cancel_button, stretch=0)
        self.progress_bar.setFixedWidth(150)
        self.idle_label = create_elided_label(RESEARCH_USE_NOTICE, "color: gray")
        self.idle_label.setFixedHeight(self.progress_row.sizeHint().height())
        create_column(self, self.save_notice, self.message, self.progress_row, self.idle_label)
        self._progress_timer = QTimer(self, interval=150)  # A shorter job shows no progress bar.
        self._progress_timer.timeout.connect(self._show_progress)
        connect_while_alive(session.jobs.changed, self._on_jobs_changed)
        connect_while_alive(session.message_posted, self._show_message)
        connect_while_alive(session.autosave.changed, self.refresh_view)
        self._show_message("")
        self._show_progress()
        self._on_jobs_changed()
        self.refresh_view()

    def refresh_view(self) -> None:
        _set_notice(self.save_notice, self.session.redact_text(self.session.autosave.message))

    def _show_message(self, text: str) -> None:
        _set_notice(self.message, text)

    def _find_newest_job(self) -> Job | None:
        return next((job for job in reversed(self.session.jobs.running) if not job.handle.is_quiet), None)

    def _on_jobs_changed(self) -> None:
        if self._find_newest_job() is None:
            self._progress_timer.stop()
            self._show_progress()
        elif not self._progress_timer.isActive():
            self._progress_timer.start()

    def _show_progress(self) -> None:
        job = self._find_newest_job()
        self.idle_label.setVisible(job is None)
        self.progress_row.setVisible(job is not None)
        if job:
            self.caption.setText(f"{job.handle.caption}…")
            self.progress_bar.setValue(round(100 * job.fraction_complete))

    def _cancel_job(self) -> None:
        if job := self._find_newest_job():
            job.handle.cancel_job()


def _set_notice(label: QLabel, text: str) -> None:
    """Display `text`. A long text is elided in the middle, because the remedy is at its end."""
    limit = _MAX_MESSAGE_LENGTH
    label.setText(text if len(text) <= limit else f"{text[: limit // 4]}…{text[-3 * limit // 4 :]}")
    label.setToolTip(format_tooltip(text))
    label.setVisible(bool(text))
