"""Regions, and lossless conversion between them and label images.

Geometry is in the slide's full-resolution pixels, x the column and y the row. Pixel corners are whole numbers, as in
QuPath and ImageJ, so the pixel at row 0, column 0 is the square from (0, 0) to (1, 1).
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_colon.core.slide import Window

MEASUREMENT_TYPE = "measurement"
"""The `Region.object_type` of a reader's exported annotation, which is never ground truth."""


@dataclass(frozen=True)
class Region:
    """An annotated area, line or point."""

    geometry: BaseGeometry
    label: str = ""
    """The class or, if it has none, the name."""
    number: int | None = None
    """Its value in a label image, if it came from one."""
    measurements: dict[str, float] = field(default_factory=dict, hash=False)
    has_class: bool = False
    """Whether `label` is a class, rather than the name of this one object."""
    object_type: str = "annotation"
    """QuPath's object type: annotation, detection, cell, tile, tmaCore or root; or `MEASUREMENT_TYPE`."""
    is_on_first_plane: bool = True
    """Whether it was drawn on the first focal plane and time point."""
    name: str = ""
    object_id: str = ""
    metadata: dict[str, str] = field(default_factory=dict, hash=False)
    is_ellipse: bool = False
    """Whether `geometry` approximates the axis-aligned ellipse that is inscribed in its bounds."""


def extract_polygons(geometry: BaseGeometry) -> list[shapely.Polygon]:
    """Return the non-empty polygons in `geometry`."""
    if hasattr(geometry, "geoms"):
        return [polygon for part in geometry.geoms for polygon in extract_polygons(part)]
    return [geometry] if isinstance(geometry, shapely.Polygon) and not geometry.is_empty else []


def repair_geometry(geometry: BaseGeometry) -> BaseGeometry:
    """Return a valid geometry. A self-intersecting outline keeps all the area that it encloses."""
    return geometry if geometry.is_valid else shapely.make_valid(geometry, method="structure")


def rasterise_regions(regions: Iterable[Region], window: Window) -> np.ndarray:
    """Return the int32 label image of `window`: a pixel belongs to the last region that contains its centre.

    A region is painted with its number, or else with the next unused one. Points and lines paint nothing.

    >>> rasterise_regions([Region(shapely.box(1, 0, 3, 1))], Window(0, 0, 1, 4)).tolist()
    [[0, 1, 1, 0]]
    """
    regions = list(regions)
    used_numbers = {region.number for region in regions}
    unused_numbers = (number for number in count(1) if number not in used_numbers)
    labels = np.zeros((window.height, window.width), np.int32)
    for region in regions:
        number = region.number or next(unused_numbers)
        for polygon in extract_polygons(region.geometry):
            left, top, right, bottom = (int(np.floor(bound)) for bound in polygon.bounds)
            box = Window(top - window.top, left - window.left, bottom - top + 1, right - left + 1)
            box = box.clip_to_shape((window.height, window.width))
            if box.height and box.width:
                slide_window = box._replace(top=box.top + window.top, left=box.left + window.left)
                labels[box.slices][_scan_convert(polygon, slide_window)] = number
    return labels


def trace_regions(labels: np.ndarray, origin: tuple[int, int] = (0, 0), label: str = "") -> list[Region]:
    """Return one valid region per label, along pixel edges. `origin` is the (top, left) of `labels` on the slide.

    >>> trace_regions(np.array([[0, 7, 7]]))[0].geometry.bounds
    (1.0, 0.0, 3.0, 1.0)
    """
    from scipy.ndimage import find_objects

    labels = np.asarray(labels)
    numbers = np.union1d(np.unique(labels), [0]).astype(int)
    ranks = labels.astype(np.int32, copy=False) if numbers[-1] < len(numbers) else np.searchsorted(numbers, labels)
    regions = []
    for rank, (rows, columns) in enumerate(find_objects(ranks), start=1):
        corner = np.array([origin[1] + columns.start, origin[0] + rows.start])
        regions.append(Region(_trace_boundary(ranks[rows, columns] == rank, corner), label, int(numbers[rank])))
    return regions


def _scan_convert(polygon: shapely.Polygon, window: Window) -> np.ndarray:
    """Scan conversion: each edge flips the pixels to its right, in every row whose centre line it crosses."""
    rings = [
        shapely.get_coordinates(ring) - (window.left + 0.5, window.top + 0.5) for ring in shapely.get_rings(polygon)
    ]
    (x0, y0), (x1, y1) = np.concatenate([ring[:-1] for ring in rings]).T, np.concatenate([ring[1:] for ring in rings]).T
    first, stop = np.ceil(np.sort([y0, y1], axis=0)).clip(0, window.height).astype(int)
    spans = stop - first
    edge = np.repeat(np.arange(len(spans)), spans)
    rows = np.arange(len(edge)) - (np.cumsum(spans) - spans - first)[edge]
    crossings = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    flips = np.zeros((window.height, window.width + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).clip(0, window.width).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def _trace_boundary(mask: np.ndarray, corner: np.ndarray) -> BaseGeometry:
    """Polygonise the edges of `mask`, and return the faces that lie inside it."""
    edges = np.concatenate([_find_horizontal_edges(mask), _find_horizontal_edges(mask.T)[..., ::-1]])
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings((edges + corner).astype(float))))
    x, y = (shapely.get_coordinates(shapely.point_on_surface(faces)) - corner).astype(int).T
    parts = faces[mask[y, x]]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def _find_horizontal_edges(mask: np.ndarray) -> np.ndarray:
    """Return (edge, endpoint, xy) coordinates, split where pixels touch diagonally so that polygons are valid."""
    sides = np.diff(np.pad(mask, 1).astype(np.int8), axis=0)
    rows, columns = np.nonzero(sides[:, 1:] != sides[:, :-1])
    starts = np.flatnonzero(sides[rows, columns + 1])
    points = np.column_stack([columns, rows])
    return np.stack([points[starts], points[starts + 1]], axis=1)
