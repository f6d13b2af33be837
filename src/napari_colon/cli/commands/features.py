"""`napari-colon features`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Exit, Option

from napari_colon.cli.commands import register_command
from napari_colon.cli.console import EXIT_BAD_INPUT, print_result
from napari_colon.cli.metadata_options import MetadataOverrides, add_metadata_options
from napari_colon.cli.options import CohortPath, Scheduler, Workers, check_cohort_output
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress, scale_progress

if TYPE_CHECKING:
    from napari_colon.core.validation.cohort import CohortEntry


@register_command("features")
@add_metadata_options
def write_features(
    cohort: CohortPath,
    metadata: MetadataOverrides,
    out: Annotated[Path, Option("--out", metavar="FILE", help="A .csv or .xlsx table.")],
    method: Annotated[
        str, Option("--method", metavar="NAME", help="Whose features; by default the 3D GLCM's.")
    ] = "glcm3d-tree",
    band: Annotated[
        int | None, Option("--band", metavar="N", min=1, help="For one-band methods, from 1; else all.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a table of features: one row per scene for the 3D methods, and one per block for the others."""
    from napari_colon.cli.batch import run_batch
    from napari_colon.core.methods import get_method
    from napari_colon.io.cohort import read_cohort
    from napari_colon.io.tables import check_table_path, write_table

    if get_method(method).features.is_raw_pixels:
        raise InputError(f"The features of {method} are the raw pixels. Choose another --method.")
    check_table_path(out)
    slides = read_cohort(cohort)
    check_cohort_output(out, slides)
    task = partial(_compute_entry_rows, method, band, metadata)
    results = run_batch(task, [_BatchEntry(entry) for entry in slides.entries], "Features", workers, scheduler)
    base_directory = cohort.absolute() if cohort.is_dir() else cohort.absolute().parent
    rows: list[dict[str, Any]] = []
    failed_count = 0
    for (entry,), feature_rows, failure, _ in results:
        if failure:
            feature_rows = [{"note": failure.report_error(str(entry.path))}]
            failed_count += 1
        path = entry.path.relative_to(base_directory) if entry.path.is_relative_to(base_directory) else entry.path
        rows += [{"path": path, "label": entry.label, "patient": entry.patient} | row for row in feature_rows]
    if any("scene" in row for row in rows):
        rows = [dict.fromkeys(["path", "label", "patient"]) | {"scene": 0} | row for row in rows]
    write_table(rows, out)
    print_result(f"{out}: {len(rows)} rows from {len(slides.entries) - failed_count} of {len(slides.entries)} slides.")
    if failed_count:
        raise Exit(EXIT_BAD_INPUT)


class _BatchEntry(NamedTuple):
    """An entry that a batch's errors name by its path."""

    entry: CohortEntry

    def __str__(self) -> str:
        return str(self.entry.path)


def _compute_entry_rows(
    method: str, band: int | None, metadata: MetadataOverrides, batch_entry: _BatchEntry, progress: Progress
) -> list[dict[str, Any]]:
    from napari_colon.core.methods import METHODS
    from napari_colon.io.feature_cache import compute_feature_rows

    entry = batch_entry.entry
    metadata = metadata._replace(scene=entry.metadata_overrides.get("scene", metadata.scene))
    scenes = metadata.select_scenes(entry.path)
    if entry.mask and len(scenes) > 1:
        raise InputError(f"{entry.path}: it has {len(scenes)} scenes but one mask. Add a scene column to the cohort.")
    rows: list[dict[str, Any]] = []
    for index, scene in enumerate(scenes):
        scene_entry = replace(entry, metadata_overrides=metadata._replace(scene=scene).build_keywords(entry.path))
        scene_progress = scale_progress(progress, index / len(scenes), (index + 1) / len(scenes))
        scene_rows: list[dict[str, Any]] = compute_feature_rows(
            scene_entry, METHODS[method].features, band, scene_progress
        )
        scene_column = {} if scene is None else {"scene": scene}
        rows += [scene_column | row for row in scene_rows or [{"note": "No tissue or glands were found."}]]
    return rows
