"""One image layer for each band of the open slide."""

from functools import partial

from napari.viewer import Viewer

from napari_colon.application.jobs import JobScope
from napari_colon.application.session import Session
from napari_colon.gui.layers.layer_data import LayerData, create_split_layer_data
from napari_colon.gui.layers.managed_layer import ManagedLayer

_RANK = 5


class BandLayers:
    def __init__(self, viewer: Viewer, session: Session) -> None:
        self._viewer = viewer
        self._session = session
        self._layers: list[ManagedLayer] = []
        self._read_job = session.jobs.create_handle("Splitting the bands", JobScope.SLIDE)
        session.slide_opened.connect(self.remove_layers)
        session.slide_reopened.connect(self.remove_layers)

    def toggle_layers(self) -> None:
        """Add the layers, of which only the middle one is visible, or remove them if they exist."""
        if self._layers:
            self.remove_layers()
        else:
            slide = self._session.slide
            self._read_job.submit_task(lambda _: create_split_layer_data(slide), self._add_layers)

    def remove_layers(self) -> None:
        for managed in self._layers:
            managed.creation_job.cancel_job()
            managed.remove_layer()
        self._layers = []

    def _add_layers(self, layers: list[LayerData]) -> None:
        for index, (data, options, kind) in enumerate(layers):
            managed = ManagedLayer(self._viewer, self._session.jobs, kind, options["name"], _RANK)
            managed.schedule_update(partial(managed.show_data, data, visible=index == len(layers) // 2, **options))
            self._layers.append(managed)
