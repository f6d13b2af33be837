"""The reader's own diagnosis and notes."""

from collections.abc import Callable

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox, QInputDialog, QPlainTextEdit, QShortcut
from superqt.utils import signals_blocked

from napari_colon.application.diagnosis_controller import DIAGNOSIS_KEYS, DiagnosisController
from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row, format_tooltip
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.io.diagnoses import ensure_diagnoses_file

_NO_DIAGNOSIS, _OTHER_DIAGNOSIS, _EDIT_LIST = "Choose your diagnosis", "Type another…", "Edit this list…"


class DiagnosisForm(SessionWidget):
    observed_changes = ReviewChange.ASSESSMENT | ReviewChange.CLASSIFICATION

    def __init__(
        self,
        session: Session,
        controller: DiagnosisController,
        confirm_action: Action,
        focus_canvas: Callable[[], object],
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self._confirm_action = confirm_action
        # With the focus after a click, a later arrow or letter key would change the diagnosis.
        self.diagnosis = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus, maxVisibleItems=20)
        self.diagnosis.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.diagnosis.activated.connect(lambda: self.session.run_command(self._on_diagnosis_selected))
        self.confirm_button = self.create_button("", "", confirm_action.callback)
        self.notes = QPlainTextEdit(
            placeholderText="Notes for the report. Esc returns to the slide.", tabChangesFocus=True
        )
        self.notes.setObjectName("notes")
        self.notes.setFixedHeight(2 * self.notes.fontMetrics().lineSpacing() + 20)
        self.notes.textChanged.connect(self._store_notes)
        leave_shortcut = QShortcut(Qt.Key.Key_Escape, self.notes, context=Qt.ShortcutContext.WidgetShortcut)
        leave_shortcut.activated.connect(focus_canvas)
        create_column(self, create_row(self.diagnosis, self.confirm_button, stretch=0), self.notes)
        connect_while_alive(controller.choices_changed, self._on_choices_changed)

    def _on_choices_changed(self) -> None:
        if self.session.review:
            self.refresh_view()

    def refresh_view(self) -> None:
        review = self.session.current_review
        assessment, classification = review.assessment, review.thresholded_classification
        self.diagnosis.clear()
        self.diagnosis.addItem(_NO_DIAGNOSIS)
        for index, name in enumerate(self._controller.choices):
            self.diagnosis.addItem(f"{name} ({DIAGNOSIS_KEYS[index]})" if index < len(DIAGNOSIS_KEYS) else name, name)
        if assessment.diagnosis and assessment.diagnosis not in self._controller.choices:
            self.diagnosis.addItem(assessment.diagnosis, assessment.diagnosis)
        self.diagnosis.addItems([_OTHER_DIAGNOSIS, _EDIT_LIST])
        self.diagnosis.setCurrentIndex(self.diagnosis.findData(assessment.diagnosis) if assessment.diagnosis else 0)
        self.diagnosis.setToolTip(
            format_tooltip(f"The diagnosis of {review.reader}. Choose one to overrule the model.")
        )
        if review.is_blinded:
            text, tooltip = self._confirm_action.format_label("Finish"), "End your blind reading."
        elif not assessment.diagnosis:
            text, tooltip = self._confirm_action.format_label("Confirm"), "Make the model's result your diagnosis."
        else:
            text = "Confirmed ✓" if self._controller.agrees_with_model else "Recorded ✓"
            tooltip = "Your diagnosis is recorded. To change it, use the list."
        self.confirm_button.setText(text)
        self.confirm_button.setToolTip(tooltip)
        can_confirm = classification is not None and classification.label in classification.probabilities
        self.confirm_button.setEnabled(review.is_blinded or bool(assessment.diagnosis) or can_confirm)
        if self.notes.toPlainText() != assessment.notes:
            with signals_blocked(self.notes):
                self.notes.setPlainText(assessment.notes)

    def _store_notes(self) -> None:
        self.session.current_review.set_reading(notes=self.notes.toPlainText())

    def _on_diagnosis_selected(self) -> None:
        if self.diagnosis.currentIndex() < self.diagnosis.count() - 2:
            self._controller.set_diagnosis(self.diagnosis.currentData())
        elif self.diagnosis.currentText() == _EDIT_LIST:
            path = ensure_diagnoses_file()
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
            self.session.show_message(f"Edit {path}. The new list applies from the next slide.")
        elif text := QInputDialog.getText(self, "Other diagnosis", "Your diagnosis:")[0].strip():
            self._controller.set_diagnosis(text)
        self.refresh_view()
