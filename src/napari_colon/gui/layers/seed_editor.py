"""Seeds and start curves, and the mouse tools that edit them."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.viewer import Viewer
from skimage.measure import points_in_poly

from napari_colon.application.history import SEEDS_FIELD, UndoHistory
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import Tool, ToolController
from napari_colon.core.review import GLAND, NOT_GLAND, ReviewChange, Seeds
from napari_colon.gui.layers.geometry import compute_line_width, convert_to_vectors, create_rectangle
from napari_colon.gui.layers.layer_data import compute_layer_transform
from napari_colon.gui.layers.managed_layer import ManagedLayer
from napari_colon.gui.layers.mask_editor import bind_undo_keys
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.report.colours import OUTLINE_COLOUR

_KINDS = {"gland": GLAND, "not_gland": NOT_GLAND}
_COLOURS = {GLAND: OUTLINE_COLOUR, NOT_GLAND: "#000000"}
_SYMBOLS = {GLAND: "disc", NOT_GLAND: "square"}
_PICK_RADIUS_PX = 9
"""The maximum distance from a click to the seed that it picks, in screen pixels."""
_RIGHT_BUTTON = 2


class SeedEditor:
    """Registers the tools seed.gland, seed.not_gland, seed.lasso and seed.box.

    With any of them, dragging moves a seed and a right click removes it. napari's own point tools also work.
    """

    def __init__(
        self,
        viewer: Viewer,
        session: Session,
        history: UndoHistory,
        tools: ToolController,
        viewport: ViewportController,
    ) -> None:
        self._session = session
        self._history = history
        self._viewport = viewport
        create_layer = partial(ManagedLayer, viewer, session.jobs)
        self.points = create_layer("points", "Seeds", 70, border_color="white", border_width=0.15)
        self.starts = create_layer("vectors", "Start outlines", 60, edge_color="black", vector_style="line")
        self.mode = "gland"
        self._kinds = Seeds().kinds
        for mode in (*_KINDS, "lasso", "box"):
            tool = Tool(partial(self._activate_mode, mode), partial(self._is_mode_active, mode))
            tools.register_tool(f"seed.{mode}", tool)
        self.points.created.connect(self._on_layer_created)
        session.review_changed.connect(self._on_review_changed)

    def _activate_mode(self, mode: str) -> None:
        self.mode = mode
        self._show_seeds()
        self.points.activate_layer()
        self.points.layer.mode = "pan_zoom"

    def _is_mode_active(self, mode: str) -> bool:
        return self.points.is_active and self.mode == mode

    def _store_seeds(self, seeds: Seeds, merge_key: Hashable = None) -> None:
        with self._history.record_edit(SEEDS_FIELD, merge_key):
            self._session.current_review.set_seeds(seeds)

    def _store_starts(self, starts: tuple[np.ndarray, ...]) -> None:
        with self._history.record_edit(SEEDS_FIELD):
            self._session.current_review.set_starts(starts)

    def _on_layer_created(self, layer: Any) -> None:
        layer.canvas_size_limits = (9, 13)
        bind_undo_keys(layer, self._history)
        layer.mouse_drag_callbacks.append(self._on_mouse_pressed)
        layer.events.features.connect(self._on_layer_edited)  # unlike `data`, napari also sends it during a drag

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.SEEDS:
            region = self._session.current_review.region
            if region and (len(region.seeds) or self.points.layer is not None):
                self.points.schedule_update(self._show_seeds)
            else:
                self.points.clear_data(**compute_layer_transform(self._session.slide))
            self._show_starts(region.starts if region else ())

    def _show_seeds(self) -> None:
        region, layer = self._session.current_review.current_region, self.points.layer
        seeds = region.seeds
        if layer is not None and len(layer.data) != len(seeds):
            layer.selected_data = set()
        is_unmoved = layer is not None and np.array_equal(layer.data, seeds.points)
        options = compute_layer_transform(self._session.slide, region.window)
        if len(seeds) and (
            layer is None or len(layer.data) != len(seeds) or not np.array_equal(self._kinds, seeds.kinds)
        ):
            kinds = seeds.kinds.tolist()
            options |= {"face_color": [_COLOURS[kind] for kind in kinds], "symbol": [_SYMBOLS[kind] for kind in kinds]}
            options |= {"size": 6 * compute_line_width(region.shape)}
        self._kinds = seeds.kinds
        self.points.show_data(layer.data if is_unmoved else seeds.points.copy(), **options)

    def _show_starts(self, starts: tuple[np.ndarray, ...]) -> None:
        review = self._session.current_review
        transform = compute_layer_transform(self._session.slide, review.region.window if review.region else None)
        if starts:
            self.starts.show_data(
                convert_to_vectors(starts), edge_width=compute_line_width(review.current_region.shape), **transform
            )
        else:
            self.starts.clear_data(**transform)

    def _on_layer_edited(self) -> None:
        """Store the edits that napari's own point tools made to the layer."""
        review, points = self._session.current_review, np.array(self.points.layer.data, float)
        if self.points.is_updating or review.region is None or review.is_blinded:
            return
        previous = review.region.seeds
        if len(points) == len(previous):
            kinds = previous.kinds
        else:
            kind_by_point = dict(zip(map(tuple, previous.points), previous.kinds, strict=True))
            kinds = np.array(
                [kind_by_point.get(tuple(point), _KINDS.get(self.mode, GLAND)) for point in points], np.uint8
            )
        if not np.array_equal(points, previous.points):
            is_move = len(points) == len(previous)
            merge_key = frozenset(self.points.layer.selected_data) if is_move else None
            self._store_seeds(previous.replace_points(points, kinds), merge_key)

    def _on_mouse_pressed(self, layer: Any, event: Any) -> Iterator[None]:
        review = self._session.current_review
        if layer.mode != "pan_zoom" or review.region is None or review.is_blinded:
            return
        seeds, point = review.region.seeds, self._get_region_point(event)
        distances = np.linalg.norm(seeds.points - point, axis=1) * self._viewport.zoom
        seed_index = int(distances.argmin()) if len(seeds) and distances.min() <= _PICK_RADIUS_PX else None
        if event.button == _RIGHT_BUTTON:
            event.handled = True
            self._remove_at(seed_index, point)
        elif seed_index is not None:
            yield from self._drag_seed(seed_index, event)
        elif self.mode in _KINDS:
            yield from self._add_seed(event)
        else:
            yield from self._draw_start_curve(event)

    def _get_region_point(self, event: Any) -> np.ndarray:
        origin = self._session.current_review.current_region.window.origin
        return self._viewport.convert_to_pixels(event.position) - origin

    def _remove_at(self, seed_index: int | None, point: np.ndarray) -> None:
        review = self._session.current_review
        region = review.current_region
        if seed_index is not None:
            self._store_seeds(region.seeds.select_points(np.arange(len(region.seeds)) != seed_index))
        elif len(remaining := [curve for curve in region.starts if not points_in_poly([point], curve)[0]]) < len(
            region.starts
        ):
            self._store_starts(tuple(remaining))

    def _add_seed(self, event: Any) -> Iterator[None]:
        review, point, press_position = self._session.current_review, self._get_region_point(event), np.array(event.pos)
        yield
        while event.type == "mouse_move":  # a drag pans the view
            if np.linalg.norm(event.pos - press_position) > _PICK_RADIUS_PX / 2:
                return
            yield
        region = review.current_region
        if np.all((point >= -0.5) & (point < np.array(region.shape) - 0.5)):
            kinds = np.append(region.seeds.kinds, np.uint8(_KINDS[self.mode]))
            self._store_seeds(region.seeds.replace_points(np.vstack([region.seeds.points, point]), kinds))

    def _drag_seed(self, seed_index: int, event: Any) -> Iterator[None]:
        review = self._session.current_review
        self.points.layer.selected_data = {seed_index}
        drag_id = object()
        region = review.current_region
        event.handled = True
        yield
        while event.type == "mouse_move" and self._session.review is review:
            event.handled = True
            points = region.seeds.points.copy()
            points[seed_index] = np.clip(self._get_region_point(event), 0, np.array(region.shape) - 1)
            self._store_seeds(region.seeds.replace_points(points, region.seeds.kinds), merge_key=drag_id)
            yield

    def _draw_start_curve(self, event: Any) -> Iterator[None]:
        review, path = self._session.current_review, [self._get_region_point(event)]
        starts, curve = review.current_region.starts, np.array(path)
        event.handled = True
        yield
        while event.type == "mouse_move" and self._session.review is review:
            event.handled = True
            path.append(self._get_region_point(event))
            curve = create_rectangle(*path[0], *path[-1]) if self.mode == "box" else np.array(path)
            self._show_starts((*starts, curve))
            yield
        if len(curve) >= 3 and np.ptp(curve, axis=0).min() * self._viewport.zoom > _PICK_RADIUS_PX:
            self._store_starts((*starts, curve))
        else:
            self._on_review_changed(ReviewChange.SEEDS)
