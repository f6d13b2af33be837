"""Step 2: the outline and its seeds."""

from typing import Any

from napari_colon.application.segmentation_controller import SegmentationController
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import (
    OptionsPopup,
    SessionWidget,
    create_column,
    create_row,
    create_setting_widget,
    create_wrapped_label,
    set_value_silently,
)
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.widgets.tool_buttons import ToolButtons

_EDITING_HINT = " Drag a seed to move it; right-click to remove it."
_TOOL_LABELS = {
    "seed.gland": ("● Gland", "Click on gland that the outline missed." + _EDITING_HINT),
    "seed.not_gland": ("■ Not gland", "Click on tissue that the outline should leave out." + _EDITING_HINT),
    "seed.lasso": ("Lasso", "Drag around the glands to start from. Right-click inside to remove it."),
    "seed.box": ("Box", "Drag a box around the glands to start from. Right-click inside to remove it."),
}


class OutlineStep(SessionWidget):
    observed_changes = ReviewChange.SETTINGS

    def __init__(
        self, session: Session, segmentation: SegmentationController, tools: ToolController, outline_action: Action
    ) -> None:
        super().__init__(session)
        self.run_button = self.create_action_button(
            "2  Outline glands", "Find the glands, with seeds that you can then move.", outline_action, "primary"
        )
        self.clear_button = self.create_button(
            "Clear", "Remove the seeds and the outline. Ground truth stays.", segmentation.clear_outline
        )
        self.options_button = self.create_button("Options", "Smoothness and method.", self._load_methods)
        self.tools = ToolButtons(self, tools, _TOOL_LABELS).buttons
        self._methods: list[str] = []
        self.smoothness = self.bind_setting(create_setting_widget("smoothness", "FloatSlider"))
        self.method = self.bind_setting(create_setting_widget("method", "ComboBox", choices=self._get_method_choices))
        self.options = OptionsPopup(self.options_button, [self.smoothness, self.method])
        button_row = create_row(self.run_button, self.clear_button, self.options_button, stretch=0)
        self._segmentation = segmentation
        self.warning_label = create_wrapped_label(style="font-size: 12px")
        create_column(self, button_row, create_row(*self.tools.values()), self.warning_label)
        connect_while_alive(segmentation.warning_changed, self._show_warning)
        self._show_warning()

    def _show_warning(self) -> None:
        warning = self.session.redact_text(self._segmentation.warning)
        self.warning_label.setText(f"⚠ {warning}" if warning else "")
        self.warning_label.setVisible(bool(warning))

    def refresh_view(self) -> None:
        review = self.session.current_review
        self.setEnabled(not review.is_blinded)
        set_value_silently(self.smoothness, review.settings.smoothness)
        if self._methods:
            set_value_silently(
                self.method, review.settings.method if review.settings.method in self._methods else self._methods[0]
            )

    def _get_method_choices(self, _: Any) -> list[str]:
        return self._methods

    def _load_methods(self) -> None:
        from napari_colon.core.contour import METHODS

        self._methods = list(METHODS)
        with self.method.changed.blocked():
            self.method.reset_choices()
        self.refresh_view()
