"""Digests that identify the inputs of cached results and resumed runs."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from napari_colon.io.read_errors import translate_read_errors


class FileStamp(NamedTuple):
    """The file attributes that a write or a replacement changes."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int


def get_file_stamp(path: Path) -> FileStamp:
    status = path.stat()
    return FileStamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def hash_values(*values: object) -> str:
    """Return the digest of `values`, each of which must be fully described by its `repr`."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_contents(paths: Iterable[Path]) -> str:
    """Return the digest of the contents of `paths`, independent of their names."""
    digests = []
    for path in paths:
        with translate_read_errors(path, "file"):
            digests.append(hash_file(path))
    return hash_values(digests)
