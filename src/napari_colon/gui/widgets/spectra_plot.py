"""The plot of the Spectra tab."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtCore import Qt, Signal

from napari_colon.core.optics.spectra import AreaSpectrum
from napari_colon.core.optics.stains import compute_optical_density
from napari_colon.core.slide import Slide
from napari_colon.gui.support.plots import BACKGROUND_COLOUR, FOREGROUND_COLOUR, style_axes

CURSOR_COLOUR = "#ff7ad9"


class SpectrumPlot(FigureCanvasQTAgg):
    """The cursor's spectrum and the band marker are blitted onto a cached background."""

    band_selected = Signal(int)
    """Carries the band nearest to a click."""

    def __init__(self) -> None:
        super().__init__(Figure(facecolor=BACKGROUND_COLOUR))
        self.setFixedHeight(270)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setToolTip("Click to show that band.")
        self.axes = style_axes(self.figure.add_axes((0.15, 0.16, 0.81, 0.8)))
        (self.cursor_line,) = self.axes.plot([], [], color=CURSOR_COLOUR, linewidth=1.8, markersize=4, animated=True)
        self.band_line = self.axes.axvline(0, color=FOREGROUND_COLOUR, linewidth=0.8, linestyle=":", animated=True)
        self._positions, self._order = np.zeros(1), np.zeros(1, int)
        self._absorbance = False
        self._areas: list[Any] = []
        self._background: Any = None
        self.mpl_connect("draw_event", self._on_draw)
        self.mpl_connect("button_press_event", self._on_mouse_pressed)

    def set_axes(self, slide: Slide, absorbance: bool) -> None:
        """Prepare for a slide's bands, with no spectra yet."""
        has_wavelengths = slide.wavelengths_nm is not None
        self._positions = np.arange(1.0, slide.bands + 1) if slide.wavelengths_nm is None else slide.wavelengths_nm
        self._order, self._absorbance = np.argsort(self._positions), absorbance
        margin = max(0.02 * np.ptp(self._positions), 0.3)
        self.axes.set(xlim=(self._positions.min() - margin, self._positions.max() + margin))
        self.axes.set(ylim=(-0.05, 1.8) if absorbance else (0, 1.1))
        self.axes.set_xlabel(
            "Wavelength (nm)" if has_wavelengths else "" if slide.is_rgb else "Band",
            color=FOREGROUND_COLOUR,
            fontsize=8,
        )
        self.axes.set_ylabel("Absorbance" if absorbance else "Transmittance", color=FOREGROUND_COLOUR, fontsize=8)
        self.axes.set_xscale("linear")  # drops the last slide's ticks
        self.axes.locator_params("x", nbins=6, integer=True, min_n_ticks=1)
        if slide.is_rgb:
            self.axes.set_xticks(self._positions, ["red", "green", "blue"])
        self.cursor_line.set(data=([], []), marker="o" if slide.bands <= 8 else "")
        self.set_areas([])

    def set_areas(self, areas: Iterable[tuple[AreaSpectrum, str]]) -> None:
        """Draw each spectrum's mean ± SD in its colour."""
        while self._areas:
            self._areas.pop().remove()
        positions = self._positions[self._order]
        for (mean, sd, _), colour in areas:
            low, middle, high = (values[self._order] for values in (mean - sd, mean, mean + sd))
            self._areas.append(self.axes.fill_between(positions, low, high, color=colour, alpha=0.15, linewidth=0))
            self._areas += self.axes.plot(positions, middle, color=colour, linewidth=1.4, marker="_" * (len(mean) == 1))
        self._background = None
        self.draw_idle()

    def set_cursor_spectrum(self, transmittance: np.ndarray) -> None:
        values = compute_optical_density(transmittance) if self._absorbance else transmittance
        self.cursor_line.set_data(self._positions[self._order], values[self._order])
        self._draw_overlays()

    def set_band(self, band: int) -> None:
        self.band_line.set_xdata([self._positions[min(band, len(self._positions) - 1)]] * 2)
        self._draw_overlays()

    def _on_draw(self, _: Any) -> None:
        self._background = self.copy_from_bbox(self.figure.bbox)
        self._draw_overlays()

    def _draw_overlays(self) -> None:
        if self._background is not None:
            self.restore_region(self._background)
            self.axes.draw_artist(self.band_line)
            self.axes.draw_artist(self.cursor_line)
            self.update()

    def _on_mouse_pressed(self, event: Any) -> None:
        if event.inaxes:
            self.band_selected.emit(int(np.abs(self._positions - event.xdata).argmin()))
