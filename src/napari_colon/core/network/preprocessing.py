"""Decide whether the bundled model applies to a slide, and at what scale and exposure it reads the slide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np

from napari_colon.core.classification import MissingMetadata
from napari_colon.core.network.normalisation import GLASS_DENSITY, Exposure, find_overlays, measure_exposure
from napari_colon.core.network.pixel_size import PATCH, estimate_size, predict_scale
from napari_colon.core.optics import can_unmix, stain_fit, true_colour
from napari_colon.core.optics.colour import OVERVIEW_PIXELS
from napari_colon.core.optics.region_reader import resize_image, scale_shape
from napari_colon.core.optics.tissue import find_tissue_and_ink
from napari_colon.core.slide import Slide, TissueLabel, Window

MODEL_UM = 1.5
"""The pixel size of the training fields."""
MAX_PIXEL_SIZE_UM = 3.0
MIN_SIDE = 64
"""In the model's pixels."""

_RESAMPLING_TOLERANCE = 1.25
"""An estimated size within this factor of `MODEL_UM` is not resampled: the estimate is no more precise."""
_TRAINED_SCALE_RANGE = 1.5
_MAX_SIZE_DISAGREEMENT = _TRAINED_SCALE_RANGE**2
_PATCH_COUNT = 16
_QUICK_PATCH_COUNT = 4
"""A field's pixel size is first estimated from this many patches at each reduction, with stricter limits."""
_QUICK_MARGIN_FACTOR = 2.0
_QUICK_MIN_TISSUE_FRACTION = 0.8
_MIN_OVERVIEW_OVERSAMPLING = 2
"""A patch is cut from the overview, not read again, if that has this many pixels along each of the patch's."""


class ModelNotApplicableError(Exception):
    """The bundled model cannot read the slide. `missing` names the metadata that would resolve this, if any."""

    def __init__(self, reason: str, missing: MissingMetadata | None = None) -> None:
        super().__init__(reason)
        self.missing = missing


class _Scale(NamedTuple):
    analysis_um: float
    """The pixel size by which the slide is resampled."""
    warning: str = ""
    is_reliable: bool = True


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """A slide at the model's scale and exposure."""

    source: Slide
    shape: tuple[int, int]
    """In the model's pixels."""
    exposure: Exposure
    tissue: np.ndarray
    """A coarse mask of the whole slide. It includes pen marks, so that tissue mistaken for ink is still read."""
    nuclear_staining: np.ndarray
    """The darkness of tissue in the red channel, which haematoxylin absorbs, at the shape of `tissue`; 0 elsewhere."""
    pixel_size_um: float
    pixel_size_source: Literal["user", "file", "estimate"]
    scale_warning: str
    """What the reader must know about the pixel size; empty if nothing."""
    scale_error: ModelNotApplicableError | None
    """What forbids a classification but not an outline, which the reader can check by eye."""

    @property
    def reduction(self) -> float:
        """The number of the slide's pixels along one of the model's."""
        return max(self.source.shape) / max(self.shape)

    def has_tissue(self, window: Window) -> bool:
        return bool(self.tissue[rescale_window(window, self.shape, self.tissue.shape).slices].any())

    def find_tissue_bounds(self, window: Window) -> Window:
        """Return a window that contains all the tissue of `window`. It may exceed it by one pixel of `tissue`."""
        coarse = rescale_window(window, self.shape, self.tissue.shape)
        left, top, width, height = cv2.boundingRect(self.tissue[coarse.slices].astype(np.uint8))
        return rescale_window(
            Window(coarse.top + top, coarse.left + left, height, width), self.tissue.shape, self.shape
        )

    def estimate_suspicion(self, window: Window) -> float:
        """Return a score that orders windows before any network reads them: neoplasia has crowded, dark nuclei."""
        staining = self.nuclear_staining[rescale_window(window, self.shape, self.tissue.shape).slices]
        return float(np.percentile(staining, 90))

    def read_window(self, window: Window, multiple: int) -> np.ndarray:
        """Return (3, row, column) input for `window`, in the model's pixels, mirrored out to a `multiple` of pixels."""
        source_window = rescale_window(window, self.shape, self.source.shape)
        image = true_colour(self.source, (window.height, window.width), source_window)
        padding = 0, -window.height % multiple, 0, -window.width % multiple
        return self.exposure.normalise_image(cv2.copyMakeBorder(image, *padding, cv2.BORDER_REFLECT))


def prepare_network_input(slide: Slide) -> NetworkInput:
    """Return the slide's cached input, or raise `ModelNotApplicableError`, which is cached too."""

    def build_input_or_error() -> NetworkInput | ModelNotApplicableError:
        try:
            return _build_input(slide)
        except ModelNotApplicableError as error:
            return error.with_traceback(None)  # The traceback would keep the overview in memory.

    result = slide.cache.get_or_compute("network input", build_input_or_error)
    if isinstance(result, ModelNotApplicableError):
        raise ModelNotApplicableError(str(result), result.missing)
    return result


