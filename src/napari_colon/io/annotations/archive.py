"""A zip file of ImageJ ROIs, or of QuPath's GeoJSON."""

from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from napari_colon.core.errors import InputError
from napari_colon.core.regions import Region
from napari_colon.io.annotations import geojson, imagej
from napari_colon.io.slides.limits import require_loadable

_PARSERS = {".roi": imagej.parse_roi, ".geojson": geojson.parse_geojson, ".json": geojson.parse_geojson}


def read_regions(path: Path) -> list[Region]:
    with ZipFile(path) as archive:
        require_loadable(path, [sum(member.file_size for member in archive.infolist())], 1)
        names = [(PurePosixPath(member.filename.lower()), member) for member in archive.infolist()]
        members = [(name.suffix, member) for name, member in names if name.suffix in _PARSERS and name.name[0] != "."]
        if not members:
            raise InputError(
                f"{path}: it contains no ImageJ ROI and no GeoJSON. Save the set from ImageJ's ROI Manager."
            )
        return [region for suffix, member in members for region in _PARSERS[suffix](archive.read(member))]
