"""The eight image orientations, applied to pixels and to what was drawn on them."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_colon.core.review import ReviewState, Seeds, WorkingRegion
from napari_colon.core.slide import Array, Window


class Orientation(NamedTuple):
    """The transform from stored to current coordinates: the flips, then the transposition."""

    flip_rows: bool = False
    flip_columns: bool = False
    transpose: bool = False

    def revert_cube(self, cube: Array) -> Array:
        """Return a view of the current (band, row, column) `cube` in stored coordinates."""
        return (cube.transpose(0, 2, 1) if self.transpose else cube)[:, *self._slices]

    def transform_state(self, state: ReviewState, current_shape: tuple[int, int]) -> ReviewState:
        """Return `state` in current coordinates, without its classification, which depends on the orientation."""
        stored_shape = current_shape[::-1] if self.transpose else current_shape
        regions = tuple(self._transform_region(region, stored_shape) for region in state.regions)
        return replace(state, regions=regions, classification=None, classified_window=None)

    @property
    def _slices(self) -> tuple[slice, slice]:
        return slice(None, None, -1 if self.flip_rows else 1), slice(None, None, -1 if self.flip_columns else 1)

    def _transform_region(self, region: WorkingRegion, stored_shape: tuple[int, int]) -> WorkingRegion:
        def transform_mask(mask: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(mask[self._slices].T if self.transpose else mask[self._slices])

        def transform_points(points: np.ndarray) -> np.ndarray:
            points = np.where(self[:2], np.subtract(region.shape, 1) - points, points)
            return points[:, ::-1] if self.transpose else points

        top, left, height, width = region.window
        top = stored_shape[0] - top - height if self.flip_rows else top
        left = stored_shape[1] - left - width if self.flip_columns else left
        points = transform_points(region.seeds.points)
        return replace(
            region,
            window=Window(left, top, width, height) if self.transpose else Window(top, left, height, width),
            seeds=Seeds(
                points, region.seeds.kinds, frozenset(map(tuple, points[~region.seeds.is_user_placed].tolist()))
            ),
            starts=tuple(map(transform_points, region.starts)),
            outline=None if region.outline is None else transform_mask(region.outline),
            painted=None if region.painted is None else transform_mask(region.painted),
            truths={reader: replace(truth, mask=transform_mask(truth.mask)) for reader, truth in region.truths.items()},
        )


IDENTITY = Orientation()
ORIENTATIONS = tuple(Orientation(*flags) for flags in product((False, True), repeat=3))
