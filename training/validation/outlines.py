"""Outlines of held-out fields: with no seeds, after clicks, and of touching glands."""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from napari_colon import overlap, score_objects, segment
from napari_colon.core.contour.glands import number_glands
from training import composition, data
from training.validation.cases import get_fields
from training.validation.models import build_slide, iterate_splits
from training.validation.statistics import format_interval


def find_worst_error(mask: np.ndarray, truth: np.ndarray) -> tuple[int, ...]:
    """Return the pixel that lies deepest inside an error."""
    depth = sum(composition.compute_depth(np.pad(error, 1)) for error in (mask & ~truth, truth & ~mask))
    return np.unravel_index(depth[1:-1, 1:-1].argmax(), truth.shape)


def report_outlines(splits: tuple[str, ...]) -> Iterator[str]:
    rows = []
    for split in iterate_splits(splits):
        for field in get_fields(split):
            slide = build_slide(field.image)
            seeds = np.zeros(field.mask.shape, np.uint8)
            row = {"group": field.patient, "everything marked": overlap(np.ones_like(seeds), field.mask).dsc}
            for click_count in range(6):
                mask = segment(slide, seeds) > 0
                row[f"{click_count} clicks"] = overlap(mask, field.mask).dsc
                position = find_worst_error(mask, field.mask)
                seeds[position] = 1 if field.mask[position] else 2
            rows.append(row)
    table = pd.DataFrame(rows)
    yield f"{len(table)} fields of {table.group.nunique()} patients"
    for column in table.columns[1:]:
        yield f"Dice, {column}: {format_interval(table, column)}"


def _has_separate_glands(labels: np.ndarray) -> bool:
    """Whether the mask's components are single glands: at least three, and nearly all of their area convex."""
    masks = [ndimage.binary_fill_holes(labels == number) for number in np.unique(labels[labels > 0])]
    hull_area = sum(cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype(np.int32))) for mask in masks)
    return len(masks) >= 3 and sum(mask.sum() for mask in masks) > 0.93 * hull_area


def report_touching_glands(splits: tuple[str, ...]) -> Iterator[str]:
    rng = np.random.default_rng(0)
    rows = []
    for split in iterate_splits(splits):
        for field in get_fields(split):
            labels = composition.label_glands(field.mask)
            if not _has_separate_glands(labels):
                continue
            for compose in composition.squeeze_stroma, composition.pack_glands:
                if composed := compose(rng, field.image, labels):
                    image, truth = composed
                    mask = segment(build_slide(image, data.FIELD_UM))
                    rows.append(
                        {
                            "group": field.patient,
                            "segment": score_objects(mask, truth).object_dice,
                            "split at necks only": score_objects(number_glands(mask > 0), truth).object_dice,
                            "connected components": score_objects(ndimage.label(mask)[0], truth).object_dice,
                        }
                    )
    table = pd.DataFrame(rows)
    yield f"{len(table)} composed fields of {table.group.nunique()} patients"
    for column in table.columns[1:]:
        yield f"object Dice, {column}: {format_interval(table, column)}"
