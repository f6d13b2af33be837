"""Connected groups of blocks whose class differs from their slide's."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class BlockGroup(NamedTuple):
    """Eight-connected blocks of one class."""

    label: int
    members: np.ndarray
    """The blocks' sample indices."""


def find_block_groups(cells: np.ndarray, is_selected: np.ndarray, label: int) -> list[BlockGroup]:
    """Return the connected groups among the (sample, 2) `cells` where `is_selected`, largest first."""
    grid = np.zeros(cells.max(axis=0) + 1, bool)
    grid[*cells[is_selected].T] = True
    component_ids = ndimage.label(grid, np.ones((3, 3)))[0][*cells.T]
    groups = ndimage.value_indices(component_ids, ignore_value=0).values()
    return sorted((BlockGroup(label, members) for (members,) in groups), key=lambda group: -len(group.members))
