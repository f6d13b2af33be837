"""ImageJ's ROI files."""

import logging
import re
from functools import reduce
from pathlib import Path

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from shapely.geometry.base import BaseGeometry

from napari_colon.core.regions import Region
from napari_colon.io.annotations import shapes

logging.getLogger("roifile").addHandler(logging.NullHandler())

_AREA_TYPES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LINE_TYPES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)


def read_regions(path: Path) -> list[Region]:
    return parse_roi(path.read_bytes())


def parse_roi(data: bytes) -> list[Region]:
    roi = ImagejRoi.frombytes(data)
    has_default_name = re.fullmatch(r"\d+(-\d+)+", roi.name)
    is_on_first_plane = max(roi.z_position, roi.t_position) <= 1  # 1-based; 0 means every plane
    return [Region(_create_geometry(roi), "" if has_default_name else roi.name, is_on_first_plane=is_on_first_plane)]


def _create_geometry(roi: ImagejRoi) -> BaseGeometry:
    if roi.multi_coordinates is not None:
        return _parse_composite(roi.multi_coordinates.tolist())
    corners: list[float] = [roi.left, roi.top, roi.right, roi.bottom]
    if roi.subpixelrect:
        corners = [roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd]
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return shapes.create_points(corners[:2])
    if roi.roitype == ROI_TYPE.OVAL:
        return shapes.create_ellipse(corners)
    if roi.roitype == ROI_TYPE.RECT:
        return shapes.create_rounded_rectangle(corners, roi.rounded_rect_arc_size)
    vertices = np.asarray(roi.coordinates(), dtype=float)
    if roi.roitype in _AREA_TYPES:
        return shapes.create_polygon(
            _interpolate_spline(vertices) if roi.options & ROI_OPTIONS.SPLINE_FIT and len(vertices) > 2 else vertices
        )
    if roi.roitype in _LINE_TYPES:
        return shapes.create_line(vertices)
    if roi.roitype == ROI_TYPE.POINT:
        return shapes.create_points(vertices)
    raise ValueError("unsupported ROI type")


def _parse_composite(segments: list[float]) -> BaseGeometry:
    """Parse a Java path with the even-odd fill rule. roifile's parser does not support curve segments."""
    from matplotlib.path import Path as Curve

    segment_types = {
        0: (Curve.MOVETO, 1),
        1: (Curve.LINETO, 1),
        2: (Curve.CURVE3, 2),
        3: (Curve.CURVE4, 3),
        4: (Curve.STOP, 0),
    }
    values, vertices, codes = iter(segments), [], []
    for segment_type in values:
        if int(segment_type) not in segment_types:
            raise ValueError(f"unknown path segment type {segment_type}")
        code, point_count = segment_types[int(segment_type)]
        vertices += [(next(values), next(values)) for _ in range(point_count)]
        codes += [code] * point_count
    oversampling = 16  # curves are flattened to about one unit
    curve = Curve(np.array(vertices) * oversampling, codes)
    curve.should_simplify = False
    rings = [shapes.create_polygon(ring / oversampling) for ring in map(np.asarray, curve.to_polygons())]
    return reduce(shapely.symmetric_difference, [ring for ring in rings if ring.area], shapely.Polygon())


def _interpolate_spline(knots: np.ndarray) -> np.ndarray:
    """Return the vertices of a spline-fitted outline, of which ImageJ stores only the `knots`."""
    from scipy.interpolate import CubicSpline

    closed_knots = np.vstack([knots, knots[:1]])
    parameter_steps = np.sqrt(np.linalg.norm(np.diff(closed_knots, axis=0), axis=1)).clip(0.001)
    parameters = np.concatenate([[0], np.cumsum(parameter_steps)])
    return CubicSpline(parameters, closed_knots, bc_type="periodic")(
        np.linspace(0, parameters[-1], 16 * len(knots), endpoint=False)
    )
