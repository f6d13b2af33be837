"""Step 3: the reader's ground truth, and the outline's scores against it."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, Slider
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QMenu, QSizePolicy

from napari_colon.application.exports import list_mask_formats, save_mask
from napari_colon.application.history import UndoHistory
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.application.truth_controller import TruthController
from napari_colon.core.errors import InputError
from napari_colon.core.gland_labels import expand_labels
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.outline_layers import OutlineLayers
from napari_colon.gui.layers.truth_editor import TruthEditor
from napari_colon.gui.support.base_widgets import (
    SessionWidget,
    create_column,
    create_elided_label,
    create_row,
    format_legend,
    format_tooltip,
)
from napari_colon.gui.support.dialogs import ask_open_path, ask_save_path
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.widgets.class_dialog import ClassDialog
from napari_colon.gui.widgets.tool_buttons import ToolButtons
from napari_colon.report import formatting
from napari_colon.report.colours import AGREEMENT_COLOURS

_TOOL_LABELS = {
    "truth.paint": ("3  Draw ground truth", "Paint the glands as you see them. Hold Space to move the picture."),
    "truth.polygon": ("Polygon", "Click around a gland, then double-click or press Enter."),
    "truth.fill": ("Fill", "Click inside a painted ring to fill it."),
    "truth.erase": ("Erase", "Rub out ground truth."),
}
_AGREEMENT_LEGEND = {
    "both": AGREEMENT_COLOURS["hit"],
    "outline only": AGREEMENT_COLOURS["over"],
    "truth only": AGREEMENT_COLOURS["under"],
}
_SCORE_TOOLTIPS = {
    "jsc": "Jaccard: the pixels in both masks, as a share of those in either.",
    "dsc": "Dice: twice the pixels in both masks, over the sum of the two areas.",
    "fpr": "Over-segmentation: pixels in the outline alone, as a share of the union (not the usual rate).",
    "fnr": "Under-segmentation: pixels in the truth alone, as a share of the union (not the usual rate).",
}
_OBJECT_SCORE_TOOLTIPS = {
    "F1": "Object F1: how well glands are detected. An outline detects a gland if it covers at least half of it.",
    "Dice": "Object Dice: each gland's Dice with the one that it overlaps most, weighted by area.",
    "Hausdorff": "Object Hausdorff distance: each gland's largest deviation from its partner, weighted by area.",
    "Boundary": "The mean distance between the boundaries of matched glands.",
}


def _format_distance(distance: float, unit: str) -> str:
    return formatting.NO_VALUE if math.isnan(distance) else f"{distance:.{int(distance < 10)}f} {unit}"


_MAX_MASK_NAME_WIDTH = 180


class TruthStep(SessionWidget):
    observed_changes = ReviewChange.TRUTH | ReviewChange.OUTLINE

    def __init__(
        self,
        session: Session,
        controller: TruthController,
        history: UndoHistory,
        tools: ToolController,
        editor: TruthEditor,
        outline_layers: OutlineLayers,
        paint_action: Action,
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self._tool_controller = tools
        self.tools = ToolButtons(self, tools, _TOOL_LABELS).buttons
        paint_button, *other_buttons = self.tools.values()
        paint_button.setObjectName("primary")
        paint_button.setText(paint_action.format_label(paint_button.text()))
        self.undo_button = self.create_button(
            "Undo", "Take back the last stroke, seed edit, copy or import (Ctrl+Z).", history.undo_edit
        )
        commands: dict[str, Callable[[], object]] = {
            "Start from a copy of the outline": self._copy_outline,
            "Import a mask or annotations…": self._import_truth,
            "Export ground truth…": self._export_truth,
            "Redo": history.redo_edit,
            "Clear": partial(controller.replace_truth, None),
        }
        self.more_button = self.create_menu_button("More", "Copy the outline, import, export or clear.", commands)
        self.brush_size = Slider(value=editor.brush_size, min=1, max=200, readout=False, tooltip="Brush size")
        self.brush_size.changed.connect(editor.set_brush_size)
        self.scores = {
            name: QLabel(toolTip=format_tooltip(text), objectName="score") for name, text in _SCORE_TOOLTIPS.items()
        }
        self.object_scores = {
            name: QLabel(toolTip=format_tooltip(text), styleSheet="font-size: 11px")
            for name, text in _OBJECT_SCORE_TOOLTIPS.items()
        }
        self._object_score_row = create_row(*self.object_scores.values())
        self.agreement = CheckBox(text="Agreement", tooltip="Colour the pixels by which masks hold them.")
        self.agreement.value = outline_layers.is_agreement_enabled
        self.agreement.changed.connect(outline_layers.set_agreement_enabled)
        legend = QLabel(format_legend(_AGREEMENT_LEGEND))
        legend.setTextFormat(Qt.TextFormat.RichText)
        self.remark = create_elided_label()
        self.companion_button = self.create_button(
            "", "A mask found beside the slide. Undo takes the import back.", self._import_companion
        )
        self.companion_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.companion_button.hide()
        create_column(
            self,
            create_row(paint_button, self.undo_button, self.more_button, stretch=0),
            create_row(*other_buttons, QLabel("Size"), self.brush_size.native, stretch=4),
            self.companion_button,
            create_row(*self.scores.values()),
            self._object_score_row,
            self.remark,
            create_row(self.agreement.native, legend, stretch=0),
        )
        connect_while_alive(controller.companions_changed, self._show_companions)
        connect_while_alive(controller.object_scores_changed, self._show_object_scores)
        connect_while_alive(controller.classes_requested, self._ask_classes)
        self._show_object_scores()

    def refresh_view(self) -> None:
        review = self.session.current_review
        self._show_companions()
        scores = review.scores
        for name, text in formatting.format_scores(scores).items():
            self.scores[name].setText(text)
        if review.is_blinded:
            self.remark.setText("Scores are hidden until you finish.")
        elif scores is None:
            self.remark.setText("Scores need both an outline and ground truth.")
        elif review.truth and review.truth.copied:
            self.remark.setText("⚠ Truth was copied from the outline: scores flatter it.")
        else:
            self.remark.setText("FPR and FNR are shares of the union.")

    def _show_object_scores(self) -> None:
        scores = self._controller.object_scores
        self._object_score_row.setVisible(scores is not None)
        if scores is None:
            for label in self.object_scores.values():
                label.clear()
            return
        has_pixel_size = self.session.slide.pixel_size_um is not None
        boundary = (scores.boundary_distance_um, "µm") if has_pixel_size else (scores.boundary_distance_px, "px")
        texts = (
            formatting.format_percent(scores.object_f1),
            formatting.format_percent(scores.object_dice),
            _format_distance(scores.object_hausdorff, "px"),
            _format_distance(*boundary),
        )
        for (name, label), text in zip(self.object_scores.items(), texts, strict=True):
            label.setText(f"{name} {text}")

    def _ask_classes(self, path: Path, classes: tuple[str, ...]) -> None:
        dialog, review = ClassDialog(self, path.name, classes), self.session.review

        def import_classes() -> None:
            if self.session.review is review:
                self.session.run_command(partial(self._controller.import_truth, path, dialog.selected_classes))

        dialog.accepted.connect(import_classes)
        dialog.open()

    def _copy_outline(self) -> None:
        self._controller.copy_outline()
        self._tool_controller.activate_tool("truth.paint")

    def _show_companions(self) -> None:
        paths = self._controller.companion_masks
        name = paths[0].name if len(paths) == 1 else f"one of {len(paths)} masks"
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, _MAX_MASK_NAME_WIDTH).replace("&", "&&")
        self.companion_button.setText(f"Use as ground truth: {name}" if paths else "")
        self.companion_button.setVisible(bool(paths) and self.session.current_review.truth is None)

    def _import_companion(self) -> None:
        paths, button = self._controller.companion_masks, self.companion_button
        if len(paths) == 1:
            self._controller.import_truth(paths[0])
            return
        menu = QMenu(button)
        menu.aboutToHide.connect(menu.deleteLater)
        for path in paths:
            self.add_menu_command(menu, path.name, partial(self._controller.import_truth, path))
        menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def _import_truth(self) -> None:
        if path := ask_open_path(self, self.session, "Import ground truth", "Masks and annotations (*)"):
            self._controller.import_truth(path)

    def _export_truth(self) -> None:
        review = self.session.current_review
        if review.truth is None:
            raise InputError("There is no ground truth yet. Draw some first.")
        mask, window, slide = review.truth.mask, review.current_region.window, review.slide

        def write_truth(path: Path) -> None:
            save_mask(expand_labels(mask), window, slide, path)

        if path := ask_save_path(self, self.session, "Export ground truth", "truth", list_mask_formats()):
            self.session.write_file(path, write_truth)
