"""Reading, merging and writing the versions of one slide's review."""

import errno
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from time import monotonic, time_ns

from filelock import FileLock

from napari_colon.core.errors import InputError
from napari_colon.core.review import ReviewState
from napari_colon.core.slide import Slide
from napari_colon.io.atomic import write_atomically
from napari_colon.io.reviews import paths
from napari_colon.io.reviews.discovery import locate_review
from napari_colon.io.reviews.orientation import IDENTITY
from napari_colon.io.reviews.serialisation import (
    SerialisedField,
    encode_field,
    format_labels,
    is_known_field,
    join_fields,
    split_state,
)
from napari_colon.io.reviews.versions import (
    UnreadableVersionError,
    UnsupportedFormatError,
    Version,
    describe_version,
    get_version_number,
    list_version_files,
    read_version,
    write_version,
)

_UNWRITABLE_ERRNOS = {
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EEXIST,
    errno.ENAMETOOLONG,
}
_REFERENCE_ATTRIBUTES = ("dark", "white")
_RECENT_VERSION_COUNT = 5
_LOCK_TIMEOUT_S = 5
_MISSING_FIELD = SerialisedField(None, None, {})


@dataclass
class _WrittenVersion:
    path: Path
    monotonic_time: float
    is_pinned: bool = False


