"""Selection of the review directories that belong to one slide.

A review directory is named `CONTENT_KEY`, `CONTENT_KEY-FINGERPRINT` or, in format 1, `FINGERPRINT`.
The content key of a scene other than the first ends in `s` and the scene index.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Slide
from napari_colon.io.reviews import paths
from napari_colon.io.reviews.fingerprint import compute_fingerprint, is_fingerprint_exact
from napari_colon.io.reviews.identity import compute_content_key, compute_probe_key
from napari_colon.io.reviews.legacy import LegacyMatch, match_fingerprints
from napari_colon.io.reviews.orientation import IDENTITY, Orientation
from napari_colon.io.reviews.versions import describe_version, list_version_files

_LEGACY_NAME = re.compile("[0-9a-f]{16}")
_MAX_WRITE_SECONDS = 2.0
_MAX_IN_MEMORY_VALUES = 2**28


@dataclass
class ReviewLocations:
    sidecar_directory: Path | None
    fallback_directory: Path
    """The two directories that new versions are written to."""
    source_directories: dict[Path, Orientation] = field(default_factory=dict)
    """Other directories of this slide, which are only read, and the orientation of their coordinates."""
    probe_key: str = ""
    notice: str = ""
    """Why a review under this slide's name was not selected."""


def locate_review(slide: Slide) -> ReviewLocations:
    """Return the review directories of `slide`, which must have been opened without metadata overrides."""
    if slide.path is None:
        key = compute_fingerprint(slide.data, max_exact_values=_MAX_IN_MEMORY_VALUES).key
        directory = paths.get_fallback_directory(slide.name) / key
        legacy_directory = directory.with_name(compute_fingerprint(slide.data).key)
        return ReviewLocations(None, directory, {legacy_directory: IDENTITY})
    return _ReviewSearch(slide, slide.path).locate_review()


class _ReviewSearch:
    def __init__(self, slide: Slide, path: Path) -> None:
        self._slide, self._path = slide, path
        self._file_key = compute_content_key(path)
        self._content_key = f"{self._file_key}s{slide.scene}" if slide.scene else self._file_key
        self._probe_key = compute_probe_key(path)
        # Equal values in every pixel also identify a slide, for example after its metadata was corrected.
        self._exact_key = compute_fingerprint(slide.data).key if is_fingerprint_exact(slide.data) else ""
        self._sidecar_root = paths.get_sidecar_directory(path)
        self._fallback_root = paths.get_fallback_directory(path.name)

    def locate_review(self) -> ReviewLocations:
        sidecars = paths.list_subdirectories(self._sidecar_root)
        own_directories = [*sidecars, *paths.list_subdirectories(self._fallback_root)]
        sources = {directory: IDENTITY for directory in own_directories if self._has_same_identity(directory)}
        own_matches = self._match_legacy_directories(own_directories, exhaustive=True)
        moved_directories, orphaned_directories = self._search_other_names(include_existing=not sources)
        sources |= dict.fromkeys(moved_directories, IDENTITY)

        fingerprint_key, notice = self._exact_key, ""
        matches = own_matches | self._match_legacy_directories(orphaned_directories, exhaustive=False)
        for directory, match in matches.items():
            if self._is_legacy_owner(directory, match, sources):
                sources[directory] = match.orientation
                fingerprint_key = fingerprint_key or ("" if match.is_exact else directory.name)
            elif directory in own_matches and not self._is_claimed(directory):
                notice = (
                    f"An earlier release saved {directory}, which may belong to {self._path.name} or to another slide "
                    f"of the same size, so it is not shown. If it is this slide's, rename it to {self._content_key}."
                )
        other_directories = (directory for directory in sidecars if not directory.name.startswith(self._file_key))
        if not sources and not notice and (other := next(filter(list_version_files, other_directories), None)):
            notice = (
                f"The review saved beside {self._path.name} belongs to other pixels, so it is not shown or changed. "
                f"If it was made on this image, rename {other} to {self._content_key}."
            )
        name = "-".join(filter(None, [self._content_key, fingerprint_key]))
        return ReviewLocations(self._sidecar_root / name, self._fallback_root / name, sources, self._probe_key, notice)

    def _has_same_identity(self, directory: Path) -> bool:
        content_key, _, fingerprint_key = directory.name.partition("-")
        return content_key == self._content_key or (bool(fingerprint_key) and fingerprint_key == self._exact_key)

    def _search_other_names(self, *, include_existing: bool) -> tuple[list[Path], list[Path]]:
        """Return this slide's directories under former paths, and all directories of sibling slides that are missing.

        A path that still holds the same content is a copy of the slide, and keeps its own review.
        """
        former_paths = {*paths.list_recorded_paths(self._probe_key)}
        orphaned_directories = []
        for name, exists in paths.list_sidecar_names(self._path.parent).items():
            if include_existing or not exists:
                former_paths.add(self._path.parent / name)
            if not exists:
                orphaned_directories += paths.list_subdirectories(self._path.parent / (name + paths.SUFFIX))
        moved_directories = []
        for path in sorted(former_paths - {self._path}):
            roots = paths.get_sidecar_directory(path), paths.get_fallback_directory(path.name)
            directories = [
                directory
                for root in roots
                for directory in paths.list_subdirectories(root)
                if directory.name.partition("-")[0] == self._content_key
            ]
            if directories and not self._is_copy(path):
                moved_directories += directories
        return moved_directories, orphaned_directories

    def _is_copy(self, path: Path) -> bool:
        with suppress(InputError, OSError):  # A link or a differently spelled path names the same file.
            return not path.samefile(self._path) and compute_content_key(path) == self._file_key
        return False

    def _match_legacy_directories(self, directories: list[Path], *, exhaustive: bool) -> dict[Path, LegacyMatch]:
        directories = [directory for directory in directories if _LEGACY_NAME.fullmatch(directory.name)]
        matches = match_fingerprints(self._slide, {directory.name for directory in directories}, exhaustive=exhaustive)
        return {directory: matches[directory.name] for directory in directories if directory.name in matches}

    def _is_legacy_owner(self, directory: Path, match: LegacyMatch, sources: dict[Path, Orientation]) -> bool:
        """Return whether the format 1 review in `directory` is this slide's: a sampled fingerprint can collide."""
        if match.is_exact or any(source.name.endswith(f"-{directory.name}") for source in sources):
            return True
        if self._is_claimed(directory):
            return False
        return match.fingerprint.is_distinctive or (
            directory.parent == self._sidecar_root
            and self._slide.scene_count == 1
            and not self._was_replaced_after(directory)
        )

    def _is_claimed(self, directory: Path) -> bool:
        """Return whether a slide with other content has continued the format 1 review in `directory`."""
        siblings = paths.list_subdirectories(directory.parent)
        return any(
            sibling.name.endswith(f"-{directory.name}") and not self._has_same_identity(sibling) for sibling in siblings
        )

    def _was_replaced_after(self, directory: Path) -> bool:
        """Return whether the slide was modified after the last save. A copy that reset the times proves nothing."""
        with suppress(InputError, OSError):
            for version_path in list_version_files(directory)[:1]:
                written = version_path.stat().st_mtime
                has_original_time = written - describe_version(version_path).saved.timestamp() < _MAX_WRITE_SECONDS
                return has_original_time and self._path.stat().st_mtime > written
        return False
