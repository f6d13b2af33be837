"""The button that restores the previously selected model."""

from napari_colon.application.model_selection import ModelSelection
from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, format_tooltip
from napari_colon.gui.support.event_loop import connect_while_alive


class ModelHistoryWidget(SessionWidget):
    observed_changes = ReviewChange(0)

    def __init__(self, session: Session, models: ModelSelection) -> None:
        super().__init__(session)
        self._models = models
        self.restore_button = self.create_button("Go back to the previous model", "", self._restore_model)
        create_column(self, self.restore_button)
        connect_while_alive(models.path_changed, self.refresh_view)

    def refresh_view(self) -> None:
        names = [path.stem if path else "the bundled model" for path in reversed(self._models.history)]
        self.setVisible(bool(names))
        self.restore_button.setToolTip(format_tooltip(f"Earlier models, the latest first: {', '.join(names)}."))

    def _restore_model(self) -> None:
        self._models.restore_previous_model()
        path = self._models.path
        self.session.show_message(f"Classify now uses {path.stem if path else 'the bundled model'}.")
