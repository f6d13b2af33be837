"""The Readers tab: the reader's name, blind mode, and agreement between readers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox, QComboBox, QHeaderView, QLabel, QTableWidget, QTableWidgetItem

from napari_colon.application.model_selection import ModelSelection
from napari_colon.application.readers import collect_reader_masks, normalise_reader_name
from napari_colon.application.session import Session
from napari_colon.application.worklist_controller import WorklistController
from napari_colon.core.agreement import compute_pairwise_overlap
from napari_colon.core.overlap import Overlap
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.consensus_layers import CONSENSUS, DISAGREEMENT, ConsensusLayers
from napari_colon.gui.support.base_widgets import (
    SessionWidget,
    create_column,
    create_elided_label,
    create_row,
    create_wrapped_label,
    format_tooltip,
)
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.io.worklist import MODEL_READER
from napari_colon.report.formatting import NO_VALUE, format_percent

_HEADING_STYLE = "font-weight: bold; margin-top: 6px"
_TOOLTIPS = {
    "reader": "Your diagnoses and ground truth are kept under this name. Type another for a second opinion.",
    "blind": "On each slide, hide the model and the other readers until you finish your own reading.",
    CONSENSUS: "Show the pixels that more than half of the readers marked.",
    DISAGREEMENT: "Show where the readers differ: the stronger the colour, the more evenly they are split.",
    "model": "Give the model's outline a vote in these two layers.",
}


class TextTable(QTableWidget):
    """A read-only table whose height fits up to six rows. It is hidden while it has none."""

    def __init__(self, *header: str) -> None:
        super().__init__(0, len(header))
        self.setHorizontalHeaderLabels(header)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setMaximumSectionSize(220)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.rows: list[Sequence[str]] = []

    def set_rows(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = list(rows)
        self.setRowCount(len(self.rows))
        for row_index, cells in enumerate(self.rows):
            for column_index, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled)
                item.setToolTip(format_tooltip(text))
                self.setItem(row_index, column_index, item)
        rows_height = min(len(self.rows), 6) * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows_height + 2 * self.frameWidth() + 2)
        self.setVisible(bool(self.rows))


class ReadersWidget(SessionWidget):
    observed_changes = ReviewChange.ASSESSMENT | ReviewChange.CLASSIFICATION | ReviewChange.TRUTH | ReviewChange.OUTLINE

    def __init__(
        self, session: Session, models: ModelSelection, worklist: WorklistController, layers: ConsensusLayers
    ) -> None:
        super().__init__(session)
        self._models = models
        self._worklist = worklist
        self._layers = layers
        self._job = self.create_job_handle("Scoring readers")
        self.reader = QComboBox(editable=True, toolTip=format_tooltip(_TOOLTIPS["reader"]))
        self.reader.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.reader.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.reader.setCompleter(None)  # It would turn a new "Ann" into a known "Anna".
        self.reader.lineEdit().setMaxLength(60)
        self.reader.lineEdit().editingFinished.connect(self._on_name_entered)
        self.reader.activated.connect(self._on_name_entered)
        self.blind = QCheckBox("Blind mode", toolTip=format_tooltip(_TOOLTIPS["blind"]))
        self.blind.clicked.connect(lambda blind: self._set_reader(None, blind))
        self.layer_checkboxes = {
            name: QCheckBox(name, toolTip=format_tooltip(_TOOLTIPS[name])) for name in (CONSENSUS, DISAGREEMENT)
        }
        self.model_checkbox = QCheckBox(
            "Model votes", toolTip=format_tooltip(_TOOLTIPS["model"]), checked=self._layers.includes_model
        )
        for name, checkbox in self.layer_checkboxes.items():
            checkbox.setChecked(name in layers.enabled_names)
        for checkbox in (*self.layer_checkboxes.values(), self.model_checkbox):
            checkbox.clicked.connect(self._on_layers_toggled)
        for checkbox in (self.blind, self.model_checkbox, *self.layer_checkboxes.values()):
            checkbox.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.diagnoses, self.overlaps = TextTable("Reader", "Diagnosis"), TextTable("Outlines of", "JSC", "DSC")
        self.kappas = TextTable("Diagnoses of", "Kappa", "Same")
        self.slide_note, self.list_note = create_wrapped_label(), create_wrapped_label()
        create_column(
            self,
            create_row(QLabel("Your name"), self.reader, self.blind, stretch=1),
            create_elided_label("This slide", _HEADING_STYLE),
            self.diagnoses,
            self.overlaps,
            self.slide_note,
            create_row(*self.layer_checkboxes.values(), self.model_checkbox),
            create_elided_label("Over the worklist", _HEADING_STYLE),
            self.kappas,
            self.list_note,
            spacing=5,
        ).addStretch()
        self._debounce_timer = QTimer(self, singleShot=True, interval=300)
        self._debounce_timer.timeout.connect(self._show_kappas)
        connect_while_alive(models.name_changed, self.refresh_view)
        connect_while_alive(worklist.rows_changed, self._on_rows_changed)
        connect_while_alive(worklist.reordered, self._show_kappas)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.refresh_view()
        self._show_kappas()

    def refresh_view(self) -> None:
        if not self.isVisible():
            return
        review = self.session.review
        self.blind.setChecked(self.session.blind)
        if not self.reader.lineEdit().isModified():
            self.reader.clear()
            self.reader.addItems(self._list_known_readers())
        assessments = review.work.readings if review else {}
        rows = [
            (name, assessment.diagnosis) for name, assessment in sorted(assessments.items()) if assessment.diagnosis
        ]
        if review and (classification := review.thresholded_classification):
            is_selected_model = classification.model == self._models.name
            rows.append((MODEL_READER if is_selected_model else f"({classification.model})", classification.label))
        self.diagnoses.set_rows(rows)
        truths = review.region.truths if review and review.region else {}
        copied_names = {name for name, truth in truths.items() if truth.copied}
        voter_count = len(collect_reader_masks(review, self._layers.includes_model))
        self.slide_note.setText(self._format_slide_note(voter_count, bool(copied_names)))

        def show_overlaps(overlaps: dict[tuple[str, str], Overlap]) -> None:
            self.overlaps.set_rows(
                (
                    " · ".join(f"{name}*" if name in copied_names else name for name in pair),
                    format_percent(overlap.jsc, 1),
                    format_percent(overlap.dsc, 1),
                )
                for pair, overlap in overlaps.items()
            )

        self._job.cancel_job()
        masks = collect_reader_masks(review, includes_model=True)
        if len(masks) > 1:
            self._job.submit_task(lambda _: compute_pairwise_overlap(masks), show_overlaps)
        else:
            show_overlaps({})

    def hideEvent(self, event: Any) -> None:
        self._job.cancel_job()
        for table in self.diagnoses, self.overlaps, self.kappas:
            table.set_rows([])
        super().hideEvent(event)

    def _format_slide_note(self, voter_count: int, has_copied_truth: bool) -> str:
        review = self.session.review
        if review is None:
            return "No slide is open."
        if review.is_blinded:
            return "The model and the other readers stay hidden until you finish your own reading."
        sentences = []
        if has_copied_truth:
            sentences.append("* Began as a copy of the model's outline.")
        if voter_count < 2:
            sentences.append("Consensus and disagreement appear once two readers have drawn ground truth here.")
        return " ".join(sentences)

    def _on_rows_changed(self) -> None:
        if not self._debounce_timer.isActive():
            self._debounce_timer.start()

    def _show_kappas(self) -> None:
        if not self.isVisible():
            return
        worklist = self._worklist.worklist
        kappas = worklist.compute_kappas(self.session.reader_context) if worklist else {}
        self.kappas.set_rows(
            (
                " · ".join(pair),
                NO_VALUE if math.isnan(kappa) else f"{kappa:.2f}",
                f"{agreement_count:,} of {slide_count:,}",
            )
            for pair, (kappa, agreement_count, slide_count) in kappas.items()
        )
        if worklist is None:
            self.list_note.setText("Open a folder or a cohort table to compare diagnoses over many slides.")
            return
        if kappas:
            sentences = ["Cohen's kappa: 1 is full agreement, 0 no more than chance."]
        else:
            sentences = ["Kappa appears once two readers, or a reader and the model, have judged a slide."]
        if any(MODEL_READER in pair for pair in kappas):
            sentences.append("Diagnoses given with the model's result in sight flatter the model.")
        if self.session.blind:
            sentences.append("Only the slides that you have finished count.")
        if pending_count := sum(row.summary is None for row in worklist.rows):
            sentences.append(f"{pending_count:,} slides are still being looked up.")
        self.list_note.setText(" ".join(sentences))

    def _list_known_readers(self) -> list[str]:
        review = self.session.review
        return list(dict.fromkeys([self.session.reader, *(review.work.readers if review else [])]))

    def _on_name_entered(self) -> None:
        worklist, review = self._worklist.worklist, self.session.review
        known_names = [
            *self._list_known_readers(),
            *(worklist.readers if worklist else []),
            *(review.stored_state.readers if review else []),
        ]
        name = normalise_reader_name(self.reader.currentText(), known_names)
        self.reader.lineEdit().setModified(False)
        if name and name != self.session.reader:
            self.session.run_command(lambda: self._set_reader(name, None))
        self.refresh_view()
        self.reader.clearFocus()  # Return the keyboard to the canvas.

    def _set_reader(self, name: str | None, blind: bool | None) -> None:
        self.session.set_reader(name, blind)
        self.refresh_view()

    def _on_layers_toggled(self) -> None:
        self._layers.set_options(
            {name for name, checkbox in self.layer_checkboxes.items() if checkbox.isChecked()},
            self.model_checkbox.isChecked(),
        )
        self.refresh_view()
