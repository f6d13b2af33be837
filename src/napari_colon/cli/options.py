"""Arguments and options that several commands share. None of them is remembered between runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from napari_colon.core.errors import InputError

if TYPE_CHECKING:
    from napari_colon.core.validation.cohort import Cohort

SlidePath = Annotated[str, Argument(metavar="PATH", help="A slide.")]
SlidePaths = Annotated[list[str], Argument(metavar="PATH", help="Slides, or directories of them.")]
CohortPath = Annotated[
    Path,
    Argument(
        metavar="COHORT",
        help="A table of path, label, patient and mask; or a directory with one subdirectory per class.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, one line per result.")]
ModelFile = Annotated[
    Path | None, Option("--model", metavar="FILE", help="A model file from 'train', in place of the bundled model.")
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Slides at a time; by default, one per core.")
]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]


def check_output(path: Path) -> None:
    """Raise `InputError` if `path` cannot be written, so that no computation precedes the failure."""
    from tempfile import TemporaryFile

    if path.is_dir():
        raise InputError(f"{path}: this is a directory. Name a file.")
    try:
        TemporaryFile(dir=next(parent for parent in path.absolute().parents if parent.exists())).close()
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror}). Give another path.") from error


def check_cohort_output(path: Path, cohort: Cohort) -> None:
    """As `check_output`, and also refuse a file of the cohort, or any existing slide or mask."""
    from napari_colon.io.output_paths import check_inputs_preserved
    from napari_colon.io.slides import is_slide

    check_output(path)
    inputs = [Path(cohort.name), *(file for entry in cohort.entries for file in (entry.path, entry.mask) if file)]
    if path.resolve() in {input_path.resolve() for input_path in inputs}:
        raise InputError(f"{path}: this is part of the cohort. Name another file.")
    check_inputs_preserved([path], [input_path for input_path in inputs if input_path != Path(cohort.name)])
    if path.exists() and is_slide(path):
        raise InputError(f"{path}: writing it would overwrite a slide or mask. Give another path.")
