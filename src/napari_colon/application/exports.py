"""Outlines, heatmaps and case reports as files. Writers are imported on first use, and run on any thread."""

from os import PathLike
from pathlib import Path

import numpy as np

from napari_colon.application.models import classify_scene, load_cached_model
from napari_colon.core.classification import Heatmap
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.review import Review
from napari_colon.core.slide import Slide, Window
from napari_colon.report.colours import OUTLINE_COLOUR, assign_class_colours

REPORT_FORMATS = {"Web page": ".html", "PDF": ".pdf"}
"""The suffix of each report format, by display name."""


def list_mask_formats() -> dict[str, str]:
    """Return the suffix of each format that `save_mask` writes, by display name."""
    from napari_colon.io.export import EXPORT_FORMATS

    return {entry.name: entry.suffixes[0] for entry in EXPORT_FORMATS if entry.can_write_labels}


def list_heatmap_formats() -> dict[str, str]:
    """Return the suffix of each format that `save_heatmap` writes, by display name."""
    from napari_colon.io.export import EXPORT_FORMATS

    return {entry.name: entry.suffixes[0] for entry in EXPORT_FORMATS if entry.write_heatmap}


def save_mask(
    labels: np.ndarray, window: Window, slide: Slide, path: str | PathLike[str], heatmap: Heatmap | None = None
) -> None:
    """Write the label image of `window` of `slide`, in the format of `path`. `heatmap` gives each gland its class."""
    from napari_colon.io.export import export_labels

    _check_slide_preserved(slide, path)
    origin = (window.top, window.left)
    export_labels(
        labels,
        path,
        origin=origin,
        pixel_size_um=slide.measurement_pixel_size_um,
        colour=OUTLINE_COLOUR,
        heatmap=heatmap,
    )


def save_heatmap(heatmap: Heatmap, slide: Slide, path: str | PathLike[str]) -> None:
    """Write a heatmap of `slide`, in the format of the suffix of `path`."""
    from napari_colon.io.export import export_heatmap

    _check_slide_preserved(slide, path)
    colours = assign_class_colours(heatmap.classes)
    export_heatmap(heatmap, path, shape=slide.shape, pixel_size_um=slide.measurement_pixel_size_um, colours=colours)


def save_case_report(review: Review, path: str | PathLike[str]) -> None:
    """Write the case report of the current state of `review`, in the format of the suffix of `path`."""
    from napari_colon.report.case import write_case_report

    _check_slide_preserved(review.slide, path)
    write_case_report(review, path)


def complete_review(review: Review, model_path: Path | None = None, progress: Progress = ignore_progress) -> None:
    """Add to `review` the classification of the whole scene and the outline, where it lacks them.

    With `model_path`, that model's classification replaces a saved one, and a missing outline uses its correction.
    """
    classification = review.thresholded_classification
    if classification is None or model_path or review.work.classified_window:
        classification = classify_scene(
            review.corrected_slide, load_cached_model(model_path), scale_progress(progress, 0, 0.7)
        )
        review.set_classification(classification)
    if review.region and review.region.outline is None and classification.probabilities:
        from napari_colon.core.contour import segment_region

        outline_progress, model = scale_progress(progress, 0.7, 1), load_cached_model(model_path)
        review.set_outline(
            segment_region(review.region_slide, review.region, review.settings, outline_progress, model=model)
        )


def _check_slide_preserved(slide: Slide, path: str | PathLike[str]) -> None:
    from napari_colon.io.output_paths import check_inputs_preserved

    check_inputs_preserved([Path(path)], [slide.path])
