"""The XML of ASAP and of Aperio ImageScope."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from napari_colon.core.errors import InputError
from napari_colon.core.regions import Region
from napari_colon.io.annotations import shapes

_ASAP_SHAPE_FACTORIES = {
    "dot": shapes.create_points,
    "pointset": shapes.create_points,
    "measurement": shapes.create_line,
    "rectangle": shapes.create_rectangle,
}
_APERIO_SHAPE_FACTORIES = {
    "0": shapes.create_polygon,
    "1": shapes.create_rectangle,
    "2": shapes.create_ellipse,
    "5": shapes.create_points,
}


def read_regions(path: Path) -> list[Region]:
    root = ElementTree.fromstring(path.read_bytes().lstrip())
    annotations = root.findall(".//{*}Annotation")
    if root.tag.endswith("ASAP_Annotations"):
        return [_parse_asap_annotation(annotation) for annotation in annotations]
    if root.tag.endswith("Annotations") and root.find(".//{*}Coordinate") is None:
        return [region for layer in annotations for region in _parse_aperio_layer(layer)]
    raise InputError(
        f"{path}: this XML is neither ASAP's nor Aperio's. Export the annotations from one, or as GeoJSON."
    )


def _parse_asap_annotation(annotation: Element) -> Region:
    vertices = sorted(annotation.findall(".//{*}Coordinate"), key=lambda vertex: float(vertex.get("Order") or 0))
    create_shape = _ASAP_SHAPE_FACTORIES.get(annotation.get("Type", "").strip().lower(), shapes.create_polygon)
    group = annotation.get("PartOfGroup", "").strip()
    class_name = "" if group == "None" else group
    return Region(create_shape(_parse_vertices(vertices)), class_name, has_class=bool(class_name))


def _parse_aperio_layer(layer: Element) -> Iterator[Region]:
    """Subtract each negative region from the regions that it overlaps, and yield its boundary as a line."""
    layer_name = layer.get("Name", "").strip()
    positive_regions: list[Region] = []
    negative_regions: list[Region] = []
    for element in layer.findall(".//{*}Region"):
        create_shape = _APERIO_SHAPE_FACTORIES.get(element.get("Type", "0").strip(), shapes.create_line)
        label = layer_name or element.get("Text", "").strip()
        region = Region(
            create_shape(_parse_vertices(element.findall(".//{*}Vertex"))), label, has_class=bool(layer_name)
        )
        (
            negative_regions
            if element.get("NegativeROA", "").strip() == "1" and region.geometry.area
            else positive_regions
        ).append(region)
    for region in positive_regions:
        geometry = region.geometry
        for negative in negative_regions:
            if geometry.area and not negative.geometry.contains(region.geometry):  # keep a region nested inside a hole
                geometry = geometry.difference(negative.geometry)
        yield replace(region, geometry=geometry)
    yield from (replace(negative, geometry=negative.geometry.boundary) for negative in negative_regions)


def _parse_vertices(vertices: Iterable[Element]) -> list[list[float]]:
    """Parse coordinates, which use the locale's decimal separator and no thousands separator."""
    return [[float(vertex.get(axis, "").replace(",", ".")) for axis in "XY"] for vertex in vertices]
