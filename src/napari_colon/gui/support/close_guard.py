"""Saves the reviews before the window closes."""

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QMessageBox, QWidget

from napari_colon.application.session import Session


class CloseGuard(QObject):
    """Flushes pending edits when `window` closes, and asks for confirmation if a save fails."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._session = session
        window.installEventFilter(self)
        window.destroyed.connect(self._on_window_destroyed)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:
            self._session.flush_edits()
            is_saved = self._session.autosave.flush_reviews()
            if not event.spontaneous():  # Only a close that the user requested can be refused.
                self._session.close()
            elif not is_saved and not self._confirm_close():
                event.ignore()
                return True
        return False

    def _confirm_close(self) -> bool:
        buttons, message = QMessageBox.StandardButton, self._session.redact_text(self._session.autosave.message)
        dialog = QMessageBox(QMessageBox.Icon.Warning, "Not saved", message, buttons.Close | buttons.Cancel)
        dialog.setTextFormat(Qt.TextFormat.PlainText)
        dialog.setDefaultButton(buttons.Cancel)
        return dialog.exec() == buttons.Close

    def _on_window_destroyed(self) -> None:
        self._session.close()
