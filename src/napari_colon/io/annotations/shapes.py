"""Geometries constructed from the vertices that annotation formats store."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from napari_colon.core.regions import repair_geometry


def create_points(vertices: ArrayLike) -> BaseGeometry:
    xy = _to_coordinates(vertices)
    return shapely.Point(xy[0]) if len(xy) == 1 else shapely.MultiPoint(xy)


def create_line(vertices: ArrayLike) -> BaseGeometry:
    xy = _to_coordinates(vertices)
    return shapely.LineString(xy) if len(xy) > 1 else create_points(xy)


def create_polygon(vertices: ArrayLike) -> BaseGeometry:
    """Return a valid polygon, or a point or line if there are fewer than three `vertices`."""
    xy = _to_coordinates(vertices)
    return repair_geometry(shapely.Polygon(xy)) if len(xy) > 2 else create_line(xy)


def create_rectangle(corners: ArrayLike) -> BaseGeometry:
    """Return the rectangle given by two opposite `corners`, or by all four."""
    xy = _to_coordinates(corners)
    return create_polygon(xy) if len(xy) > 2 else shapely.envelope(create_points(xy))


def create_rounded_rectangle(corners: ArrayLike, arc_diameter: float) -> BaseGeometry:
    """Return a `java.awt.geom.RoundRectangle2D`, whose arc is limited to the width and to the height separately."""
    xy = _to_coordinates(corners)
    low, high = xy.min(axis=0), xy.max(axis=0)
    arc_size = np.minimum(arc_diameter, high - low)
    if arc_size.min() <= 0:
        return create_rectangle(corners)
    origins = [(x, y) for x in (low[0], high[0] - arc_size[0]) for y in (low[1], high[1] - arc_size[1])]
    return shapely.MultiPolygon([create_ellipse([origin, origin + arc_size]) for origin in origins]).convex_hull


def create_ellipse(corners: ArrayLike) -> BaseGeometry:
    """Return the axis-aligned ellipse inscribed in the bounding box of `corners`."""
    xy = _to_coordinates(corners)
    low, high = xy.min(axis=0), xy.max(axis=0)
    return affinity.scale(shapely.Point((low + high) / 2).buffer(1, quad_segs=64), *(high - low) / 2)


def _to_coordinates(vertices: ArrayLike) -> np.ndarray:
    xy = np.asarray(vertices, dtype=float).reshape(-1, 2)
    if not np.isfinite(xy).all():
        raise ValueError("a coordinate is not a number")
    return xy
