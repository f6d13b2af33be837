"""Storage of each slide's results, so that a batch can resume and replaces only its own earlier outputs."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

from napari_colon.core.errors import InputError
from napari_colon.io.atomic import remove_file, write_atomically
from napari_colon.io.digests import hash_file, hash_values
from napari_colon.io.slides import list_slide_files

RECORDS = ".napari-colon"
"""The subdirectory of an output directory that records the owner of each name and the inputs of each file."""
_MAX_NAME_BYTES = 160  # File systems allow 255, including the suffix and a temporary prefix.
_MIN_NAME_BYTES = 20
_WINDOWS_MAX_PATH = 259
_MAX_SUFFIX_LENGTH = 60
"""The characters that a staged output adds at most to the directory and the name."""

Result = dict[str, Any]
ResultFactory = Callable[[dict[str, Path]], Result]
"""Computes a result, and writes each kind of file to the given path."""


def get_slide_digest(slide_path: Path) -> str:
    """Return a digest of the slide's files, including their names, which may encode wavelengths."""
    return hash_values([(path.name, hash_file(path)) for path in list_slide_files(slide_path)])


@dataclass(frozen=True)
class TemporaryResultStore:
    """Results without files, cached so that an interrupted batch can resume."""

    directory: Path

    def prepare_scenes(self, scenes: Sequence[int | None]) -> list[Self]:
        """Return the store of each of `scenes`. The recipe distinguishes their results."""
        return [self] * len(scenes)

    def remove_stale_results(self, slide_digest: str) -> None:
        """Do nothing: these results are keyed on `slide_digest`."""

    def get_or_compute(self, recipe: str, slide_digest: str, compute_result: ResultFactory) -> Result:
        path = self.directory / hash_values(recipe, slide_digest)
        result = _read_record(path)
        if not result:
            result = compute_result({})
            with suppress(OSError):  # A full or read-only cache only prevents resuming.
                self.directory.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(result))
        return result


@dataclass(frozen=True)
class OutputStore:
    """The files of one command for one slide: `name` with each of `suffixes`, in `directory`."""

    directory: Path
    name: str
    command: str
    suffixes: dict[str, str]
    scene: int | None = None
    """The scene in the file names, or None for a slide with one scene."""

    def prepare_scenes(self, scenes: Sequence[int | None]) -> list[Self]:
        """Record that the slide may have outputs for `scenes`, and return the store of each."""
        recorded_scenes = self._read_scenes()
        if new_scenes := {scene for scene in scenes if scene is not None} - set(recorded_scenes):
            with write_atomically(self._scene_list_path) as temporary_path:
                temporary_path.write_text(json.dumps({"scenes": sorted([*recorded_scenes, *new_scenes])}))
        return [replace(self, scene=scene) for scene in scenes]

    def remove_stale_results(self, slide_digest: str) -> None:
        """Remove the files, of every scene, that were computed from other content than `slide_digest`."""
        for store in self.list_scene_stores():
            if _read_record(store._record_path).get("slide_digest") != slide_digest:
                store._remove_files()

    def list_scene_stores(self) -> list[Self]:
        """Return this store and that of each scene that an earlier run recorded."""
        return [self, *(replace(self, scene=scene) for scene in self._read_scenes())]

    def get_or_compute(self, recipe: str, slide_digest: str, compute_result: ResultFactory) -> Result:
        """Return the recorded result if its inputs and files are unchanged, and otherwise compute it.

        After an interruption at any point, the record lists every file that exists.
        """
        record = _read_record(self._record_path)
        if self.scene is not None and (foreign_paths := self._list_foreign_files()):
            raise InputError(f"the output {foreign_paths[0]} exists and is not from this slide. Give another --out.")
        is_current = (record.get("key"), record.get("slide_digest")) == (recipe, slide_digest)
        if not is_current or self._get_file_digests() != record["files"]:
            with TemporaryDirectory(dir=self.directory / RECORDS) as staging:
                staged = {kind: Path(staging, path.name) for kind, path in self.paths.items()}
                try:
                    result = compute_result(staged)
                except InputError as error:
                    raise InputError(str(error).replace(staging, str(self.directory))) from error
                written = {kind: path for kind, path in staged.items() if path.exists()}
                record = {
                    "key": recipe,
                    "slide_digest": slide_digest,
                    "result": result,
                    "files": {kind: hash_file(path) for kind, path in written.items()},
                    "names": [path.name for path in written.values()],
                }
                self._remove_files()
                with write_atomically(self._record_path) as temporary_path:
                    temporary_path.write_text(json.dumps(record))
                for kind, path in written.items():
                    path.replace(self.paths[kind])
        return record["result"] | {"files": {kind: str(self.paths[kind]) for kind in record["files"]}}

    @property
    def paths(self) -> dict[str, Path]:
        stem = self.name if self.scene is None else f"{self.name}.scene-{self.scene}"
        return {kind: self.directory / (stem + suffix) for kind, suffix in self.suffixes.items()}

    def reserve_name(self, slide_path: Path) -> bool:
        """Reserve this name for `slide_path`, unless another slide owns it or a file is foreign or was edited."""
        if any(store._list_foreign_files() for store in self.list_scene_stores()):
            return False
        owner = _Owner.from_slide_path(self.name, slide_path, self.directory)
        owner_path = self.directory / RECORDS / f"{self.name.casefold()}.owner"
        with suppress(FileExistsError), owner_path.open("x") as file:
            json.dump(owner._asdict(), file)
        previous = _Owner.from_file(owner_path)
        if previous == owner:
            return True
        if not previous.keys & owner.keys:
            is_orphaned = not any(os.path.exists(self.directory / key) for key in previous.keys)  # noqa: PTH110
            if not (is_orphaned and self._was_computed_from(slide_path)):
                return False
        with write_atomically(owner_path) as temporary_path:
            temporary_path.write_text(json.dumps(owner._asdict()))
        return True

    @property
    def _record_path(self) -> Path:
        suffix = self.command if self.scene is None else f"{self.command}-{self.scene}"
        return self.directory / RECORDS / f"{self.name.casefold()}.{suffix}"

    @property
    def _scene_list_path(self) -> Path:
        return self.directory / RECORDS / f"{self.name.casefold()}.{self.command}-scenes"

    def _read_scenes(self) -> list[int]:
        return _read_record(self._scene_list_path).get("scenes", [])

    def _list_foreign_files(self) -> list[Path]:
        """Return the existing output paths that this store did not write, or that were edited since."""
        recorded_digests = _read_record(self._record_path).get("files", {})
        digests = self._get_file_digests()
        return [self.paths[kind] for kind, digest in digests.items() if recorded_digests.get(kind) != digest]

    def _was_computed_from(self, slide_path: Path) -> bool:
        try:
            digests = {_read_record(store._record_path).get("slide_digest") for store in self.list_scene_stores()}
            return get_slide_digest(slide_path) in digests
        except InputError, OSError:
            return False

    def _get_file_digests(self) -> dict[str, str]:
        return {kind: hash_file(path) for kind, path in self.paths.items() if path.exists()}

    def _remove_files(self) -> None:
        for path in set(self.paths.values()) - set(self._list_foreign_files()):
            remove_file(path)


