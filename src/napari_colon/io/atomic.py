"""Atomic file writes."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from uuid import uuid4

from napari_colon.core.errors import InputError

_RETRY_DELAYS_S = (0.01, 0.05, 0.2, 0.5)
_WINDOWS_IN_USE_ERRORS = (5, 32)
"""ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION, which renaming onto an open file gives."""


@contextmanager
def write_atomically(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once it is written and flushed to disk.

    It is a hidden file in the same directory with the same suffixes, so writers select the same format.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid4().hex[:12]}.{path.name[-48:]}")
    try:
        yield temporary_path
        _sync_to_disk(temporary_path, os.O_RDWR)
        with suppress(OSError):  # `path` may not exist, and some network file systems have no permissions
            temporary_path.chmod(path.stat().st_mode)
        _replace_file(temporary_path, path)
    finally:
        with suppress(OSError):
            remove_file(temporary_path)
    with suppress(OSError):  # Windows and some network file systems cannot flush a directory
        _sync_to_disk(path.parent, os.O_RDONLY)


@contextmanager
def write_user_file(path: str | PathLike[str]) -> Iterator[Path]:
    """`write_atomically` for a path that the user chose: a failure to write is an `InputError`."""
    try:
        with write_atomically(path) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise InputError(
            f"{path}: it cannot be written ({error.strerror or error}). Check free space and permissions, "
            "and close it in other programs."
        ) from error


def remove_file(path: Path) -> None:
    """Delete `path` if it exists, even if it has the read-only attribute, which prevents deletion on Windows."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        path.chmod(path.stat().st_mode | stat.S_IWRITE)
        path.unlink()


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`. On Windows, wait while a virus scanner or a reader briefly has either open."""
    for delay_s in _RETRY_DELAYS_S:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE_ERRORS:
                raise
            time.sleep(delay_s)
    source.replace(target)


def _sync_to_disk(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
