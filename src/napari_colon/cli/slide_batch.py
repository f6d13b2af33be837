"""Resumable execution of a job on every scene of the slides in the arguments."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from glob import glob
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from typer import Exit

from napari_colon.cli.batch import run_batch
from napari_colon.cli.batch_failure import Failure
from napari_colon.cli.console import (
    EXIT_BAD_INPUT,
    EXIT_INTERNAL_ERROR,
    format_scene_name,
    print_error,
    print_json,
    print_result,
)
from napari_colon.cli.logged_warnings import collect_warnings
from napari_colon.cli.metadata_options import MetadataOverrides
from napari_colon.cli.outputs import (
    OutputStore,
    Result,
    TemporaryResultStore,
    assign_output_names,
    get_slide_digest,
    list_written_files,
)
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress, scale_progress
from napari_colon.core.slide import Slide
from napari_colon.io.digests import hash_file, hash_values
from napari_colon.io.directories import get_cache_directory
from napari_colon.io.output_paths import check_inputs_preserved
from napari_colon.io.slides import find_slides, is_slide


class SlideJob(Protocol):
    """What a command does with one slide. Its `repr` must hold all else that the result depends on."""

    name: ClassVar[str]
    suffixes: ClassVar[dict[str, str]]
    """The suffix of each kind of file that it may write."""
    empty_result: ClassVar[Result]
    """The result of a scene that failed."""

    def __call__(self, slide: Slide, files: dict[str, Path], progress: Progress) -> Result: ...

    def format_result(self, result: Result) -> str: ...


@dataclass(frozen=True)
class SlideInput:
    argument: str
    path: Path
    """Absolute, as a cluster's workers have other working directories."""
    store: OutputStore | TemporaryResultStore | None = None

    def __str__(self) -> str:
        return self.argument


class _SceneResult(NamedTuple):
    scene: int | None
    """None for the only scene of a file, and for a file that could not be opened."""
    value: Result | Failure


def process_slides(
    job: SlideJob,
    paths: Sequence[str],
    metadata: MetadataOverrides,
    *,
    out: Path | None,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    input_paths: Sequence[Path | None] = (),
) -> list[Result]:
    """Print a line for each scene of each slide, and return the results. That of a failed scene holds `error`.

    `input_paths` are the files that the job reads besides the slides. No output may replace them.
    """
    sources = list(_expand_paths(paths))
    is_single_slide = [source.argument for source in sources] == [paths[0]]
    recipe, temporary_store = "", None
    if out or not is_single_slide:
        references = [get_slide_digest(reference) for reference in (metadata.dark, metadata.white) if reference]
        recipe = hash_values(_hash_package_files(), job, metadata._replace(scene=None), references)
    if out:
        output_directory = Path(os.path.abspath(out))  # noqa: PTH100
        sources = _attach_output_stores(sources, output_directory, job, [*input_paths, metadata.dark, metadata.white])
    elif not is_single_slide:
        temporary_store = TemporaryResultStore(
            get_cache_directory() / "batches" / hash_values(recipe, [Path(path).resolve() for path in paths])
        )
        sources = [replace(source, store=temporary_store) for source in sources]

    results = []
    task = partial(_process_slide, job, metadata, recipe)
    for source, scene_results, failure, _ in run_batch(task, sources, job.name.capitalize(), workers, scheduler):
        if failure:
            scene_results = [_SceneResult(None, failure)]
        for scene, value in scene_results:
            if isinstance(value, Failure) and is_single_slide and len(scene_results) == 1:
                value.report_error(source.argument, scene)
                raise Exit(EXIT_INTERNAL_ERROR if value.is_internal else EXIT_BAD_INPUT)
            results.append(_print_scene_result(job, source.argument, scene, value, as_json))
    if temporary_store:
        shutil.rmtree(temporary_store.directory, ignore_errors=True)
    return results


