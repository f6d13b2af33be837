"""One saved version: an immutable zip archive of `review.json` and arrays."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from napari_colon import __version__
from napari_colon.core.errors import InputError
from napari_colon.io.reviews.schema import FORMAT, migrate_format_1
from napari_colon.io.reviews.serialisation import SerialisedField, decode_field, join_fields

_MANIFEST_NAME = "review.json"
_MANIFEST_KEYS = {"format", "release", "saved", "summary", "parts"}
_ENTRY_KEYS = {"changed", "value"}


class UnreadableVersionError(InputError):
    """A version is corrupt or inaccessible."""


class UnsupportedFormatError(InputError):
    """A version has the format of a later release."""


@dataclass(frozen=True)
class Version:
    """The description of a saved version."""

    path: Path
    saved: datetime
    summary: str
    """The labels of the fields that this version changed."""


def list_version_files(directory: Path) -> list[Path]:
    """Return the version files in `directory`, newest first."""
    try:
        return sorted(directory.glob("[0-9]" * 6 + "*.zip"), reverse=True)
    except OSError:
        return []


def get_version_number(path: Path) -> int:
    return int(path.name[:6])


def write_version(path: Path, fields: Mapping[str, SerialisedField], summary: str) -> None:
    manifest = {
        "format": FORMAT,
        "release": __version__,
        "saved": datetime.now(UTC).isoformat(),
        "summary": summary,
        "parts": {name: {"changed": field.modified_ms, "value": field.json} for name, field in fields.items()},
    }
    members = {name: content for field in fields.values() for name, content in field.members.items()}
    with ZipFile(path, "w") as archive:
        archive.writestr(_MANIFEST_NAME, json.dumps(manifest))
        for name, content in members.items():
            archive.writestr(name, content)


def read_version(path: Path) -> dict[str, SerialisedField]:
    """Return the fields of a version in the current format. Unknown keys become fields with no `value`."""
    with _open_version(path) as (archive, manifest):
        members = {name: archive.read(name) for name in archive.namelist() if name != _MANIFEST_NAME}
        entries = migrate_format_1(manifest["parts"]) if manifest["format"] == 1 else manifest["parts"]
        fields: dict[str, SerialisedField] = {}
        for name, entry in entries.items():
            fields |= decode_field(name, entry["value"], entry["changed"], members)
            for key in entry.keys() - _ENTRY_KEYS:
                fields |= decode_field(f"unknown/{key}/{name}", entry[key], entry["changed"], members)
        for key in manifest.keys() - _MANIFEST_KEYS:
            fields |= decode_field(f"unknown/{key}", manifest[key], 1, members)
        join_fields(fields)  # Validate now, so that the caller can fall back to an earlier version.
        return fields


def describe_version(path: Path) -> Version:
    with _open_version(path) as (_, manifest):
        return Version(path, datetime.fromisoformat(manifest["saved"]).astimezone(), str(manifest["summary"]))


@contextmanager
def _open_version(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST_NAME))
            if manifest["format"] > FORMAT:
                raise UnsupportedFormatError(
                    f"{path}: it has format {manifest['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade napari-colon."
                )
            yield archive, manifest
    except UnsupportedFormatError:
        raise
    except Exception as error:  # zipfile, gzip, json and numpy raise many exception types for corrupt input.
        raise UnreadableVersionError(f"{path}: cannot be read ({error}). Choose another version.") from error
