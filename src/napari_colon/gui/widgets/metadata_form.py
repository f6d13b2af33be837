"""Metadata overrides: the prompt for a missing value, and the dialog for all of them."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import Container
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QLabel

from napari_colon.application.classification_controller import ClassificationController
from napari_colon.application.session import Session
from napari_colon.core.errors import InputError
from napari_colon.core.review import ReviewChange
from napari_colon.core.wavelengths import parse_wavelengths
from napari_colon.gui.support.base_widgets import (
    SETTING_FIELDS,
    SessionWidget,
    create_column,
    create_row,
    create_setting_widget,
    create_wrapped_label,
)
from napari_colon.gui.support.wheel_filter import WheelFilter
from napari_colon.io.slides import get_inferred_band_axis
from napari_colon.report import formatting

_FIELD_BY_MISSING_NAME = {"pixel_size": "pixel_size_um", "wavelengths": "wavelengths_nm"}
_PLACEHOLDERS = {"pixel_size_um": "in µm, such as 0.5", "wavelengths_nm": "in nm, such as 400-800"}


def parse_metadata_field(name: str, text: str, bands: int) -> Any:
    """Parse `text` as the setting `name`, a pixel size or wavelengths. Return None for blank text."""
    if not text.strip():
        return None
    if name == "wavelengths_nm":
        return parse_wavelengths(text, bands)
    number = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*([uµμ]m)?\s*", text)
    if not number or not (size := float(number[1].replace(",", "."))):
        raise InputError(f"{text!r} is not a pixel size. Give a positive number of µm, such as 0.5.")
    return size


class MetadataPrompt(SessionWidget):
    """Asks for the value whose absence prevented a classification. The value is saved with the review."""

    observed_changes = ReviewChange.CLASSIFICATION

    def __init__(self, session: Session, controller: ClassificationController) -> None:
        super().__init__(session)
        self._controller = controller
        self.field_name = "pixel_size_um"
        self.label, self.input_field = QLabel(), create_setting_widget(self.field_name, "LineEdit")
        self.input_field.native.returnPressed.connect(lambda: self.session.run_command(self._apply_value))
        self.use_button = self.create_button(
            "Use", "Keep this for the slide, and classify again.", self._apply_value, "primary"
        )
        self.axis_button = self.create_button(
            "Band axis…", "If the picture looks wrong.", lambda: open_metadata_dialog(self)
        )
        create_column(
            self, create_row(self.label, self.input_field.native, self.use_button, self.axis_button, stretch=1)
        )

    def refresh_view(self) -> None:
        classification = self.session.current_review.displayed_classification
        self.setVisible(bool(classification and classification.missing))
        if classification and classification.missing:
            self.field_name = _FIELD_BY_MISSING_NAME[classification.missing]
            self.label.setText(SETTING_FIELDS[self.field_name]["label"])
            self.axis_button.setVisible(classification.missing == "wavelengths")
            self.input_field.tooltip = SETTING_FIELDS[self.field_name]["tooltip"]
            self.input_field.native.setPlaceholderText(_PLACEHOLDERS[self.field_name])
            self.input_field.value = self.session.preferences.get_text(self.field_name)

    def _apply_value(self) -> None:
        value = parse_metadata_field(self.field_name, self.input_field.value, self.session.slide.bands)
        if value is not None:
            self.session.preferences.set_value(self.field_name, self.input_field.value)
            self.input_field.native.clearFocus()
            self.session.set_metadata(self._controller.classify_when_open, **{self.field_name: value})


def open_metadata_dialog(parent: SessionWidget) -> None:
    """Read the file's axes on a worker thread, then open a `MetadataDialog`."""
    slide = parent.session.slide
    parent.create_job_handle("Reading the slide's axes", is_quiet=False).submit_task(
        lambda _: get_inferred_band_axis(slide.path, slide.scene) if slide.path else None,
        lambda inferred: MetadataDialog(parent, inferred).open(),
    )


class MetadataDialog(QDialog):
    """An empty field keeps the file's value. `inferred` is the result of `get_inferred_band_axis`."""

    def __init__(self, parent: SessionWidget, inferred: tuple[tuple[int, ...], int] | None) -> None:
        super().__init__(parent, windowTitle="Facts about this slide")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.session = parent.session
        self._review = parent.session.current_review
        slide, settings = self._review.slide, self._review.settings
        self._shape: tuple[int, ...] = inferred[0] if inferred else ()
        self._inferred_axis = inferred[1] if inferred else None
        widgets = [
            create_setting_widget("pixel_size_um", "LineEdit", value=f"{settings.pixel_size_um or ''}"),
            create_setting_widget("wavelengths_nm", "LineEdit", value=_format_wavelengths(settings.wavelengths_nm)),
        ]
        for widget in widgets:
            widget.native.setPlaceholderText(_PLACEHOLDERS[widget.name])
        if self._shape:
            choices = [(_format_axis_choice(self._shape, axis), axis) for axis in range(3)]
            axis = self._inferred_axis if settings.band_axis is None else settings.band_axis % 3
            widgets.append(create_setting_widget("band_axis", "ComboBox", choices=choices, value=axis))
        if slide.path and not self._review.is_blinded:  # the references' paths may name the class directory
            widgets += [
                create_setting_widget(name, "FileEdit", value=getattr(settings, name) or "")
                for name in ("dark", "white")
            ]
        self.form = Container(widgets=widgets)
        summary = create_wrapped_label(
            "\n".join(f"{name}: {value}" for name, value in formatting.format_slide_metadata(slide).items())
        )
        self.message = create_wrapped_label("Leave a field empty to go by the file.")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._apply_overrides)
        buttons.rejected.connect(self.reject)
        create_column(self, summary, self.form.native, self.message, buttons).setContentsMargins(12, 12, 12, 12)
        self.setMinimumWidth(440)
        WheelFilter(self)

    def _apply_overrides(self) -> None:
        overrides, review = self.form.asdict(), self._review
        bands = self._shape[overrides["band_axis"]] if self._shape else review.slide.bands
        try:
            overrides |= {name: parse_metadata_field(name, overrides[name], bands) for name in _PLACEHOLDERS}
        except InputError as error:
            self.message.setText(str(error))
            return
        for name in {"dark", "white"} & set(overrides):
            overrides[name] = None if overrides[name] in (None, Path()) else str(overrides[name].absolute())
        if review.settings.band_axis is None and overrides.get("band_axis") == self._inferred_axis:
            overrides.pop("band_axis", None)
        if (
            self.form["wavelengths_nm"].value == _format_wavelengths(review.settings.wavelengths_nm)
            and bands == review.slide.bands
        ):
            del overrides["wavelengths_nm"]  # The displayed values are rounded.
        if self.session.review is review and overrides != {name: getattr(review.settings, name) for name in overrides}:
            self.session.set_metadata(**overrides)
        self.accept()


def _format_wavelengths(wavelengths: tuple[float, ...] | None) -> str:
    if wavelengths and len(wavelengths) > 2 and np.allclose(np.diff(wavelengths, 2), 0):
        return f"{wavelengths[0]:g}-{wavelengths[-1]:g}"
    return ", ".join(f"{wavelength:g}" for wavelength in wavelengths or ())


def _format_axis_choice(shape: tuple[int, ...], axis: int) -> str:
    rows, columns = np.delete(shape, axis)
    return f"{('First', 'Second', 'Third')[axis]}: {shape[axis]} bands of {rows} × {columns}"
