"""Layout helpers and the base class of the panel's widgets. Text from users and files is never parsed as markup."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from html import escape
from typing import Any

import numpy as np
from magicgui.widgets import Container, Widget, create_widget
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QFrame, QHBoxLayout, QLabel, QMenu, QPushButton, QVBoxLayout, QWidget
from superqt import QElidingLabel

from napari_colon.application.jobs import JobHandle, JobScope
from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange, Settings
from napari_colon.gui.support.event_loop import bind_job_lifetime, connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.support.wheel_filter import WheelFilter

SETTING_FIELDS = {field.name: dict(field.metadata) for field in fields(Settings)}


def create_elided_label(text: str = "", style: str = "") -> QElidingLabel:
    """Return a single-line plain-text label that elides overflowing text."""
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setStyleSheet(style)
    label.setMinimumWidth(20)
    return label


def create_wrapped_label(text: str = "", style: str = "") -> QLabel:
    label = QLabel(text, wordWrap=True, styleSheet=style)
    label.setTextFormat(Qt.TextFormat.PlainText)
    return label


def format_tooltip(text: str) -> str:
    """Return rich text that displays `text` literally."""
    return f"<qt>{escape(text)}</qt>".replace("\n", "<br>")


def format_legend(colours: Mapping[str, str]) -> str:
    """Return rich text with a swatch before each name in `colours`."""
    swatch = '<span style="color: {}">■</span>&nbsp;{}'
    return " &nbsp;".join(
        swatch.format(colour, escape(name).replace(" ", "&nbsp;")) for name, colour in colours.items()
    )


def convert_to_pixmap(image: np.ndarray) -> QPixmap:
    """Convert a uint8 RGB or RGBA `image`."""
    pixels, (height, width, channel_count) = image.tobytes(), image.shape
    image_format = QImage.Format.Format_RGB888 if channel_count == 3 else QImage.Format.Format_RGBA8888
    return QPixmap.fromImage(QImage(pixels, width, height, channel_count * width, image_format).copy())


def create_row(*widgets: QWidget, stretch: int | None = None) -> QWidget:
    """Return a horizontal container of `widgets`. The one at index `stretch` takes the remaining width."""
    container = QWidget()
    layout = QHBoxLayout(container, spacing=4)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == stretch))
    return container


def create_column(container: QWidget, *widgets: QWidget, spacing: int = 3) -> QVBoxLayout:
    layout = QVBoxLayout(container, spacing=spacing)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def create_setting_widget(name: str, widget_type: str, **options: Any) -> Any:
    """Return the magicgui widget for the `Settings` field `name`."""
    limits = {key: value for key, value in SETTING_FIELDS[name].items() if key != "label"}
    return create_widget(
        name=name, label=SETTING_FIELDS[name]["label"], widget_type=widget_type, options=limits | options
    )


def set_value_silently(widget: Any, value: Any) -> None:
    with widget.changed.blocked():
        widget.value = value


class OptionsPopup(QFrame):
    """A magicgui form in a popup that `button` opens."""

    def __init__(self, button: QPushButton, widgets: list[Widget]) -> None:
        super().__init__(button, Qt.WindowType.Popup)
        self.form = Container(widgets=widgets)
        self.setFrameShape(QFrame.Shape.Box)
        self.setMinimumWidth(330)
        create_column(self, self.form.native)
        self._button = button
        button.clicked.connect(self.show_popup)

    def show_popup(self) -> None:
        """Open beside the panel, so that the results remain visible."""
        self.adjustSize()
        anchor = self._button.parentWidget()
        fits_on_left = anchor.mapTo(anchor.window(), QPoint(0, 0)).x() > self.width()
        self.move(anchor.mapToGlobal(QPoint(-self.width() - 12 if fits_on_left else anchor.width() + 12, 0)))
        self.show()


class SessionWidget(QWidget):
    """A widget that calls `refresh_view` when one of its `observed_changes` occurs in the open review."""

    observed_changes = ReviewChange.ALL

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._wheel_filter: WheelFilter | None = None
        connect_while_alive(session.review_changed, self._on_review_changed)

    def showEvent(self, event: Any) -> None:
        self._wheel_filter = self._wheel_filter or WheelFilter(self)
        super().showEvent(event)

    def refresh_view(self) -> None:
        raise NotImplementedError

    def create_button(
        self, text: str, tooltip: str, callback: Callable[[], object] | None = None, style_name: str = ""
    ) -> QPushButton:
        """Return a button that does not take the keyboard focus when clicked."""
        button = QPushButton(text, toolTip=format_tooltip(tooltip), objectName=style_name)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if callback:
            button.clicked.connect(lambda: self.session.run_command(callback))
        return button

    def create_action_button(self, text: str, tooltip: str, action: Action, style_name: str = "") -> QPushButton:
        return self.create_button(action.format_label(text), tooltip, action.callback, style_name)

    def create_menu_button(self, text: str, tooltip: str, commands: Mapping[str, Callable[[], object]]) -> QPushButton:
        button = self.create_button(text, tooltip)
        button.setMenu(QMenu(button))
        for label, callback in commands.items():
            self.add_menu_command(button.menu(), label, callback)
        return button

    def add_menu_command(self, menu: QMenu, label: str, callback: Callable[[], object]) -> None:
        menu.addAction(label.replace("&", "&&")).triggered.connect(lambda: self.session.run_command(callback))

    def create_job_handle(
        self, caption: str, scope: JobScope = JobScope.CONTEXT, *, is_quiet: bool = True
    ) -> JobHandle:
        """Return a handle whose job is cancelled when this widget is destroyed."""
        return bind_job_lifetime(self.session.jobs.create_handle(caption, scope, is_quiet=is_quiet), self)

    def bind_setting(self, widget: Any) -> Any:
        """Write the value of `widget`, a result of `create_setting_widget`, to the review. Return `widget`."""
        widget.changed.connect(lambda value: self.session.current_review.set_settings(**{widget.name: value}))
        return widget

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & self.observed_changes:
            self.refresh_view()
