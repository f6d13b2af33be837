"""The entries of one directory, classified by name. Only files without a suffix are opened."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from napari_colon.io.slides.envi import DATA_SUFFIXES
from napari_colon.io.slides.name_parsing import get_natural_sort_key, parse_reference_name
from napari_colon.io.slides.registry import READER_BY_SUFFIX, is_suffixless_dicom

TRUTH_KEYWORDS = frozenset(
    {"anno", "annot", "annotation", "groundtruth", "gt", "label", "lbl", "mask", "seg", "segmentation", "truth"}
)
_KEYWORDS = "|".join(sorted(TRUTH_KEYWORDS | {"heatmap", "outline", "pred", "prediction", "seed"}))
_HIDDEN_PREFIXES = (".", "__macosx", "$recycle.bin", "system volume information")
_QUALIFIERS = "binary|cp|gland|ground|instance|simple"
_COMPANION_PATTERNS = (
    re.compile(
        rf"(?P<owner>.+?)[ _.-]+(?:(?:{_QUALIFIERS})[ _.-]?)?(?P<keyword>{_KEYWORDS})s?"
        rf"(?:[ _.-]+(?:{_KEYWORDS})s?)?(?:[ _.-]*\(?\d+\)?)?"
    ),
    re.compile(rf"(?P<owner>.+)[ _.-]+(?P<keyword>{_KEYWORDS})s?"),
    re.compile(rf"(?P<keyword>{_KEYWORDS})s?[ _.-]+(?P<owner>.+)"),
)


class DirectoryScan(NamedTuple):
    files: list[Path]
    """One file per slide, in natural order."""
    directories: list[Path]
    references: list[Path]
    """Files and directories that are named like dark or white references."""
    companions: list[Path]
    """Files that are named like a mask or a result of another entry."""


def get_stem(name: str) -> str:
    """Return the file name without its suffix, which may be compound: `.hdr`, `.raw.hdr` or `.ome.tif`."""
    stem, dot, _ = name.rpartition(".")
    if not dot:
        return name
    return stem.rpartition(".")[0] if stem.lower().endswith((".ome", *DATA_SUFFIXES)) else stem


def get_data_directory_name(name: str) -> str | None:
    """Return the lower-case name of the directory with the pixels of an MRXS or VSI file, or else None."""
    stem, _, suffix = name.lower().rpartition(".")
    return {"mrxs": stem, "vsi": f"_{stem}_"}.get(suffix)


def parse_companion_name(name: str) -> list[tuple[str, str]]:
    """Return each lower-case (slide name, keyword) pair that the file name can be split into.

    >>> parse_companion_name("Train_1_anno.bmp")[0]
    ('train_1', 'anno')
    """
    matches = (pattern.fullmatch(get_stem(name).lower()) for pattern in _COMPANION_PATTERNS)
    return [(match["owner"], match["keyword"]) for match in matches if match]


def scan_directory(directory: Path) -> DirectoryScan:
    """Classify the entries of `directory`, omitting hidden files, reviews, and ENVI, MRXS and VSI data."""
    with os.scandir(directory) as scan:
        entries = {entry.name: entry.is_dir() for entry in scan if not entry.name.lower().startswith(_HIDDEN_PREFIXES)}
    file_names = [
        name
        for name, is_dir in entries.items()
        if not is_dir and (not _is_data(name) if _get_reader(name) else is_suffixless_dicom(directory / name))
    ]
    directory_names = [name for name, is_dir in entries.items() if is_dir and not name.lower().endswith(".review")]
    data_directories = {get_data_directory_name(name) for name in file_names}
    stems = {get_stem(name).lower() for name in file_names}
    owners = {
        spelling.lower()
        for name in (*file_names, *directory_names)
        for spelling in (name, get_stem(name), name.rpartition(".")[0])
    }
    listing = DirectoryScan([], [], [], [])
    for name in sorted(file_names, key=get_natural_sort_key):
        if _is_reference(name, get_stem(name).lower(), stems):
            listing.references.append(directory / name)
        elif _is_companion(name, owners):
            listing.companions.append(directory / name)
        else:
            listing.files.append(directory / name)
    stems |= {get_stem(name).lower() for name in directory_names}
    for name in sorted(directory_names, key=get_natural_sort_key):
        if _is_reference(name, get_stem(name).lower(), stems):
            listing.references.append(directory / name)
        elif name.lower() not in data_directories:
            listing.directories.append(directory / name)
    return listing


def _get_reader(name: str) -> str | None:
    return READER_BY_SUFFIX.get("." + name.rpartition(".")[2].lower()) if "." in name else None


def _is_data(name: str) -> bool:
    return name.lower().endswith(DATA_SUFFIXES)


def _is_companion(name: str, owners: set[str]) -> bool:
    """Return whether `name` is a mask or result name for one of `owners`. Scanner formats never store masks."""
    is_scanner_format = _get_reader(name) == "openslide_reader" or name.lower().endswith((".svs", ".qptiff"))
    return not is_scanner_format and any(owner in owners for owner, _ in parse_companion_name(name))


def _is_reference(name: str, stem: str, stems: set[str]) -> bool:
    """`white.hdr` and `scan_dark.tif` are references; `white.png` and `Mr White.svs` are slides."""
    if not ("dark" in stem or "white" in stem) or not (parts := parse_reference_name(stem)):
        return False
    _, owner, is_explicit = parts
    return is_explicit or (
        _get_reader(name) not in ("pillow_reader", "openslide_reader") and (owner in stems if owner else len(stems) > 1)
    )
