"""Selection of the regions in an annotation file that outline glands."""

import re
from collections.abc import Collection
from pathlib import Path

import shapely

from napari_colon.core.errors import AmbiguousClassesError, InputError
from napari_colon.core.regions import Region

_GLAND = re.compile(r"gland|crypt", re.IGNORECASE)
_EPITHELIUM = re.compile(
    r"epitheli|tumou?r|carcinoma|cancer|adenoma|neoplas|dysplas|hyperplas|polyp|benign|malignant|normal|healthy",
    re.IGNORECASE,
)
_NON_GLAND = re.compile(
    r"\*$|(?<![a-z])(no[nt]?[ _-]?(gland|epitheli)|stroma|lamina propria|submucosa|musc(le|ularis)|adipose|fat\b|"
    r"necro|debris|immune|lymph|inflamm|vessel|blood|nerve|lumen|mucus|nucle|background|glass|arte?i?fact|fold|ink\b|"
    r"ignore|exclu)",
    re.IGNORECASE,
)
_GENERIC_CLASSES = frozenset({"other", "region", "roi", "tissue"})


def select_gland_regions(regions: list[Region], path: Path, classes: Collection[str] = ()) -> list[Region]:
    """Return the areas of `classes`, by default those that are glands. `path` is named in errors."""
    areas = [region for region in regions if region.geometry.area]
    found_classes = ", ".join(sorted({repr(region.label) for region in areas})[:10])
    candidates = [
        region for region in areas if region.is_on_first_plane and region.object_type in ("annotation", "detection")
    ]
    if areas and not candidates:
        raise InputError(
            f"{path}: it has only cells, tiles, TMA cores or outlines on another focal plane or time point. "
            "Export gland annotations drawn on the first plane."
        )
    if classes:
        requested = {name.strip().casefold() for name in classes}
        if missing := requested - {region.label.casefold() for region in candidates}:
            raise InputError(
                f"{path}: it has no area of the class {min(missing)!r}. Give --class one of {found_classes}."
            )
        return [region for region in candidates if region.label.casefold() in requested]
    if any(region.object_type == "annotation" for region in candidates):
        candidates = [
            region for region in candidates if region.object_type == "annotation" or _GLAND.search(region.label)
        ]
    candidates = _drop_containers([region for region in candidates if not _NON_GLAND.search(region.label)])
    specific = [
        region for region in candidates if not (region.has_class and region.label.casefold() in _GENERIC_CLASSES)
    ]
    glands = specific or candidates
    if regions and not glands:
        raise InputError(f"{path}: it outlines no area of a gland class. Draw closed shapes with the class Gland.")
    class_names = {region.label.casefold() for region in glands if region.has_class}
    if len(class_names) > 1 and not all(_GLAND.search(name) or _EPITHELIUM.search(name) for name in class_names):
        error = AmbiguousClassesError(
            f"{path}: it is ambiguous which of the classes {found_classes} are glands. "
            "End the other class names with *, or give 'score' the option --class NAME."
        )
        error.classes = tuple(sorted({region.label.casefold(): region.label for region in glands}.values()))
        raise error
    return glands


def _drop_containers(regions: list[Region]) -> list[Region]:
    """Drop each region that encloses a more specifically labelled one, such as an unclassified frame around glands."""
    ranks = [2 if _GLAND.search(region.label) else int(region.has_class) for region in regions]
    if len(set(ranks)) < 2:
        return regions
    geometries = [region.geometry for region in regions]
    pairs = shapely.STRtree(shapely.point_on_surface(geometries)).query(geometries, "contains").T
    containers = {
        outer
        for outer, inner in pairs
        if ranks[outer] < ranks[inner] and geometries[outer].area > geometries[inner].area
    }
    return [region for index, region in enumerate(regions) if index not in containers]
