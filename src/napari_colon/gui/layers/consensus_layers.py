"""The Consensus and Disagreement layers, which compare the readers' ground truth."""

from collections.abc import Callable
from functools import partial

import numpy as np
from napari.viewer import Viewer

from napari_colon.application.readers import collect_reader_masks
from napari_colon.application.session import Session
from napari_colon.core.agreement import compute_consensus, compute_disagreement
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.layer_data import compute_layer_transform
from napari_colon.gui.layers.managed_layer import ManagedLayer, create_label_colormap
from napari_colon.report.colours import AGREEMENT_COLOURS

CONSENSUS, DISAGREEMENT = "Consensus", "Disagreement"
_SHADE_COUNT = 4
_RENDERERS: dict[str, Callable[[list[np.ndarray]], np.ndarray]] = {
    CONSENSUS: lambda masks: compute_consensus(masks).view(np.uint8),
    DISAGREEMENT: lambda masks: np.ceil(compute_disagreement(masks) * _SHADE_COUNT).astype(np.uint8),
}


class ConsensusLayers:
    def __init__(self, viewer: Viewer, session: Session) -> None:
        self._session = session
        self.enabled_names: set[str] = set()
        self.includes_model = False
        opacities = (0.2 + 0.8 * shade / _SHADE_COUNT for shade in range(1, _SHADE_COUNT + 1))
        shades = create_label_colormap(*((AGREEMENT_COLOURS["under"], opacity) for opacity in opacities))
        colormap = create_label_colormap((AGREEMENT_COLOURS["hit"], 1.0))
        create_layer = partial(ManagedLayer, viewer, session.jobs, "labels", editable=False)
        self._layers = {
            CONSENSUS: create_layer(CONSENSUS, 32, colormap=colormap, opacity=0.5),
            DISAGREEMENT: create_layer(DISAGREEMENT, 34, colormap=shades, opacity=0.8),
        }
        self._job = session.jobs.create_handle("Comparing readers", is_quiet=True)
        session.review_changed.connect(self._on_review_changed)

    def set_options(self, enabled_names: set[str], includes_model: bool) -> None:
        self.enabled_names = enabled_names
        self.includes_model = includes_model
        for name in self._layers.keys() - enabled_names:
            self._layers[name].remove_layer()
        self._on_review_changed(ReviewChange.TRUTH)

    def _on_review_changed(self, change: ReviewChange) -> None:
        review, names = self._session.review, set(self.enabled_names)
        if not change & (ReviewChange.TRUTH | ReviewChange.OUTLINE):
            return
        self._job.cancel_job()
        masks = list(collect_reader_masks(review, self.includes_model).values()) if names else []
        if review and (change & ReviewChange.CONTEXT or len(masks) < 2):
            for managed in self._layers.values():
                managed.clear_data(**compute_layer_transform(review.slide))
        if len(masks) > 1:
            self._job.submit_task(lambda _: {name: _RENDERERS[name](masks) for name in names}, self._show_images)

    def _show_images(self, images: dict[str, np.ndarray]) -> None:
        review = self._session.current_review
        for name, image in images.items():
            self._layers[name].show_data(image, **compute_layer_transform(review.slide, review.current_region.window))
