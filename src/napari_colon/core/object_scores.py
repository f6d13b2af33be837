"""Scores of single glands, as in the GlaS challenge (Sirinukunwattana et al. 2017), and the status of each gland."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_colon.core import object_runs
from napari_colon.core.errors import InputError, check_shape
from napari_colon.core.object_runs import ObjectRuns
from napari_colon.core.overlap import Overlap, overlap
from napari_colon.core.slide import Window

OBJECT_SCORE_NAMES = ("object_f1", "object_dice", "object_hausdorff", "boundary_distance_px", "boundary_distance_um")
_MIN_SPLIT_FRACTION = 0.1
"""A gland is split if objects other than the largest that lie mostly inside it cover this fraction of it."""


class GlandStatus(StrEnum):
    """How the mask represents a gland."""

    MATCHED = "matched"
    """One object covers at least half of this gland, and less than half of every other."""
    MERGED = "merged"
    """One object covers at least half of this gland and of another."""
    SPLIT = "split"
    """Several objects together cover at least half of this gland."""
    MISSED = "missed"
    FALSE = "false"
    """An object of the mask that represents no gland of the truth."""


class GlandMatch(NamedTuple):
    """One gland of the truth, or one false object of the mask."""

    status: GlandStatus
    truth_label: int | None
    mask_label: int | None
    """For a gland of the truth, the object that overlaps it most. A binary image's objects are numbered from 1."""
    window: Window
    """The bounding box, in the pixels of the arrays."""
    area_px: int
    dice: float
    hausdorff_px: float


