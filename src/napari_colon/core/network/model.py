"""The bundled model's classification of a slide."""

import hashlib
import time
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from napari_colon.core.classification import (
    BUNDLED_NAME_PREFIX,
    INDETERMINATE,
    Classification,
    Focus,
    Heatmap,
    Preview,
    PreviewListener,
)
from napari_colon.core.network import pooling
from napari_colon.core.network.cell_maps import CLASSES, CellMaps, ScreeningListener, get_cell_maps
from napari_colon.core.network.preprocessing import ModelNotApplicableError, NetworkInput, prepare_network_input
from napari_colon.core.network.runtime import read_weights
from napari_colon.core.network.tiling import CELL
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.slide import Slide, Window

_BENIGN_CAVEAT = (
    "The model was never taught serrated lesions, colitis, lymphoma, or neuroendocrine and signet-ring tumours, "
    "and does not rule them out."
)
_INDETERMINATE_REASONS = {
    "focus": "A focus is too strong to dismiss and too weak to decide the class. Review the foci.",
    "epithelium": "What looks diseased may be stroma or another organ, not colonic epithelium. Review the foci.",
}
_NO_EPITHELIUM = "There is no colonic epithelium to judge: only stroma, fat, lymphoid tissue, debris or another organ."
_MAX_FOCUS_COUNT = 20
_MIN_PREVIEW_INTERVAL_S = 0.5
_MAX_PREVIEW_TIME_FRACTION = 0.05
_MIN_PREVIEW_PIXELS = 2 * 1024**2
"""In the model's pixels. A smaller slide is classified in about `_MIN_PREVIEW_INTERVAL_S`, and gets no preview."""


class BundledModel:
    """Benign, neoplasia or carcinoma, for H&E colon tissue in colour or as a cube with wavelengths."""

    classes: tuple[str, ...] = CLASSES

    @cached_property
    def name(self) -> str:
        """A digest of the weights, so that a stored or cached result identifies the ones that gave it."""
        digest = hashlib.sha256(read_weights("screening") + read_weights("context") + read_weights("scale"))
        return BUNDLED_NAME_PREFIX + digest.hexdigest()[:8]

    def classify(
        self, slide: Slide, progress: Progress = ignore_progress, listener: PreviewListener | None = None
    ) -> Classification:
        progress(0.0)
        try:
            network_input = prepare_classifier_input(slide)
        except ModelNotApplicableError as error:
            return Classification(self.name, remark=str(error), missing=error.missing)
        screening_listener = None
        if listener and np.prod(network_input.shape) >= _MIN_PREVIEW_PIXELS:
            screening_listener = _create_screening_listener(listener, network_input)
        maps = get_cell_maps(slide, network_input, scale_progress(progress, 0.05, 1.0), screening_listener)
        return classify_cells(self.name, maps, network_input)


@cache
def bundled_model() -> BundledModel:
    return BundledModel()


def prepare_classifier_input(slide: Slide) -> NetworkInput:
    """Return the slide's network input. Raise `ModelNotApplicableError` if the slide cannot be classified."""
    network_input = prepare_network_input(slide)
    if error := network_input.scale_error:
        raise ModelNotApplicableError(str(error), error.missing)
    return network_input


def classify_cells(model_name: str, maps: CellMaps, network_input: NetworkInput | None) -> Classification:
    """Return the classification of `maps`. Without `network_input` it has no pixel size, heatmap or foci."""
    result = Classification(model_name)
    if network_input:
        result = replace(
            result, pixel_size_um=network_input.pixel_size_um, pixel_size_source=network_input.pixel_size_source
        )
    if maps.epithelium.sum() < pooling.MIN_EPITHELIUM_AREA:
        return replace(result, remark=_NO_EPITHELIUM)
    candidates = pooling.find_candidates(maps)
    probabilities, threshold, uncertainty_source = pooling.decide_slide(maps, candidates)
    remarks = [
        network_input.scale_warning if network_input else "",
        _describe_worse_foci(candidates, int(probabilities.argmax())),
        "This assumes that the tissue is colon.",
    ]
    if network_input:
        result = replace(
            result, heatmap=_build_heatmap(maps, network_input), foci=_build_foci(candidates, network_input)
        )
    caveats = {"benign": _BENIGN_CAVEAT}
    if uncertainty_source:
        caveats[INDETERMINATE] = _INDETERMINATE_REASONS[uncertainty_source]
    return replace(
        result,
        threshold=threshold,
        probabilities=dict(zip(CLASSES, probabilities.tolist(), strict=True)),
        remark=" ".join(filter(None, remarks)),
        caveats=caveats,
    )


def _create_screening_listener(listener: PreviewListener, network_input: NetworkInput) -> ScreeningListener:
    """Return a listener that sends a preview after the first tile, and then at a limited rate."""
    next_preview_time = time.monotonic()

    def emit_preview(maps: CellMaps) -> None:
        nonlocal next_preview_time
        start_time = time.monotonic()
        if start_time < next_preview_time:
            return
        # Candidates are ranked by their verified area, of which the first pass has none, so all cells count here.
        maps = replace(maps, is_verified=np.ones_like(maps.is_verified))
        preview = Preview(
            _build_heatmap(maps, network_input), _build_foci(pooling.find_candidates(maps), network_input)
        )
        duration = time.monotonic() - start_time
        next_preview_time = start_time + max(_MIN_PREVIEW_INTERVAL_S, duration / _MAX_PREVIEW_TIME_FRACTION)
        listener.on_preview(preview)

    return ScreeningListener(emit_preview, listener.get_priority_window)


def _build_heatmap(maps: CellMaps, network_input: NetworkInput) -> Heatmap:
    block_px = pooling.BLOCK_CELLS * CELL * network_input.reduction
    return Heatmap(CLASSES, pooling.compute_block_probabilities(maps), block_px)


def _build_foci(candidates: list[pooling.Candidate], network_input: NetworkInput) -> tuple[Focus, ...]:
    return tuple(_build_focus(candidate, network_input) for candidate in candidates[:_MAX_FOCUS_COUNT])


def _build_focus(candidate: pooling.Candidate, network_input: NetworkInput) -> Focus:
    window = Window(*(round(cells * CELL * network_input.reduction) for cells in candidate.window))
    return Focus(window.clip_to_shape(network_input.source.shape), CLASSES[candidate.grade], candidate.probability)


def _describe_worse_foci(candidates: list[pooling.Candidate], slide_grade: int) -> str:
    """Describe the foci that are more severe than the slide's class but are too small or uncertain to decide it."""
    grades = [candidate.grade for candidate in candidates if candidate.grade > slide_grade]
    if not grades:
        return ""
    subject = "One small or uncertain region looks"
    if len(grades) > 1:
        subject = f"{len(grades)} small or uncertain regions look"
    return f"{subject} worse than the rest, up to {CLASSES[max(grades)]}."