def _check_bands(slide: Slide) -> None:
    if min(slide.shape) < MIN_SIDE:
        raise ModelNotApplicableError(f"The slide is too small to judge: {slide.shape[0]} x {slide.shape[1]} pixels.")
    if can_unmix(slide):
        return
    if slide.bands < 3:
        raise ModelNotApplicableError(
            "The model needs colour or at least three bands, to tell haematoxylin from eosin."
        )
    if slide.wavelengths_nm is None:
        raise ModelNotApplicableError("The cube has no wavelengths. Give their range.", "wavelengths")
    if stain_fit(slide) is None:
        reason = "The cube's usable bands cannot tell haematoxylin from eosin; it needs about 500-650 nm."
        raise ModelNotApplicableError(reason)
    raise ModelNotApplicableError("The spectra are not those of haematoxylin and eosin.")


def _build_input(slide: Slide) -> NetworkInput:
    _check_bands(slide)
    overview_reduction = max(1.0, np.sqrt(slide.shape[0] * slide.shape[1] / OVERVIEW_PIXELS))
    overview = true_colour(slide, scale_shape(slide.shape, overview_reduction))
    overview_slide = Slide(np.moveaxis(overview, -1, 0))
    # Where the overview is the whole image, it is not unmixed or decoded again.
    source = overview_slide if overview_reduction == 1 else slide
    tissue, is_ink = find_tissue_and_ink(overview)
    # `true_colour` has rendered the pixels that a reader excluded as glass.
    is_added = slide.sample_tissue_correction((overview.shape[0], overview.shape[1])) == TissueLabel.INCLUDED
    tissue |= is_added
    is_ink &= ~is_added
    inkless_tissue = tissue & ~is_ink
    if np.count_nonzero(inkless_tissue) * overview_reduction**2 < PATCH**2 / 4:
        raise ModelNotApplicableError("No tissue was found.")
    is_valid = ~is_ink & ~find_overlays(overview)
    exposure = measure_exposure(overview, is_valid)
    if not _has_h_and_e_colours(overview, inkless_tissue & is_valid, exposure):
        raise ModelNotApplicableError("The colours are not those of haematoxylin and eosin.")

    coverage = inkless_tissue.astype(np.float32)

    def read_patches(reduction: float, max_count: int) -> np.ndarray:
        if reduction >= _MIN_OVERVIEW_OVERSAMPLING * overview_reduction:
            return _read_patches(overview_slide, coverage, exposure, reduction / overview_reduction, max_count)
        return _read_patches(source, coverage, exposure, reduction, max_count)

    scale = _determine_scale(slide, read_patches)
    reduction = MODEL_UM / scale.analysis_um
    if slide.pixel_size_um is None and 1 / _RESAMPLING_TOLERANCE < reduction < _RESAMPLING_TOLERANCE:
        reduction = 1.0
    shape = scale_shape(slide.shape, max(reduction, MODEL_UM / MAX_PIXEL_SIZE_UM))
    return NetworkInput(
        source=source,
        shape=shape,
        exposure=exposure,
        tissue=tissue,
        nuclear_staining=(255 - overview[..., 0]) * inkless_tissue,
        pixel_size_um=slide.pixel_size_um or scale.analysis_um,
        pixel_size_source=slide.pixel_size_source if slide.pixel_size_um else "estimate",
        scale_warning=scale.warning,
        scale_error=_find_scale_error(scale, shape, is_stated=bool(slide.pixel_size_um)),
    )


