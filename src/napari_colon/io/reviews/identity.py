"""The identity of a slide, computed from the bytes of its files and independent of its name and of decoding.

Saved reviews are found by these digests, so no constant or rule in this module may change.
"""

import errno
import hashlib
import os
import re
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.io.atomic import write_atomically
from napari_colon.io.digests import get_file_stamp, hash_values
from napari_colon.io.directories import get_cache_directory
from napari_colon.io.read_errors import translate_read_errors
from napari_colon.io.slides import envi
from napari_colon.io.slides.band_directory import select_band_files
from napari_colon.io.slides.directory_scan import scan_directory
from napari_colon.io.slides.registry import is_zarr

_MAX_UNSAMPLED_BYTES = 2**28
_MIN_CACHED_BYTES = 2**25
_CHUNK_BYTES = 2**20
_SAMPLE_COUNT = 256
_SAMPLE_BYTES = 4096
_ZERO_CHUNK = bytes(_CHUNK_BYTES)
_DIGEST_LENGTH = 24


def compute_content_key(path: Path) -> str:
    """Return the digest of the pixel files of the slide at `path`.

    It covers every byte, unless the files exceed 256 MiB and a sample of them has high entropy. Such a sample holds
    sensor noise or compressed tissue, which no other acquisition reproduces. A sample of blank glass does not qualify.
    """
    with translate_read_errors(path):
        if not (files := _list_pixel_files(path)):
            raise InputError(f"{path}: it holds no pixel file to identify its review by. Open a slide inside it.")
        stamps = [get_file_stamp(file) for file in files]
        sizes = [stamp.size for stamp in stamps]
        if sum(sizes) < _MIN_CACHED_BYTES:
            return _hash_files(path, files, sizes)
        cache_path = get_cache_directory() / "content-keys" / hash_values(files, stamps)
        with suppress(OSError):
            if re.fullmatch(rb"[0-9a-f]{%d}" % _DIGEST_LENGTH, cached_key := cache_path.read_bytes()):
                return cached_key.decode()
        key = _hash_files(path, files, sizes)
    with suppress(OSError), write_atomically(cache_path) as temporary_path:
        temporary_path.write_text(key)
    return key


def compute_probe_key(path: Path) -> str:
    """Return a digest that needs one small read. Slides with one content key have one probe key, but not conversely."""
    with translate_read_errors(path):
        file = max(_list_pixel_files(path), key=lambda file: file.stat().st_size)
        size = file.stat().st_size
        return hashlib.sha256(b"%d " % size + _read_block(file, size // 2)).hexdigest()[:_DIGEST_LENGTH]


def _list_pixel_files(path: Path) -> list[Path]:
    """Return the files that hold pixels, without headers, references, previews and hidden files."""
    suffix = path.suffix.lower()
    if path.is_dir() and is_zarr(path):
        chunk_files = [
            file
            for file in path.rglob("[!.]*")
            if file.is_file()
            and file.name not in ("zarr.json", "Thumbs.db", "desktop.ini")
            and "labels" not in file.relative_to(path).parts[:-1]
        ]
        return sorted(chunk_files or filter(Path.is_file, path.iterdir()), key=Path.as_posix)
    if path.is_dir():
        return [
            file for band_path in select_band_files(scan_directory(path).files) for file in _list_pixel_files(band_path)
        ]
    if suffix == ".hdr":
        return [envi.find_data_file(path) or path]
    if suffix == ".mrxs":
        return sorted(path.with_suffix("").glob("[!.]*.dat", case_sensitive=False), key=Path.as_posix) or [path]
    if suffix == ".vsi":
        return sorted(path.with_name(f"_{path.stem}_").rglob("[!.]*.ets"), key=Path.as_posix) or [path]
    if suffix in (".vms", ".vmu"):
        names = re.findall(rb"(?m)^ImageFile[^=]*=(.*\S)", path.read_bytes())
        return [path.parent / os.fsdecode(name) for name in names] or [path]
    return [path]


def _hash_files(path: Path, files: list[Path], sizes: list[int]) -> str:
    hasher = hashlib.sha256(" ".join(map(str, sizes)).encode())
    if path.is_dir() and is_zarr(path):  # A chunk's name is its position, and blank chunks have no file.
        hasher.update(os.fsencode(" ".join(file.relative_to(path).as_posix() for file in files)))
    if sum(sizes) > _MAX_UNSAMPLED_BYTES and _has_high_entropy(sample := _read_sample(files, sizes)):
        hasher.update(sample)
    else:
        for file, size in zip(files, sizes, strict=True):
            hasher.update(_hash_file(file, size))
    return hasher.hexdigest()[:_DIGEST_LENGTH]


def _read_sample(files: list[Path], sizes: list[int]) -> bytes:
    """Return evenly spaced blocks of the concatenation of `files`, from its first byte to its last."""
    starts = [0, *accumulate(sizes)]
    blocks = []
    for block_index in range(_SAMPLE_COUNT):
        offset = (starts[-1] - _SAMPLE_BYTES) * block_index // (_SAMPLE_COUNT - 1)
        file_index = bisect_right(starts, offset) - 1
        blocks.append(_read_block(files[file_index], offset - starts[file_index]))
    return b"".join(blocks)


def _read_block(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(_SAMPLE_BYTES)


def _has_high_entropy(sample: bytes) -> bool:
    """Return whether over a quarter of the overlapping 8-byte words of `sample` are distinct."""
    words = np.sort(np.ndarray(max(len(sample) - 7, 0), "<u8", sample, strides=(1,)))
    return bool(np.count_nonzero(words[1:] != words[:-1]) > len(words) / 4)


def _hash_file(path: Path, size: int) -> bytes:
    """Return the digest of the chunk digests. A chunk equal to the previous one, as on glass, is not hashed again."""
    hasher, previous_chunk, chunk_digest = hashlib.sha256(), b"", b""
    with path.open("rb") as file, path.open("rb", buffering=0) as seek_file:
        for offset in range(0, size, _CHUNK_BYTES):
            if _is_hole(seek_file.fileno(), offset, size):
                chunk = _ZERO_CHUNK
            else:
                file.seek(offset)
                chunk = file.read(_CHUNK_BYTES)
            if chunk != previous_chunk:
                chunk_digest = hashlib.sha256(chunk).digest()
            previous_chunk = chunk
            hasher.update(chunk_digest)
    return hasher.digest()


def _is_hole(descriptor: int, offset: int, size: int) -> bool:
    """Return whether the system reports a complete chunk at `offset` as unallocated, so that it reads as zeros."""
    if not hasattr(os, "SEEK_DATA") or offset + _CHUNK_BYTES > size:
        return False
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA) >= offset + _CHUNK_BYTES
    except OSError as error:
        return error.errno == errno.ENXIO
