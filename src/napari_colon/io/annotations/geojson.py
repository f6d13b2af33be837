"""GeoJSON in pixel coordinates, as every version of QuPath writes it and as QuPath 0.4 and later reads it."""

import gzip
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from napari_colon.core.classification import Heatmap
from napari_colon.core.regions import MEASUREMENT_TYPE, Region, extract_polygons
from napari_colon.io.atomic import write_user_file

MAX_TEXT_BYTES = 2 * 10**9
NOT_TRUTH_KEY = "Not ground truth"
"""The measurement that marks a reader's annotation. Every version of QuPath preserves measurements."""
_LABEL_NUMBER_KEY = "Label number"
_OBJECT_TYPE_ALIASES = {
    "tile": ("tile", "PathTileObject"),
    "cell": ("cell", "PathCellObject"),
    "detection": ("detection", "PathDetectionObject"),
    "tmaCore": ("tmaCore", "tma_core", "TMACoreObject"),
    "root": ("root", "PathRootObject"),
}
"""From QuPathTypeAdapters, which reads any other type as an annotation."""


def read_regions(path: Path) -> list[Region]:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return parse_geojson(file.read(MAX_TEXT_BYTES if path.suffix.lower() == ".gz" else -1))


def parse_geojson(text: bytes) -> list[Region]:
    return list(_iterate_regions(json.loads(text)))


def format_measurement_name(quantity: str, unit: str) -> str:
    """Return a measurement's name, such as "Area µm^2"."""
    return f"{quantity.capitalize()} {unit.replace('²', '^2')}"


def add_areas(regions: Iterable[Region], pixel_size_um: float | tuple[float, float] | None) -> list[Region]:
    """Return `regions` with the area of each as a measurement: in µm², or in pixels if `pixel_size_um` is None."""
    name = format_measurement_name("area", "µm²" if pixel_size_um else "px²")
    pixel_area = np.broadcast_to(pixel_size_um or 1.0, 2).prod()
    return [
        replace(region, measurements={name: area * pixel_area} | region.measurements)
        if (area := region.geometry.area)
        else region
        for region in regions
    ]


def add_gland_classes(
    regions: list[Region], labels: np.ndarray, origin: tuple[int, int], heatmap: Heatmap
) -> list[Region]:
    """Return the `regions` traced from `labels` with derived classes from `heatmap`, such as "Gland: carcinoma".

    `origin` is the (top, left) of `labels` on the slide. A gland outside the classified blocks keeps its class.
    """
    from napari_colon.core.contour.glands import describe_glands

    local_heatmap = heatmap.shift_origin(-origin[0], -origin[1])
    classes = {gland.number: gland.label for gland in describe_glands(labels, None, local_heatmap)}
    return [
        replace(region, label=f"{region.label}: {name}") if (name := classes.get(region.number or 0)) else region
        for region in regions
    ]


def write_geojson(
    regions: Iterable[Region], path: str | PathLike[str], colours: Mapping[str, str], object_type: str = "annotation"
) -> None:
    """Write `regions` as QuPath objects of `object_type`. `colours` maps a class name to "#rrggbb"."""
    features = []
    for region in regions:
        measurements = {name: float(value) for name, value in region.measurements.items() if math.isfinite(value)}
        properties: dict[str, Any] = {"objectType": object_type, "measurements": measurements}
        if region.number:
            measurements[_LABEL_NUMBER_KEY] = int(region.number)
        if class_name := " ".join(region.label.split()):
            # QuPath rejects the entire file if a classification object has no colour.
            colour = (
                colours.get(region.label)
                or colours.get(class_name.partition(": ")[0])
                or f"#{zlib.crc32(class_name.encode(errors='replace')):08x}"
            )
            properties["classification"] = {"name": class_name, "color": list(bytes.fromhex(colour[1:7]))}
        if region.name:
            properties["name"] = region.name
        if region.metadata:
            properties["metadata"] = region.metadata
        for index, part in enumerate(_split_collection(region.geometry)):
            geometry = shapely.to_geojson(shapely.orient_polygons(part))
            if region.is_ellipse:  # ROITypeAdapters then reads the ellipse that is inscribed in the bounds.
                geometry = geometry.removesuffix("}") + ', "isEllipse": true}'
            id_member = f'"id": {json.dumps(region.object_id)}, ' if region.object_id and not index else ""
            features.append(
                f'{{"type": "Feature", {id_member}"geometry": {geometry}, "properties": {json.dumps(properties)}}}'
            )
    with write_user_file(path) as temporary_path:
        temporary_path.write_text(
            '{"type": "FeatureCollection", "features": [\n' + ",\n".join(features) + "\n]}\n", encoding="utf-8"
        )