def _determine_scale(slide: Slide, read_patches: Callable[[float, int], np.ndarray]) -> _Scale:
    """Check the stated pixel size against the tissue, or estimate it. Raise if the image is not tissue."""
    stated_um = slide.pixel_size_um
    max_reduction = min(slide.shape) / PATCH
    if stated_um:
        reduction = min(MODEL_UM / stated_um, max_reduction)
        prediction = predict_scale(read_patches(reduction, _PATCH_COUNT), reduction)
        expected_um = stated_um * reduction
        agreement = prediction.sum_probabilities(expected_um / 1.4, expected_um * 1.4)
        if agreement > 0.3 and prediction.tissue_fraction >= 0.5 and reduction >= 1:
            return _Scale(stated_um)

    reductions = 2 ** np.arange(0, np.log2(min(max_reduction, 32)) + 1e-9, 0.5)
    if not stated_um and np.prod(slide.shape) <= OVERVIEW_PIXELS:
        predictions = [
            predict_scale(read_patches(reduction, _QUICK_PATCH_COUNT), reduction) for reduction in reductions
        ]
        estimate = estimate_size(predictions, min(slide.shape), _QUICK_MARGIN_FACTOR)
        if (
            estimate.is_reliable
            and max(prediction.tissue_fraction for prediction in predictions) >= _QUICK_MIN_TISSUE_FRACTION
        ):
            return _Scale(estimate.size_um)

    predictions = [predict_scale(read_patches(reduction, _PATCH_COUNT), reduction) for reduction in reductions]
    estimate = estimate_size(predictions, min(slide.shape))
    if max(prediction.tissue_fraction for prediction in predictions) < 0.5:
        raise ModelNotApplicableError("No epithelium or other cellular tissue can be recognised in the image.")
    if not stated_um:
        warning = "" if estimate.is_reliable else "The pixel size cannot be told from the tissue. Give it."
        return _Scale(estimate.size_um, warning, estimate.is_reliable)

    disagreement = max(estimate.size_um / stated_um, stated_um / estimate.size_um)
    if disagreement <= _TRAINED_SCALE_RANGE or not estimate.is_reliable:
        return _Scale(stated_um)
    warning = f"The tissue looks like {estimate.size_um:.2g} µm a pixel, not {stated_um:.3g}. Check the pixel size."
    if disagreement <= _MAX_SIZE_DISAGREEMENT:  # whichever is right, their geometric mean is within the trained range
        return _Scale(float(np.sqrt(stated_um * estimate.size_um)), warning)
    return _Scale(estimate.size_um, warning, is_reliable=False)


def _find_scale_error(scale: _Scale, shape: tuple[int, int], is_stated: bool) -> ModelNotApplicableError | None:
    if not scale.is_reliable:
        return ModelNotApplicableError(scale.warning, "pixel_size")
    missing: MissingMetadata | None = None if is_stated else "pixel_size"
    prefix = f"At {'' if is_stated else 'an estimated '}{scale.analysis_um:.2g} µm a pixel"
    if scale.analysis_um > MAX_PIXEL_SIZE_UM:
        reason = f"{prefix} the cells cannot be seen; the model needs {MAX_PIXEL_SIZE_UM:g} µm or finer."
        return ModelNotApplicableError(reason, missing)
    if min(shape) < MIN_SIDE:
        reason = f"{prefix} the field is too small: under {MIN_SIDE * MODEL_UM:.0f} µm across."
        return ModelNotApplicableError(reason, missing)
    return None


def _has_h_and_e_colours(image: np.ndarray, mask: np.ndarray, exposure: Exposure) -> bool:
    """Both stains absorb more green than blue, unlike DAB and grey images."""
    indices = np.flatnonzero(mask)
    if not len(indices):
        return False
    density = exposure.compute_density(image.reshape(1, -1, 3).take(indices[:: 1 + len(indices) // 20_000], axis=1))[0]
    red, green, blue = density[density.mean(axis=1) > GLASS_DENSITY].T
    if len(green) < 2:
        return False
    total = red + green + blue
    # The slope of the colour against the density does not depend on the white point, which may be misjudged.
    covariance = np.cov(total, green - blue)
    return bool(((green - blue) / total > 0.01).mean() > 0.5 or covariance[0, 1] > 0.02 * covariance[0, 0])


def _read_patches(
    source: Slide, tissue: np.ndarray, exposure: Exposure, reduction: float, max_count: int
) -> np.ndarray:
    """Return at most `max_count` patches from the grid cells that hold the most tissue, spread over the slide."""
    side = max(round(PATCH * reduction), 1)
    grid = [min(-(-size // side), coarse) for size, coarse in zip(source.shape, tissue.shape, strict=True)]
    coverage = resize_image(tissue, (grid[0], grid[1]))
    cells = np.argwhere(coverage >= 0.75 * coverage.max())
    cells = cells[np.unique(np.linspace(0, len(cells) - 1, _PATCH_COUNT).astype(int))]
    patches = []
    for cell in cells[np.unique(((np.arange(max_count) + 0.5) * len(cells) / max_count).astype(int))]:
        top, left = np.clip((cell + 0.5) * source.shape / grid - side / 2, 0, np.subtract(source.shape, side))
        image = true_colour(source, (PATCH, PATCH), Window(int(top), int(left), side, side))
        patches.append(exposure.normalise_image(image))
    return np.stack(patches)


def rescale_window(window: Window, old_shape: tuple[int, ...], new_shape: tuple[int, ...]) -> Window:
    """Return the window of an image of `new_shape` that covers `window` of the same image at `old_shape`."""
    (top, bottom), (left, right) = (
        (span.start * new_size // old_size, -(-span.stop * new_size // old_size))
        for span, old_size, new_size in zip(window.slices, old_shape, new_shape, strict=True)
    )
    return Window(top, left, bottom - top, right - left)
