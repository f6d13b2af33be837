"""The style of plots, and rendering them on a worker thread."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel

BACKGROUND_COLOUR, FOREGROUND_COLOUR = "#1b1d22", "#d8dade"
"""Dark in both themes, like napari's canvas: the class colours and the white of ground truth need it."""

PLOT_WIDTH = 336


def style_axes(axes: Axes) -> Axes:
    axes.set_facecolor(BACKGROUND_COLOUR)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FOREGROUND_COLOUR)
    axes.tick_params(colors=FOREGROUND_COLOUR, labelsize=8)
    return axes


def render_figure(figure: Figure, pixel_ratio: float) -> np.ndarray:
    """Return `figure` as RGBA pixels, `PLOT_WIDTH * pixel_ratio` wide. Any thread may call this."""
    figure.set_dpi(PLOT_WIDTH * pixel_ratio / figure.get_figwidth())
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def show_pixels(label: QLabel, pixels: np.ndarray | None) -> None:
    """Display the result of `render_figure` in `label`, or hide `label` if `pixels` is None."""
    label.setVisible(pixels is not None)
    if pixels is not None:
        height, width, _ = pixels.shape
        pixmap = QPixmap.fromImage(QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy())
        pixmap.setDevicePixelRatio(width / PLOT_WIDTH)
        label.setPixmap(pixmap)
