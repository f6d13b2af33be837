"""The directories that can hold a slide's reviews."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from napari_colon.core.errors import InputError
from napari_colon.io.atomic import write_atomically
from napari_colon.io.digests import hash_values
from napari_colon.io.directories import get_data_directory
from napari_colon.io.reviews.identity import compute_probe_key

SUFFIX = ".review"


def get_sidecar_directory(slide_path: Path) -> Path:
    """Return the directory beside a slide. It has one subdirectory for each slide that was saved under this name."""
    return slide_path.with_name(slide_path.name + SUFFIX)


def get_fallback_directory(slide_name: str) -> Path:
    """Return the substitute for a sidecar directory that is not writable. All slides named `slide_name` share it."""
    return get_data_directory() / "reviews" / (slide_name[:60] + SUFFIX)


def is_read_only(directory: Path) -> bool:
    """Return whether `directory` is missing, not writable, or has no write permission bit (which root could ignore)."""
    return not (os.access(directory, os.W_OK) and directory.stat().st_mode & 0o222)


def list_subdirectories(directory: Path) -> list[Path]:
    try:
        return sorted(path for path in directory.iterdir() if path.is_dir())
    except OSError:
        return []


def list_sidecar_names(directory: Path) -> dict[str, bool]:
    """Return the slide name of each sidecar directory in `directory`, and whether a slide of that name exists."""
    try:
        names = set(os.listdir(directory))  # noqa: PTH208 (a Path for each entry is slow in a long worklist)
    except OSError:
        return {}
    slide_names = (name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX))
    return {slide_name: slide_name in names for slide_name in slide_names}


def record_slide_path(slide_path: Path, probe_key: str) -> None:
    """Add `slide_path` to the user's index of reviewed slides, by which a review is found after its slide has moved."""
    entry_path = _get_index_directory() / probe_key / hash_values(str(slide_path))
    with suppress(OSError):
        if not entry_path.exists():
            with write_atomically(entry_path) as temporary_path:
                temporary_path.write_bytes(os.fsencode(slide_path))


def list_recorded_paths(probe_key: str) -> list[Path]:
    """Return the paths at which this user saved a review of a slide with `probe_key`."""
    try:
        return [Path(os.fsdecode(entry.read_bytes())) for entry in (_get_index_directory() / probe_key).glob("[!.]*")]
    except OSError:
        return []


def may_have_review(path: Path) -> bool:
    """Return whether the slide at `path` may have a review. It decodes no pixels."""
    if list_subdirectories(get_sidecar_directory(path)) or list_subdirectories(get_fallback_directory(path.name)):
        return True
    with suppress(OSError):
        if _has_orphaned_sidecar(path.parent, path.parent.stat().st_mtime_ns):
            return True
    with suppress(InputError):
        return _get_index_directory().is_dir() and bool(list_recorded_paths(compute_probe_key(path)))
    return False


@lru_cache(maxsize=64)
def _has_orphaned_sidecar(directory: Path, modified_ns: int) -> bool:
    """`modified_ns` invalidates the cached result, which saves one directory listing for each worklist row."""
    return not all(list_sidecar_names(directory).values())


def _get_index_directory() -> Path:
    return get_data_directory() / "reviews" / "index"