class _Owner(NamedTuple):
    """The slide that an output name belongs to. One of its paths survives a move of the outputs, or of both."""

    name: str
    absolute_path: str
    relative_path: str
    """Relative to the output directory."""

    @classmethod
    def from_slide_path(cls, name: str, slide_path: Path, output_directory: Path) -> _Owner:
        path = slide_path.parent.resolve() / slide_path.name
        output_directory = output_directory.resolve()
        is_same_drive = path.anchor == output_directory.anchor
        return cls(name, str(path), str(path.relative_to(output_directory, walk_up=True) if is_same_drive else path))

    @classmethod
    def from_file(cls, path: Path) -> _Owner:
        if record := _read_record(path):
            return cls(record["name"], record["absolute_path"], record["relative_path"])
        absolute_path = os.fsdecode(path.read_bytes())  # the format of version 0.2
        return cls("", absolute_path, absolute_path)

    @property
    def keys(self) -> set[str]:
        return {self.absolute_path, self.relative_path}


def assign_output_names(
    slides: Sequence[Path], directory: Path, command: str, suffixes: dict[str, str]
) -> Iterator[OutputStore]:
    """Yield uniquely named outputs for each slide: its previous name, else its stem, else a longer part of its path."""
    (directory / RECORDS).mkdir(parents=True, exist_ok=True)
    owned_names = defaultdict(set)
    for owner in map(_Owner.from_file, (directory / RECORDS).glob("*.owner")):
        for key in owner.keys:
            owned_names[key].add(owner.name or Path(owner.absolute_path).stem)
    parents_by_stem = defaultdict(list)
    for slide in slides:
        parents_by_stem[slide.stem.casefold()].append(slide.parent.parts)
    common_depth = {stem: _get_common_depth(parents) for stem, parents in parents_by_stem.items()}
    used_names = set()
    for slide in slides:
        stem = slide.stem.casefold()
        previous_names = {
            name for key in _Owner.from_slide_path("", slide, directory).keys for name in owned_names[key]
        }
        names = sorted(previous_names, key=lambda name: (len(name), name))
        if len(parents_by_stem[stem]) == 1:
            names += [slide.stem, f"{slide.parent.name}-{slide.name}"]
        else:
            names.append("-".join(slide.parts[max(common_depth[stem], 1) :]))
        for full_name in chain(names, (f"{names[-1]}-{number}" for number in count(2))):
            name = _truncate_name(full_name, directory)
            outputs = OutputStore(directory, name, command, suffixes)
            if name.casefold() not in used_names and outputs.reserve_name(slide):
                used_names.add(name.casefold())
                yield outputs
                break


def list_written_files(directory: Path) -> set[str]:
    """Return the names of the files that batches wrote in `directory`, which must not be listed as slides."""
    return {name for record in directory.glob(f"{RECORDS}/*") for name in _read_record(record).get("names", ())}


def _get_common_depth(directories: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*directories, strict=False))))


def _truncate_name(name: str, directory: Path) -> str:
    """Return the end of `name` that fits in a file name and, on Windows, in a path under `directory`."""
    max_bytes = _MAX_NAME_BYTES
    if sys.platform == "win32":
        max_bytes = min(max(_WINDOWS_MAX_PATH - _MAX_SUFFIX_LENGTH - len(str(directory)), _MIN_NAME_BYTES), max_bytes)
    return name.encode(errors="replace")[-max_bytes:].decode(errors="ignore")


def _read_record(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
