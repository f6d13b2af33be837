"""The gallery of foci, with the commands of the guided review."""

from collections.abc import Mapping

from qtpy.QtCore import QModelIndex

from napari_colon.application.focus_controller import FocusController
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.core.review import ReviewChange, ReviewedFocus, Viewport
from napari_colon.gui.layers.focus_overlay import STATUS_SYMBOLS, get_focus_colour
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_elided_label, create_row
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.widgets.thumbnail_list import ThumbnailEntry, ThumbnailList
from napari_colon.gui.widgets.tool_buttons import ToolButtons
from napari_colon.report import formatting
from napari_colon.report.colours import assign_class_colours
from napari_colon.report.measurement_text import format_extent

_DECISION_LABELS = {
    "accept_focus": ("Accept", "Confirm the class of this focus, and go to the next."),
    "reject_focus": ("Reject", "Record that this focus is not of the model's class, and go to the next."),
    "reclassify_focus": ("Reclassify", "Give this focus the next class. Press again for another."),
}


class FocusGallery(SessionWidget):
    observed_changes = ReviewChange(0)
    """`FocusController.foci_changed` covers the changes of the review."""

    def __init__(
        self, session: Session, controller: FocusController, tools: ToolController, actions: Mapping[str, Action]
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self.summary = create_elided_label()
        self.previous_button = self.create_action_button("◀", "Go to the previous focus.", actions["previous_focus"])
        self.next_button = self.create_action_button("▶", "Go to the next focus.", actions["next_focus"])
        self.decision_buttons = {
            name: self.create_action_button(text, tooltip, actions[name])
            for name, (text, tooltip) in _DECISION_LABELS.items()
        }
        labels = {"focus.add": (actions["focus.add"].format_label("Add"), "Drag a box around a missed focus.")}
        (self.add_button,) = ToolButtons(self, tools, labels).buttons.values()
        self.view = ThumbnailList(self)
        self.view.clicked.connect(self._on_row_clicked)
        create_column(
            self,
            create_row(self.summary, self.previous_button, self.next_button, stretch=0),
            create_row(*self.decision_buttons.values(), self.add_button),
            self.view,
        ).setStretchFactor(self.view, 1)
        connect_while_alive(controller.foci_changed, self.refresh_view)
        connect_while_alive(controller.selection_changed, self._show_selection)

    def refresh_view(self) -> None:
        review, foci = self.session.current_review, self._controller.foci
        colours = assign_class_colours(self._controller.classes)
        self.view.model().set_entries(
            [
                ThumbnailEntry(
                    Viewport.from_window(focus.window), self._format_focus(focus), get_focus_colour(focus, colours)
                )
                for focus in foci
            ]
        )
        if self._controller.is_provisional:
            self.summary.setText(f"Provisional foci so far: {sum(focus.is_provisional for focus in foci)}")
        elif foci:
            self.summary.setText(f"{sum(focus.status != 'pending' for focus in foci):,} of {len(foci):,} foci reviewed")
        elif review.is_blinded:
            self.summary.setText("Blind mode hides the model's foci.")
        else:
            self.summary.setText(
                "The model found no focus." if review.displayed_classification else "Classify to find foci."
            )
        for button in self.previous_button, self.next_button:
            button.setEnabled(bool(foci))
        self._show_selection()

    def _format_focus(self, focus: ReviewedFocus) -> str:
        title = f"{focus.number}. {formatting.capitalise_label(focus.label)}"
        if focus.probability is not None and not focus.is_provisional:
            probability = formatting.format_probability(focus.probability)
            title += (
                f", {probability}"
                if focus.label == focus.model_label
                else f" (model: {focus.model_label}, {probability})"
            )
        status = (
            "To review" if focus.status == "pending" else f"{STATUS_SYMBOLS[focus.status]} {focus.status.capitalize()}"
        )
        return "\n".join([title, format_extent(focus.window, self.session.slide.measurement_pixel_size_um), status])

    def _show_selection(self) -> None:
        self.view.select_row(self._controller.selected_index)
        focus = self._controller.selected_focus
        for button in self.decision_buttons.values():
            button.setEnabled(focus is not None and not focus.is_provisional)

    def _on_row_clicked(self, index: QModelIndex) -> None:
        self._controller.select_focus(index.row())
