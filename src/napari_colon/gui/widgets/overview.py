"""The overview inset: the whole slide, the viewport, and the area viewed at 10x or more."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPen, QPixmap, QPolygonF

from napari_colon.application.jobs import JobScope
from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange, compute_coverage_cell_px
from napari_colon.core.slide import Slide
from napari_colon.gui.layers.layer_data import render_overview
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.gui.support.base_widgets import SessionWidget, convert_to_pixmap
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.report.colours import convert_to_rgba

_LONG_SIDE = 180
_COVERAGE_RGBA = convert_to_rgba("#00a0a0", 0.5)


class Overview(SessionWidget):
    observed_changes = ReviewChange.COVERAGE

    def __init__(self, session: Session, viewport: ViewportController) -> None:
        super().__init__(session)
        self._viewport = viewport
        self._slide: Slide | None = None
        self._image = QPixmap()
        self._coverage = QPixmap()
        self._scale = 1.0
        self._job = self.create_job_handle("Drawing the overview", JobScope.SLIDE)
        self.setToolTip("Click or drag to move. The shaded area is what you have seen at 10× or more.")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        connect_while_alive(viewport.changed, self._on_camera_moved)

    def refresh_view(self) -> None:
        review = self.session.current_review
        if (slide := review.slide) is not self._slide:
            self._slide = slide
            self._image = QPixmap()
            self._scale = _LONG_SIDE / max(slide.shape)
            self.setFixedSize(*(max(round(side * self._scale), 1) for side in slide.shape[::-1]))
            self._job.submit_task(lambda _: render_overview(slide, 2 * _LONG_SIDE), self._on_image_rendered)
        self._coverage = convert_to_pixmap(review.coverage[..., None] * _COVERAGE_RGBA)
        self.update()

    def paintEvent(self, _: object) -> None:
        if self._slide is None:
            return
        painter = QPainter(self)
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.fillRect(self.rect(), QColor("white"))
        painter.drawPixmap(self.rect(), self._image)
        cell_size = compute_coverage_cell_px(self._slide.shape) * self._scale
        grid = QRectF(self._coverage.rect())
        painter.drawPixmap(QRectF(0, 0, grid.width() * cell_size, grid.height() * cell_size), self._coverage, grid)
        corners = (self._viewport.current_viewport.corners + 0.5) * self._scale
        polygon = QPolygonF([QPointF(column, row) for row, column in corners.tolist()])
        for colour, width in ("white", 4), ("black", 2):
            painter.setPen(QPen(QColor(colour), width))
            painter.drawPolygon(polygon)
        painter.drawRect(self.rect())
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._slide:
            position = np.array([event.pos().y(), event.pos().x()]) / self._scale
            self._viewport.centre_on(position.clip(0, self._slide.shape))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def _on_image_rendered(self, image: np.ndarray) -> None:
        self._image = convert_to_pixmap(image)
        self.update()

    def _on_camera_moved(self) -> None:
        self.update()
