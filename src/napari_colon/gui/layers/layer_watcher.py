"""Opens the review of a slide that napari's reader or samples menu has added to the viewer."""

from typing import Any

from napari.viewer import Viewer

from napari_colon.application.session import Session
from napari_colon.core.slide import Slide
from napari_colon.gui.layers.managed_layer import is_managed, set_layer_units
from napari_colon.gui.layers.slide_layers import SlideDisplayData, SlideLayers
from napari_colon.gui.support.event_loop import create_deferral_timer


class SlideLayerWatcher:
    """One slide is reviewed at a time. Of several that are added together, only the last keeps its layers."""

    def __init__(self, viewer: Viewer, session: Session, slide_layers: SlideLayers) -> None:
        self._viewer = viewer
        self._session = session
        self._slide_layers = slide_layers
        self._pending_layers = [layer for layer in viewer.layers if _is_new_slide(layer)]
        self._timer = create_deferral_timer(viewer, self.adopt_pending_slide)  # napari adds one layer at a time.
        viewer.layers.events.inserted.connect(self._on_layer_inserted)
        session.poll_requested.connect(self.adopt_pending_slide)
        session.slide_opened.connect(self._remove_superseded_layers)

    @property
    def has_pending_slide(self) -> bool:
        return bool(self._pending_layers)

    def adopt_pending_slide(self) -> None:
        layers = [layer for layer in self._pending_layers if layer in self._viewer.layers]
        self._pending_layers = []
        if not layers:
            return
        session, slide = self._session, layers[-1].metadata["slide"]
        display_data = SlideDisplayData(adopted_layers=[layer for layer in layers if layer.metadata["slide"] is slide])
        if session.location != (slide.path, slide.scene):
            session.adopt_slide(slide, display_data)
            return
        session.cancel_opening()
        if slide.focal_plane == session.slide.focal_plane:
            self._slide_layers.replace_layers(display_data)
        self._remove_superseded_layers()

    def _remove_superseded_layers(self) -> None:
        for layer in list(self._viewer.layers):
            if _is_new_slide(layer) and layer not in self._pending_layers:
                self._viewer.layers.remove(layer)

    def _on_layer_inserted(self, event: Any) -> None:
        if _is_new_slide(event.value):
            set_layer_units(self._viewer, event.value.units[-1])
            self._pending_layers.append(event.value)
            self._timer.start()


def _is_new_slide(layer: Any) -> bool:
    return isinstance(layer.metadata.get("slide"), Slide) and not is_managed(layer)