@dataclass(frozen=True)
class ObjectScores:
    """Sums over objects, and the scores derived from them. Adding two pools their objects, as GlaS does for a set.

    Every score of two empty images is NaN. If one is empty, F1 and Dice are 0 and the distances are NaN.
    """

    glands: tuple[GlandMatch, ...] = ()
    """The glands of the truth, followed by the false objects."""
    mask_statuses: tuple[tuple[int, GlandStatus], ...] = ()
    """The value in the mask and the status of each of its objects, from the smallest object to the largest."""
    true_positive_count: int = 0
    mask_count: int = 0
    truth_count: int = 0
    mask_area_px: int = 0
    truth_area_px: int = 0
    mask_dice_sum: float = 0
    truth_dice_sum: float = 0
    mask_hausdorff_sum: float = 0
    truth_hausdorff_sum: float = 0
    """These four sums are weighted by object area."""
    boundary_pixel_count: int = 0
    boundary_sum_px: float = 0
    boundary_sum_um: float = 0

    @property
    def object_f1(self) -> float:
        """The F1 score of detection. An object is a true positive if it covers half of the gland it overlaps most."""
        return _compute_ratio(2 * self.true_positive_count, self.mask_count + self.truth_count)

    @property
    def object_dice(self) -> float:
        """The Dice of each object with the one it overlaps most, weighted by area and averaged over both images."""
        if not (self.mask_count and self.truth_count):
            return self.object_f1
        return (self.mask_dice_sum / self.mask_area_px + self.truth_dice_sum / self.truth_area_px) / 2

    @property
    def object_hausdorff(self) -> float:
        """As `object_dice` for the Hausdorff distance in pixels. An object with no overlap pairs with the nearest."""
        mask_mean = _compute_ratio(self.mask_hausdorff_sum, self.mask_area_px)
        return (mask_mean + _compute_ratio(self.truth_hausdorff_sum, self.truth_area_px)) / 2

    @property
    def boundary_distance_px(self) -> float:
        """The mean distance from a boundary pixel to the other boundary, in both directions, of matched glands."""
        return _compute_ratio(self.boundary_sum_px, self.boundary_pixel_count)

    @property
    def boundary_distance_um(self) -> float:
        """`boundary_distance_px` in µm, or NaN without a pixel size."""
        return _compute_ratio(self.boundary_sum_um, self.boundary_pixel_count)

    @property
    def scores(self) -> dict[str, float]:
        """The scores, keyed by the names in `OBJECT_SCORE_NAMES`."""
        return {name: getattr(self, name) for name in OBJECT_SCORE_NAMES}

    @property
    def status_counts(self) -> dict[str, int]:
        """The number of `glands` with each status."""
        return {status.value: sum(gland.status is status for gland in self.glands) for status in GlandStatus}

    def __add__(self, other: ObjectScores) -> ObjectScores:
        """Return the scores of the objects of two pairs of images together."""
        return ObjectScores(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


class _Partners(NamedTuple):
    """For each object of one image, the object of the other image that it overlaps most."""

    indices: np.ndarray
    """-1 if it overlaps none."""
    shared_areas: np.ndarray
    dice: np.ndarray


def score_objects(
    mask: ArrayLike, truth: ArrayLike, pixel_size_um: float | None = None, *, split_disconnected: bool = False
) -> ObjectScores:
    """Score each gland of a mask against ground truth, as the GlaS challenge does.

    Parameters
    ----------
    mask, truth : array_like, shape (rows, columns)
        Label images with one value per gland and 0 for background. In an image with only one nonzero value, each
        8-connected component is a gland.
    pixel_size_um : float, optional
        The side of a pixel in µm, for `boundary_distance_um`.
    split_disconnected : bool, default False
        Treat the disconnected parts of every label as separate glands, as for an image that was painted by hand.

    Returns
    -------
    ObjectScores
        `object_f1` and `object_dice` from 0 to 1, `object_hausdorff` and `boundary_distance_px` in pixels,
        `boundary_distance_um`, and `glands`, each with its `status` and bounding `window`. An undefined score is NaN.

    Raises
    ------
    InputError
        If the images are not 2D, or their shapes differ.

    Examples
    --------
    >>> result = score_objects([[1, 1, 1, 1, 1, 0, 0]], [[1, 1, 0, 1, 1, 0, 1]])
    >>> result.object_f1, [gland.status.value for gland in result.glands]
    (0.5, ['merged', 'merged', 'missed'])
    """
    mask, truth = np.asarray(mask), np.asarray(truth)
    check_shape("The mask", mask.shape, "the truth", truth.shape)
    if mask.ndim != 2:
        raise InputError(f"The mask has the shape {mask.shape}; expected (rows, columns).")
    objects = object_runs.extract_objects(mask, split_disconnected)
    glands = object_runs.extract_objects(truth, split_disconnected)
    object_indices, gland_indices, shared_areas = object_runs.compute_intersections(objects, glands)
    of_objects = _find_partners(objects, glands, object_indices, gland_indices, shared_areas)
    of_glands = _find_partners(glands, objects, gland_indices, object_indices, shared_areas)
    object_distances, gland_distances = _compute_distances(objects, glands, of_objects.indices, of_glands.indices)
    statuses, object_statuses = _assign_statuses(objects, glands, of_objects, of_glands)

    matched = np.flatnonzero(statuses == GlandStatus.MATCHED)
    boundary_sum, boundary_count = object_runs.sum_boundary_distances(
        objects, glands, np.column_stack([of_glands.indices[matched], matched])
    )
    paired = np.flatnonzero(of_objects.indices >= 0)
    partners = of_objects.indices[paired]
    detected = np.unique(partners[2 * of_objects.shared_areas[paired] >= glands.areas[partners]])
    mask_labels = [*objects.labels.tolist(), None]  # The index -1 selects None.
    matches = [
        GlandMatch(GlandStatus(status), label, mask_labels[partner], *measurements)
        for status, label, partner, measurements in zip(
            statuses,
            glands.labels.tolist(),
            of_glands.indices,
            _list_measurements(glands, of_glands.dice, gland_distances),
            strict=True,
        )
    ]
    matches += [
        GlandMatch(GlandStatus.FALSE, None, mask_labels[index], *measurements)
        for index, measurements in enumerate(_list_measurements(objects, of_objects.dice, object_distances))
        if object_statuses[index] == GlandStatus.FALSE
    ]
    by_area = np.argsort(objects.areas)
    first_runs = objects.runs[objects.offsets[by_area]]
    mask_values = mask[first_runs[:, 0], first_runs[:, 1]].tolist()
    return ObjectScores(
        glands=tuple(matches),
        mask_statuses=tuple(zip(mask_values, map(GlandStatus, object_statuses[by_area]), strict=True)),
        true_positive_count=len(detected),
        mask_count=len(objects.labels),
        truth_count=len(glands.labels),
        mask_area_px=int(objects.areas.sum()),
        truth_area_px=int(glands.areas.sum()),
        mask_dice_sum=float(objects.areas @ of_objects.dice),
        truth_dice_sum=float(glands.areas @ of_glands.dice),
        mask_hausdorff_sum=float(objects.areas @ object_distances),
        truth_hausdorff_sum=float(glands.areas @ gland_distances),
        boundary_pixel_count=boundary_count,
        boundary_sum_px=boundary_sum,
        boundary_sum_um=boundary_sum * (pixel_size_um or math.nan),
    )


def score_classes(
    mask: ArrayLike, truths: Mapping[str, ArrayLike], pixel_size_um: float | None = None
) -> dict[str, tuple[Overlap, ObjectScores]]:
    """Score a mask against each class of a multi-class ground truth.

    An object of the mask counts only for the class that it overlaps most, or for every class if it overlaps none.

    Parameters
    ----------
    mask : array_like, shape (rows, columns)
        A label image or a binary mask, as for `score_objects`.
    truths : mapping from str to array_like of shape (rows, columns)
        The label image or binary mask of each class.
    pixel_size_um : float, optional
        The side of a pixel in µm.

    Returns
    -------
    dict
        The results of `overlap` and of `score_objects` for each class.
    """
    mask = np.asarray(mask)
    objects = object_runs.extract_objects(mask)
    shared_areas = np.zeros((len(truths) + 1, len(objects.labels)))
    for row, truth in enumerate(map(np.asarray, truths.values()), start=1):
        check_shape("The mask", mask.shape, "the truth", truth.shape)
        indices, _, areas = object_runs.compute_intersections(objects, object_runs.extract_objects(truth))
        shared_areas[row] = np.bincount(indices, areas, len(objects.labels))
    class_rows = shared_areas.argmax(axis=0)
    results = {}
    for row, name in enumerate(truths, start=1):
        class_mask = np.zeros(mask.shape, np.int32)
        is_selected = np.isin(class_rows, (0, row))[objects.object_indices]
        for index, (y, start, stop) in zip(objects.object_indices[is_selected], objects.runs[is_selected], strict=True):
            class_mask[y, start:stop] = objects.labels[index]
        results[name] = overlap(class_mask, truths[name]), score_objects(class_mask, truths[name], pixel_size_um)
    return results


def _find_partners(
    objects: ObjectRuns, others: ObjectRuns, indices: np.ndarray, other_indices: np.ndarray, shared_areas: np.ndarray
) -> _Partners:
    order = np.lexsort((other_indices, -shared_areas, indices))  # The lowest label wins a tie.
    best = order[np.unique(indices[order], return_index=True)[1]]
    indices, other_indices, shared_areas = indices[best], other_indices[best], shared_areas[best]
    count = len(objects.labels)
    partners = _Partners(np.full(count, -1), np.zeros(count, np.int64), np.zeros(count))
    partners.indices[indices] = other_indices
    partners.shared_areas[indices] = shared_areas
    partners.dice[indices] = 2 * shared_areas / (objects.areas[indices] + others.areas[other_indices])
    return partners


def _compute_distances(
    objects: ObjectRuns, glands: ObjectRuns, object_partners: np.ndarray, gland_partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Hausdorff distance of each object and of each gland to its partner, or else to the nearest."""
    object_count, gland_count = len(object_partners), len(gland_partners)
    distances = np.full(object_count + gland_count, np.nan)
    if object_count and gland_count:
        pairs = np.column_stack(
            [np.append(np.arange(object_count), gland_partners), np.append(object_partners, np.arange(gland_count))]
        )
        has_partner = (pairs >= 0).all(axis=1)
        unique_pairs, inverse = np.unique(pairs[has_partner], axis=0, return_inverse=True)
        distances[has_partner] = object_runs.compute_hausdorff_distances(objects, glands, unique_pairs)[inverse]
        distances[~has_partner] = np.append(
            object_runs.compute_nearest_hausdorff(objects, glands, np.flatnonzero(object_partners < 0)),
            object_runs.compute_nearest_hausdorff(glands, objects, np.flatnonzero(gland_partners < 0)),
        )
    return distances[:object_count], distances[object_count:]


def _assign_statuses(
    objects: ObjectRuns, glands: ObjectRuns, of_objects: _Partners, of_glands: _Partners
) -> tuple[np.ndarray, np.ndarray]:
    """Return the status of each gland, and of each object."""
    is_covered = 2 * of_glands.shared_areas >= glands.areas
    covered_counts = np.bincount(of_glands.indices[is_covered], minlength=len(objects.labels) + 1)
    is_merged = is_covered & (covered_counts[of_glands.indices] > 1)

    fragments = np.flatnonzero(2 * of_objects.shared_areas >= objects.areas)
    fragments = fragments[of_glands.indices[of_objects.indices[fragments]] != fragments]
    owners = of_objects.indices[fragments]
    fragment_areas = np.bincount(owners, of_objects.shared_areas[fragments], len(glands.labels))
    is_split = fragment_areas >= _MIN_SPLIT_FRACTION * glands.areas
    is_split &= 2 * (fragment_areas + of_glands.shared_areas) >= glands.areas

    object_statuses = np.full(len(objects.labels), GlandStatus.FALSE, object)
    object_statuses[of_glands.indices[is_covered]] = GlandStatus.MATCHED
    object_statuses[np.append(of_glands.indices[is_split], fragments[is_split[owners]])] = GlandStatus.SPLIT
    object_statuses[of_glands.indices[is_merged]] = GlandStatus.MERGED
    statuses = [GlandStatus.MERGED, GlandStatus.SPLIT, GlandStatus.MATCHED]
    return np.select([is_merged, is_split, is_covered], statuses, GlandStatus.MISSED), object_statuses


def _list_measurements(
    objects: ObjectRuns, dice: np.ndarray, distances: np.ndarray
) -> list[tuple[Window, int, float, float]]:
    windows = [Window(top, left, bottom - top, right - left) for top, left, bottom, right in objects.bounds.tolist()]
    return list(zip(windows, objects.areas.tolist(), dice.tolist(), distances.tolist(), strict=True))


def _compute_ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan
