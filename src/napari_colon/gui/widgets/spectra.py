"""The Spectra tab: the spectrum under the cursor, and the mean of each mask and class."""

from typing import Any, NamedTuple

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container
from qtpy.QtCore import Qt

from napari_colon.application.jobs import Job
from napari_colon.application.session import Session
from napari_colon.core.optics.spectra import AreaSpectrum, compute_area_spectrum, read_pixel_spectrum
from napari_colon.core.review import Review, ReviewChange
from napari_colon.gui.layers.layer_data import format_band_name
from napari_colon.gui.layers.mouse_events import MouseEvents
from napari_colon.gui.layers.slide_layers import SlideLayers
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_wrapped_label, format_legend
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.widgets.spectra_plot import CURSOR_COLOUR, SpectrumPlot
from napari_colon.report.colours import OUTLINE_COLOUR, TRUTH_COLOUR, assign_class_colours


class _Area(NamedTuple):
    name: str
    colour: str
    mask: np.ndarray
    origin: tuple[int, int]
    cell_px: float = 1.0


def _list_areas(review: Review, with_masks: bool, with_classes: bool) -> list[_Area]:
    """Return the ground truth, the outline and the heatmap's classes that the reader may see."""
    areas = []
    if with_masks and review.region:
        origin = review.region.window.origin
        if review.truth:
            areas.append(_Area("Ground truth", TRUTH_COLOUR, review.truth.mask, origin))
        if review.outline is not None:
            areas.append(_Area("Outline", OUTLINE_COLOUR, review.outline, origin))
    if with_classes and review.displayed_classification and (heatmap := review.displayed_classification.heatmap):
        class_indices = heatmap.class_indices
        for index, (name, colour) in enumerate(assign_class_colours(heatmap.classes).items()):
            areas.append(_Area(f"Blocks of {name}", colour, class_indices == index, heatmap.origin, heatmap.block_px))
    return areas


class SpectraWidget(SessionWidget):
    """Reads no pixels while it is hidden."""

    observed_changes = ReviewChange.TRUTH | ReviewChange.OUTLINE | ReviewChange.CLASSIFICATION

    def __init__(self, session: Session, slide_layers: SlideLayers, mouse_events: MouseEvents) -> None:
        super().__init__(session)
        self._slide_layers = slide_layers
        self._area_job = self.create_job_handle("Averaging spectra")
        self._pixel_job = self.create_job_handle("Reading a spectrum")
        self.plot, self.hint, self.legend = SpectrumPlot(), create_wrapped_label(), create_wrapped_label()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.quantity = ComboBox(choices=["Transmittance", "Absorbance"], tooltip="What the plot's height shows.")
        self.masks = CheckBox(value=True, text="Masks", tooltip="Plot the ground truth and the outline.")
        self.classes = CheckBox(value=True, text="Classes", tooltip="Plot the heatmap's tiles of each class.")
        self.form = Container(widgets=[self.quantity, self.masks, self.classes], layout="horizontal", labels=False)
        self.form.margins = (0, 0, 0, 0)
        create_column(self, self.form.native, self.plot, self.hint, self.legend, spacing=6).addStretch()

        self._axes_key: tuple[Any, ...] = ()
        self._pending_position: tuple[int, int] | None = None
        self.form.changed.connect(self.refresh_view)
        self.plot.band_selected.connect(self._on_band_selected)
        connect_while_alive(mouse_events.hovered, self._on_hovered)
        connect_while_alive(slide_layers.band_changed, self._show_band)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.refresh_view()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._area_job.cancel_job()
        self.legend.clear()

    def refresh_view(self) -> None:
        review = self.session.review
        self.plot.setVisible(review is not None)
        if review is None:
            self.hint.setText("Open a slide, then point at it to see the spectrum there.")
            return
        if not self.isVisible():
            self._axes_key = ()  # Release the slide, and force new axes when the tab is next shown.
            return
        slide, areas = review.slide, _list_areas(review, self.masks.value, self.classes.value)
        absorbance = self.quantity.value == "Absorbance"
        if self._axes_key != (axes_key := (slide, absorbance, review.reader, review.is_blinded)):
            self._axes_key = axes_key
            self.plot.set_axes(slide, absorbance)
            self._show_areas([])
        self._show_band(self._slide_layers.band)

        def measure_areas(job: Job) -> list[tuple[_Area, AreaSpectrum]]:
            measurements = []
            for index, area in enumerate(areas):
                job.report_progress(index / len(areas))
                if spectrum := compute_area_spectrum(slide, area.mask, area.origin, area.cell_px, absorbance):
                    measurements.append((area, spectrum))
            return measurements

        self._area_job.submit_task(measure_areas, self._show_areas)

    def _show_areas(self, measurements: list[tuple[_Area, AreaSpectrum]]) -> None:
        self.plot.set_areas((spectrum, area.colour) for area, spectrum in measurements)
        size = self.session.slide.pixel_size_um
        lines = [format_legend({"Under the cursor": CURSOR_COLOUR})]
        for area, spectrum in measurements:
            extent = f"{spectrum.area_px * size**2:,.0f} µm²" if size else f"{spectrum.area_px:,.0f} pixels"
            lines.append(format_legend({f"{area.name}: {extent}": area.colour}))
        footnote = (
            "Lines are means, and shades ± SD." if measurements else "Classify, outline or draw to add mean spectra."
        )
        self.legend.setText("<br>".join([*lines, footnote]))

    def _show_band(self, band: int) -> None:
        self.plot.set_band(band)
        slide = self.session.slide
        band_name = format_band_name(slide, min(band, slide.bands - 1))
        self.hint.setText(f"The dotted line marks {band_name}. Click the plot to see a band.")

    def _on_band_selected(self, band: int) -> None:
        self._slide_layers.set_band(band)
        self._show_band(band)

    def _on_hovered(self, row: float, column: float) -> None:
        if self.isVisible():
            self._pending_position = round(row), round(column)
            self._read_pending_spectrum()

    def _read_pending_spectrum(self, spectrum: np.ndarray | None = None) -> None:
        """Display `spectrum`, then read the latest cursor position. Reads are serial, because a file may be slow."""
        if spectrum is not None:
            self.plot.set_cursor_spectrum(spectrum)
        if self._pending_position and not self._pixel_job.is_running:
            slide, position, self._pending_position = self.session.slide, self._pending_position, None
            self._pixel_job.submit_task(lambda _: read_pixel_spectrum(slide, *position), self._read_pending_spectrum)
