"""A reader's annotations and their measurements. They are never ground truth."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from uuid import uuid4

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_colon.core.errors import InputError
from napari_colon.core.regions import repair_geometry

type AnnotationKind = Literal["ruler", "arrow", "ellipse", "rectangle", "freehand", "point"]
type Vertices = tuple[tuple[float, float], ...]
type PixelSize = float | tuple[float, float] | None
"""The side of a square pixel in µm, or its (height, width); None if unknown."""

_VERTEX_COUNT_RANGES = {
    "ruler": (2, np.inf),
    "arrow": (2, 2),
    "ellipse": (4, 4),
    "rectangle": (4, 4),
    "freehand": (3, np.inf),
    "point": (1, 1),
}
_ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)


def generate_id() -> str:
    return str(uuid4())


class Measurement(NamedTuple):
    """A length or an area."""

    quantity: Literal["length", "area"]
    value: float
    unit: Literal["µm", "µm²", "px", "px²"]


@dataclass(frozen=True)
class Annotation:
    """A shape on the slide. Edit it with `dataclasses.replace`, which preserves `id`."""

    kind: AnnotationKind
    vertices: Vertices
    """(row, column) in slide pixels, with integers at pixel centres as in napari. Any array-like is converted.

    An arrow runs from tail to head. An ellipse is inscribed in four consecutive corners, which may be rotated.
    """
    name: str = ""
    label: str = ""
    """The class."""
    holes: tuple[Vertices, ...] = ()
    """The interior rings of a freehand area."""
    id: str = field(default_factory=generate_id)

    def __post_init__(self) -> None:
        if self.kind not in _VERTEX_COUNT_RANGES:
            raise InputError(f"The annotation kind {self.kind!r} is not one of {', '.join(_VERTEX_COUNT_RANGES)}.")
        if not self.id or "/" in self.id:
            raise InputError(f"The annotation id {self.id!r} must be non-empty and contain no slash.")
        object.__setattr__(self, "vertices", _validate_vertices(self.kind, self.vertices))
        object.__setattr__(self, "holes", tuple(_validate_vertices("freehand", hole) for hole in self.holes))

    @property
    def geometry(self) -> BaseGeometry:
        """The valid geometry, in the coordinates of `core.regions`: (x, y), with integers at pixel corners."""
        xy, *holes = (np.array(ring)[:, ::-1] + 0.5 for ring in (self.vertices, *self.holes))
        if self.kind == "point":
            return shapely.Point(xy[0])
        if self.kind in ("ruler", "arrow"):
            return repair_geometry(shapely.LineString(xy))
        if self.kind == "ellipse":
            unit_circle = np.column_stack([np.cos(_ELLIPSE_ANGLES), np.sin(_ELLIPSE_ANGLES)])
            xy = xy.mean(axis=0) + unit_circle @ (xy[[1, 3]] - xy[0]) / 2
        return repair_geometry(shapely.Polygon(xy, holes))

    def measure_size(self, pixel_size_um: PixelSize) -> Measurement | None:
        """Return the length of a line or the area of a closed shape, in pixels if `pixel_size_um` is None.

        A point has no size.

        >>> Annotation("ruler", [(0, 0), (6, 2)]).measure_size((0.5, 2.0))
        Measurement(quantity='length', value=5.0, unit='µm')
        """
        if self.kind == "point":
            return None
        spacing = np.broadcast_to(pixel_size_um or 1.0, 2)
        if self.kind in ("ruler", "arrow"):
            length = np.hypot(*(np.diff(self.vertices, axis=0) * spacing).T).sum()
            return Measurement("length", float(length), "µm" if pixel_size_um else "px")
        area_px = shapely.Polygon(self.vertices).area * np.pi / 4 if self.kind == "ellipse" else self.geometry.area
        return Measurement("area", float(area_px * spacing.prod()), "µm²" if pixel_size_um else "px²")


def _validate_vertices(kind: str, vertices: Vertices) -> Vertices:
    array = np.asarray(vertices, float)
    min_count, max_count = _VERTEX_COUNT_RANGES[kind]
    if array.shape[1:] != (2,) or not min_count <= len(array) <= max_count:
        expected_count = min_count if min_count == max_count else f"at least {min_count}"
        raise InputError(f"The {kind} has vertices of shape {array.shape}; expected {expected_count} (row, column).")
    if not np.isfinite(array).all():
        raise InputError(f"The {kind} has a vertex that is not finite.")
    return tuple((row, column) for row, column in array.tolist())