def _split_collection(geometry: BaseGeometry) -> list[BaseGeometry]:
    """Return non-empty geometries of the types that QuPath parses, which exclude GeometryCollection."""
    if isinstance(geometry, shapely.LinearRing):
        return [shapely.LineString(geometry)]
    if not isinstance(geometry, shapely.GeometryCollection):
        return [] if geometry.is_empty else [geometry]
    areas = _split_collection(shapely.union_all(extract_polygons(geometry))) if geometry.area else []
    return areas + [part for member in geometry.geoms for part in _split_collection(member) if not part.area]


def _iterate_regions(node: Any) -> Iterator[Region]:
    if isinstance(node, list):
        for child in node:
            yield from _iterate_regions(child)
    elif not isinstance(node, dict) or not node.keys() & {"features", "geometry", "coordinates", "geometries"}:
        raise ValueError("it is JSON, but not GeoJSON")
    elif "features" in node:
        yield from _iterate_regions(node["features"])
    else:
        properties = node.get("properties") or {}
        if geometry := node.get("geometry", node):
            plane = geometry.get("plane") or {}
            class_name = _get_class_name(properties)
            with np.errstate(invalid="ignore"):
                flat_geometry = shapely.force_2d(shape(geometry))
            yield Region(
                flat_geometry,
                class_name or _get_first_text(properties.get("label"), properties.get("name")),
                _get_label_number(properties),
                has_class=bool(class_name),
                object_type=_get_object_type(node, properties),
                is_on_first_plane=not (plane.get("z") or plane.get("t")),
                name=_get_first_text(properties.get("name")),
                object_id=_get_first_text(node.get("id")),
                metadata=_get_metadata(properties),
                is_ellipse=geometry.get("isEllipse") is True,
            )
        children = properties.get("childObjects", properties.get("children"))
        yield from _iterate_regions(children if isinstance(children, list) else [])


def _get_class_name(properties: dict[str, Any]) -> str:
    classification = properties.get("classification")
    if isinstance(classification, dict):
        classification = classification.get("name") or classification.get("names")
    if isinstance(classification, list):
        classification = ": ".join(classification)
    return _get_first_text(classification, properties.get("class"))


def _get_object_type(feature: dict[str, Any], properties: dict[str, Any]) -> str:
    if isinstance(measurements := properties.get("measurements"), dict) and NOT_TRUTH_KEY in measurements:
        return MEASUREMENT_TYPE
    name = _get_first_text(*map(properties.get, ("objectType", "object_type", "type")), feature.get("id"))
    return next((object_type for object_type, aliases in _OBJECT_TYPE_ALIASES.items() if name in aliases), "annotation")


def _get_metadata(properties: dict[str, Any]) -> dict[str, str]:
    metadata = properties.get("metadata")
    return {key: str(value) for key, value in metadata.items()} if isinstance(metadata, dict) else {}


def _get_first_text(*values: object) -> str:
    return next((str(value).strip() for value in values if value not in (None, "")), "")


def _get_label_number(properties: dict[str, Any]) -> int | None:
    measurements = properties.get("measurements")
    number = measurements.get(_LABEL_NUMBER_KEY) if isinstance(measurements, dict) else None
    return int(number) if isinstance(number, int | float) and 1 <= number < 2**31 else None