def _print_scene_result(job: SlideJob, path: str, scene: int | None, value: Result | Failure, as_json: bool) -> Result:
    if isinstance(value, Failure):
        result = {"path": path, "scene": scene, **job.empty_result, "error": value.report_error(path, scene)}
    else:
        result = {"path": path, **value}
        for warning in result["warnings"]:
            print_error(f"{format_scene_name(path, scene)}: {warning}")
    if as_json:
        print_json(result)
    elif "error" not in result:
        print_result(f"{format_scene_name(path, scene)}: {job.format_result(result)}")
    return result


def _process_slide(
    job: SlideJob, metadata: MetadataOverrides, recipe: str, source: SlideInput, progress: Progress
) -> list[_SceneResult]:
    """Run `job` on each selected scene. The worker lists the scenes, since a corrupt header can crash its reader."""
    if source.path.is_dir() and not is_slide(source.path):
        raise InputError(f"{source}: this directory holds no slides. Give one with files such as .svs, .tif or .hdr.")

    def compute_result(scene: int | None, scene_progress: Progress, files: dict[str, Path]) -> Result:
        with collect_warnings() as warnings:
            slide = metadata._replace(scene=scene).open_slide(source.path)
            result = job(slide, files, scene_progress)
        return {"scene": slide.scene, "focal_plane": slide.focal_plane, **result, "warnings": warnings}

    slide_digest = ""
    if source.store and source.path.exists():
        slide_digest = get_slide_digest(source.path)
        source.store.remove_stale_results(slide_digest)
    scenes = metadata.select_scenes(source.path)
    stores = source.store.prepare_scenes(scenes) if source.store else None
    results = []
    for index, scene in enumerate(scenes):
        compute = partial(
            compute_result, scene, scale_progress(progress, index / len(scenes), (index + 1) / len(scenes))
        )
        try:
            value = (
                stores[index].get_or_compute(hash_values(recipe, scene), slide_digest, compute)
                if stores
                else compute({})
            )
            results.append(_SceneResult(scene, value))
        except Exception as error:
            results.append(_SceneResult(scene, Failure.from_error(error)))
    return results


def _expand_paths(paths: Sequence[str]) -> Iterator[SlideInput]:
    list_outputs = cache(list_written_files)
    for argument in _expand_wildcards(paths):
        path = Path(os.path.abspath(argument))  # noqa: PTH100 (a link keeps its own name)
        slides = find_slides(path) if argument and path.is_dir() else []
        slides = [slide for slide in slides if slide.name not in list_outputs(slide.parent)]
        for slide in slides or [path]:
            name = argument if slide == path else os.path.join(argument, slide.relative_to(path))  # noqa: PTH118 (as typed)
            yield SlideInput(name, slide)


def _expand_wildcards(paths: Sequence[str]) -> Iterator[str]:
    """Expand `*` and `?` on Windows, whose shells pass them on, and whose file names cannot contain them."""
    for argument in paths:
        is_pattern = sys.platform == "win32" and ("*" in argument or "?" in argument)
        matches = sorted(glob(argument.replace("[", "[[]"))) if is_pattern else []  # noqa: PTH207
        yield from matches or [argument]


def _attach_output_stores(
    sources: list[SlideInput], directory: Path, job: SlideJob, input_paths: list[Path | None]
) -> list[SlideInput]:
    if directory.is_file():
        raise InputError(f"{directory}: this is a file. Give --out a directory.")
    ancestors = (directory.resolve(), *directory.resolve().parents)
    for source in sources:
        if source.path.is_dir() and source.path.resolve() in ancestors and is_slide(source.path):
            raise InputError(f"{directory}: this lies inside the slide {source}. Give --out another directory.")
    stores = list(assign_output_names([source.path for source in sources], directory, job.name, job.suffixes))
    scene_stores = (scene_store for store in stores for scene_store in store.list_scene_stores())
    check_inputs_preserved((path for store in scene_stores for path in store.paths.values()), input_paths)
    return [replace(source, store=store) for source, store in zip(sources, stores, strict=True)]


@cache
def _hash_package_files() -> list[str]:
    """Return the digests of the code and the bundled weights, which in a checkout change within a version."""
    package = Path(__file__).parents[1]
    return [hash_file(path) for path in sorted(package.rglob("*.*")) if "__pycache__" not in path.parts]