class ReviewStore:
    """One window's access to a saved review. It reads on construction, writes only in `save` and is not thread-safe.

    `slide` must have been opened without metadata overrides, because the band axis changes its fingerprint.
    """

    def __init__(self, slide: Slide) -> None:
        self.slide_name = slide.name
        self.notices: dict[str, str] = {}
        """Messages for the user, by category."""
        self._slide_path, self._slide_shape = slide.path, slide.shape
        self._locations = locate_review(slide)
        self.identity = (self._locations.sidecar_directory, self._locations.fallback_directory)
        if self._locations.notice:
            self.notices["identity"] = self._locations.notice
        self._newer_format_directories: set[Path] = set()
        self._merged_paths: set[Path] = set()
        self._written_versions: list[_WrittenVersion] = []
        self._latest_fields: dict[str, SerialisedField] = {}
        """The latest state of each field, whichever window saved it."""
        self._merge_latest_versions()
        self._base_fields = dict(self._latest_fields)
        """The state of each field that this window's edits started from."""

    @property
    def state(self) -> ReviewState:
        """The state that this window last read or saved."""
        return self._resolve_references(join_fields(self._base_fields))

    def save_state(self, state: ReviewState, *, force_fallback: bool = False) -> None:
        """Write a version with the fields that this window changed, merged with those that other windows saved.

        The fallback directory is used if the sidecar is not writable or, with `force_fallback`, after any failure.
        """
        changes = self._find_changes(state)
        if not changes:
            return
        self._merge_latest_versions()
        sidecar_directory = self._locations.sidecar_directory
        if sidecar_directory and self._is_writable(sidecar_directory):
            try:
                return self._write_changes(sidecar_directory, changes)
            except (OSError, InputError) as error:
                if not force_fallback and getattr(error.__cause__ or error, "errno", None) not in _UNWRITABLE_ERRNOS:
                    raise
        self._write_changes(self._fallback_directories[-1], changes)

    def list_versions(self) -> list[Version]:
        """Return the readable versions, newest first."""
        versions = []
        for path in (path for directory in self._directories for path in list_version_files(directory)):
            with suppress(UnreadableVersionError, UnsupportedFormatError):
                versions.append(describe_version(path))
        return sorted(versions, key=lambda version: version.saved, reverse=True)

    def read_state(self, version: Version) -> ReviewState:
        return self._resolve_references(join_fields(self._read_fields(version.path)))

    def pin_last_version(self) -> None:
        """Exclude the last version that this window wrote from pruning."""
        if self._written_versions:
            self._written_versions[-1].is_pinned = True

    @property
    def _fallback_directories(self) -> list[Path]:
        """The last one holds no version of a newer format."""
        directories = [self._locations.fallback_directory]
        while directories[-1] in self._newer_format_directories:
            directories.append(directories[-1] / "older-release")
        return directories

    @property
    def _directories(self) -> list[Path]:
        locations = self._locations
        directories = [locations.sidecar_directory, *locations.source_directories, *self._fallback_directories]
        return list(dict.fromkeys(filter(None, directories)))

    def _is_writable(self, directory: Path) -> bool:
        existing_directory = next(
            (path for path in (directory, directory.parent) if os.access(path, os.F_OK)), directory.parents[1]
        )
        return directory not in self._newer_format_directories and not paths.is_read_only(existing_directory)

    def _read_fields(self, path: Path) -> dict[str, SerialisedField]:
        """Return the fields of the version at `path`, in the slide's current orientation."""
        fields = read_version(path)
        orientation = self._locations.source_directories.get(path.parent, IDENTITY)
        if orientation == IDENTITY:
            return fields
        values = split_state(orientation.transform_state(join_fields(fields), self._slide_shape))
        modified_ms = max((field.modified_ms for field in fields.values()), default=0)
        return {name: field for name, field in fields.items() if field.value is None} | {
            name: replace(encode_field(name, value), modified_ms=modified_ms) for name, value in values.items()
        }

    def _merge_latest_versions(self) -> None:
        visited_directories: set[Path] = set()
        while directory := next((path for path in self._directories if path not in visited_directories), None):
            visited_directories.add(directory)
            self._merge_directory(directory)

    def _merge_directory(self, directory: Path) -> None:
        """Merge the readable versions with the highest number. File synchronisation can deliver more than one."""
        for _, version_paths in groupby(list_version_files(directory), get_version_number):
            try:
                if sum(map(self._merge_version, version_paths)):
                    return
            except UnsupportedFormatError:
                self._newer_format_directories.add(directory)
                self.notices["release"] = (
                    f"A review of {self.slide_name} was saved by a newer release, so it is not shown: upgrade "
                    "napari-colon. It is not changed, and new edits are saved separately."
                )
                return

    def _merge_version(self, path: Path) -> bool:
        """Merge the version at `path` into the latest fields, and return whether it is readable."""
        if path in self._merged_paths:
            return True
        try:
            fields = self._read_fields(path)
        except UnreadableVersionError:
            self.notices["corruption"] = (
                f"The last version of the review of {self.slide_name} cannot be read ({path}). "
                "The previous version, if any, is shown."
            )
            return False
        self._merged_paths.add(path)
        self.pin_last_version()  # The other window may have overwritten fields of that version.
        for name, field in fields.items():
            if field.modified_ms > self._latest_fields.get(name, _MISSING_FIELD).modified_ms:
                self._latest_fields[name] = field
        if unknown_names := [name for name in fields if not is_known_field(name) and fields[name].json is not None]:
            self.notices["unknown"] = (
                f"The review of {self.slide_name} has data that this release cannot show ({unknown_names[0]}). "
                "It is preserved: upgrade napari-colon to see it."
            )
        return True

    def _find_changes(self, state: ReviewState) -> dict[str, SerialisedField]:
        values, changes = split_state(self._relativise_references(state)), {}
        for name in [*values, *(name for name in self._base_fields if name not in values)]:
            base_field = self._base_fields.get(name, _MISSING_FIELD)
            if values.get(name) is not base_field.value:
                field = encode_field(name, values.get(name))
                if field.json != base_field.json and field.json != _reencode_json(name, base_field):
                    changes[name] = field
                else:
                    self._base_fields[name] = replace(base_field, value=field.value)
        return changes

    def _write_changes(self, directory: Path, changes: dict[str, SerialisedField]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "lock", timeout=_LOCK_TIMEOUT_S):
            self._merge_latest_versions()
            if directory in self._newer_format_directories:
                raise InputError(f"a newer release has just saved to {directory}")
            for temporary_path in directory.glob(".*.zip"):  # Left by a process that crashed while writing.
                temporary_path.unlink()
            now_ms, conflicting_names = time_ns() // 10**6, []
            for name, field in changes.items():
                latest_field = self._latest_fields.get(name, _MISSING_FIELD)
                changes[name] = replace(field, modified_ms=max(now_ms, latest_field.modified_ms + 1))
                if latest_field.json not in (self._base_fields.get(name, _MISSING_FIELD).json, field.json):
                    conflicting_names.append(name)
            number = max(map(get_version_number, list_version_files(directory)), default=0) + 1
            path = directory / f"{number:06}-{secrets.token_hex(3)}.zip"
            summary = format_labels([name for name in changes if not name.endswith("/window")] or changes)
            with write_atomically(path) as temporary_path:
                write_version(temporary_path, self._latest_fields | changes, summary)
        self._merged_paths.add(path)
        self._latest_fields |= changes
        self._base_fields |= changes
        if self._slide_path:
            paths.record_slide_path(self._slide_path, self._locations.probe_key)
        if conflicting_names:
            self.notices["conflict"] = (
                f"Another window also changed the {format_labels(conflicting_names)} on {self.slide_name}. "
                "Your change is now current; the other can be restored from the earlier versions."
            )
        if any(field.value is None for field in changes.values()):
            self.pin_last_version()
        self._written_versions.append(_WrittenVersion(path, monotonic()))
        self._prune_versions()

    def _prune_versions(self) -> None:
        """Delete versions that this window wrote, so that the interval between the remaining ones grows with age."""
        versions = self._written_versions
        for index in range(len(versions) - _RECENT_VERSION_COUNT - 1, 0, -1):
            earlier, version, later = versions[index - 1 : index + 2]
            age = versions[-1].monotonic_time - version.monotonic_time
            if not version.is_pinned and later.monotonic_time - earlier.monotonic_time < age / 2:
                with suppress(OSError):
                    versions.pop(index).path.unlink()

    def _relativise_references(self, state: ReviewState) -> ReviewState:
        """Return `state` with relative paths for references below the slide's directory, so that it can move."""
        paths = {}
        for attribute in _REFERENCE_ATTRIBUTES:
            path = getattr(state.settings, attribute)
            if path and self._slide_path and Path(path).is_relative_to(self._slide_path.parent):
                paths[attribute] = Path(path).relative_to(self._slide_path.parent).as_posix()
        return replace(state, settings=replace(state.settings, **paths))  # type: ignore[arg-type]

    def _resolve_references(self, state: ReviewState) -> ReviewState:
        directory = self._slide_path.parent if self._slide_path else Path()
        paths = {
            attribute: str(directory / path)
            for attribute in _REFERENCE_ATTRIBUTES
            if (path := getattr(state.settings, attribute))
        }
        return replace(state, settings=replace(state.settings, **paths))  # type: ignore[arg-type]


def _reencode_json(name: str, field: SerialisedField) -> object:
    """Return the JSON that this release writes for `field`, where `is` cannot detect that it is unchanged.

    `split_state` builds a new tuple for a field with dependent attributes, and another release or zlib version may have
    stored the same value differently. Treating that as an edit would overwrite another window's result.
    """
    return encode_field(name, field.value).json if isinstance(field.value, tuple) else field.json
