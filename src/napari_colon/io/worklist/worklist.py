"""The worklist: row order, export, cohort of diagnoses and reader agreement."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_colon.core.adaptation.label_priority import estimate_label_information
from napari_colon.core.agreement import Kappa, compute_pairwise_kappa
from napari_colon.core.classification import Classification
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress, ignore_progress
from napari_colon.core.review import DiagnosisList, ReaderContext
from napari_colon.core.severity import get_severity_rank
from napari_colon.core.validation.cohort import Cohort, CohortEntry
from napari_colon.io.diagnoses import load_diagnoses
from napari_colon.io.slides import find_slides, get_main_file, list_scenes
from napari_colon.io.slides.registry import READERS
from napari_colon.io.tables import check_table_path, write_table
from napari_colon.io.worklist.classification_cache import ClassificationCache
from napari_colon.io.worklist.rows import ReviewSummary, SlideLocation, WorklistRow


def compute_expected_severity(classification: Classification) -> float:
    """The expected severity, from 0 (benign) to 2 (carcinoma), going by the classes' names.

    A slide that was not assessed comes before those found benign, since nothing has cleared it.
    """
    if not classification.probabilities:
        return 1.0
    return sum(
        probability * get_severity_rank(name, default=1) for name, probability in classification.probabilities.items()
    )


def compute_uncertainty(classification: Classification) -> float:
    return 1 - max(classification.probabilities.values(), default=0.0)


ORDERS: dict[str, Callable[[Classification], float] | None] = {
    "As listed": None,
    "Most suspicious": compute_expected_severity,
    "Least certain": compute_uncertainty,
    "Most informative": estimate_label_information,
}


class Worklist:
    """Slides in the order in which they are to be read."""

    def __init__(
        self,
        entries: Iterable[CohortEntry],
        classification_cache: ClassificationCache,
        name: str,
        tables: Iterable[Path] = (),
    ) -> None:
        unique: dict[SlideLocation, WorklistRow] = {}
        for entry in entries:
            row = WorklistRow(entry, "")
            unique.setdefault(row.location, row)
        directories = {location.path.parent for location in unique}
        shared = os.path.commonprefix([directory.parts for directory in directories])  # noqa: RUF071 (parts, not letters)
        self.name = name
        self.diagnosis_list = load_diagnoses()
        self.classification_cache = classification_cache
        self.common_directory = Path(*shared)
        depth = len(shared)
        self.tables = {table.resolve() for table in tables}
        """The cohort tables that it was read from."""
        for row in unique.values():
            row.name = "/".join(row.entry.path.parts[depth:]) + row.scene_label
        self._listed = unique
        self.directories = directories
        self._order_reveals_labels = len(directories) > 1 or any(row.entry.label for row in unique.values())
        self.sort_rows()

    def sort_rows(self, order: str = "As listed", blind: bool = False) -> None:
        """Sort by `order`, with unclassified rows last.

        A blind order is independent of the model, and is shuffled if directories or a table may group the classes.
        """
        rows, rank = list(self._listed.values()), ORDERS[order]
        if blind and self._order_reveals_labels:
            rows.sort(key=lambda row: hashlib.sha256(os.fsencode(row.name)).digest())
        elif rank and not blind:
            rows.sort(
                key=lambda row: -rank(row.summary.classification) if row.summary and row.summary.classification else 1
            )
        self.rows = rows
        self._positions = {row: position for position, row in enumerate(rows)}

    def get_title(self, reader_context: ReaderContext) -> str:
        """The name to display. It may be that of a class directory, so blind mode replaces it."""
        return "Blind reading" if reader_context.blind else self.name

    def find_row(self, location: SlideLocation | None) -> WorklistRow | None:
        return self._listed.get(location) if location else None

    def get_row_index(self, row: WorklistRow) -> int:
        return self._positions[row]

    def get_adjacent_row(self, row: WorklistRow | None, step: int) -> WorklistRow | None:
        """Return the row at offset `step` from `row`, or None if out of range. If `row` is None, return the first."""
        position = self.get_row_index(row) + step if row else 0
        return self.rows[position] if 0 <= position < len(self.rows) else None

    def find_first_unread(self, reader: str, progress: Progress = ignore_progress) -> WorklistRow:
        """Return the first row that `reader` has not diagnosed, else the first row. Summaries are loaded up to it."""
        for index, row in enumerate(self.rows):
            progress(index / len(self.rows))
            row.summary = row.summary or row.load_summary(self.classification_cache)
            if row.is_unread(reader):
                return row
        return self.rows[0]

    @property
    def readers(self) -> list[str]:
        return sorted(
            {name for row in self.rows if row.summary for name in (*row.summary.readings, *row.summary.truth_readers)}
        )

    def compute_kappas(self, reader_context: ReaderContext) -> dict[tuple[str, str], Kappa]:
        """Return kappa for each pair of readers over the loaded rows. It compares classes, ignoring letter case."""
        slide_diagnoses = (
            self.diagnosis_list.map_to_classes(row.diagnoses, row.model_classes)
            for row in self.rows
            if not row.is_blinded(reader_context)
        )
        return compute_pairwise_kappa(
            {reader: label.casefold() for reader, label in diagnoses.items()} for diagnoses in slide_diagnoses
        )

    def build_cohort(self, reader: str, progress: Progress = ignore_progress) -> Cohort:
        """The slides that `reader` has diagnosed, labelled with their classes. A diagnosis with no class is omitted."""
        entries = tuple(
            replace(row.entry, label=model_class, metadata_overrides=_get_metadata_overrides(row))
            for row in self._iterate_loaded_rows(progress)
            if (model_class := row.get_class(reader, self.diagnosis_list))
        )
        if not entries:
            raise InputError(f"{reader} has diagnosed none of the worklist's slides. Confirm or overrule some first.")
        return Cohort(entries, "reviewed slides")

    def export_table(self, path: Path, reader_context: ReaderContext, progress: Progress = ignore_progress) -> None:
        """Write a CSV or Excel table, which is also a cohort table of the reader's diagnoses."""
        check_table_path(path)
        if path.resolve() in self.tables:
            raise InputError(f"{path.name} is the table that this list was read from. Choose another name.")
        rows = [
            _build_export_record(row, reader_context, path.absolute().parent, self.diagnosis_list)
            for row in self._iterate_loaded_rows(progress)
        ]
        write_table(rows, path, ["path", "patient", "label", "reader", "status", "notes", "verdict"])

    def _iterate_loaded_rows(self, progress: Progress) -> Iterator[WorklistRow]:
        rows = self.rows
        for index, row in enumerate(rows):
            progress(index / len(rows))
            yield row if row.summary else replace(row, summary=row.load_summary(self.classification_cache))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls") and not path.is_dir()


def read_worklist(
    paths: Sequence[Path],
    classification_cache: ClassificationCache,
    name: str = "",
    progress: Progress = ignore_progress,
) -> Worklist:
    """Return a worklist of directories, cohort tables and slides, with a row for each scene. No pixels are loaded."""
    from napari_colon.io.cohort import read_cohort

    entries: list[CohortEntry] = []
    tables = filter(is_table, paths)
    for path in map(Path.absolute, paths):
        if path.is_dir():
            entries += map(CohortEntry, find_slides(path))
        elif is_table(path):
            entries += (
                replace(entry, path=get_main_file(entry.path.absolute())) for entry in read_cohort(path).entries
            )
        else:
            entries.append(CohortEntry(get_main_file(path)))
    if not entries:
        raise InputError(f"{paths[0]}: it holds no slides. Choose a folder of slides or a cohort table.")
    scene_entries = []
    for index, entry in enumerate(entries):
        progress(index / len(entries))
        scene_entries += _split_scenes(entry)
    return Worklist(
        scene_entries,
        classification_cache,
        name or (paths[0].resolve().name if len(paths) == 1 else "Chosen slides"),
        tables,
    )


def _split_scenes(entry: CohortEntry) -> list[CohortEntry]:
    """Return one entry for each scene of `entry`'s file, unless `entry` already names a scene.

    The entries have no label and no mask, because a file's label may not apply to each of its scenes.
    """
    if "scene" in entry.metadata_overrides or entry.path.suffix.lower() in READERS["pillow_reader"]:
        return [entry]
    try:
        scene_count = len(list_scenes(entry.path))
    except InputError:  # The row reports the error when it is opened.
        return [entry]
    if scene_count == 1:
        return [entry]
    return [
        replace(entry, label="", mask=None, metadata_overrides=entry.metadata_overrides | {"scene": scene})
        for scene in range(scene_count)
    ]


def _get_metadata_overrides(row: WorklistRow) -> dict[str, Any]:
    saved = (row.summary or ReviewSummary()).settings.metadata_overrides
    return row.entry.metadata_overrides | {name: value for name, value in saved.items() if value is not None}


def _build_export_record(
    row: WorklistRow, reader_context: ReaderContext, directory: Path, diagnosis_list: DiagnosisList
) -> dict[str, Any]:
    def format_path(path: Path) -> str:
        return str(path.relative_to(directory) if path.is_relative_to(directory) else path)

    is_blinded, row, reader = (
        row.is_blinded(reader_context),
        row.redact_for_reader(reader_context),
        reader_context.reader,
    )
    summary, assessment = row.summary or ReviewSummary(), row.get_assessment(reader)
    record: dict[str, Any] = {
        "path": row.entry.path.name if is_blinded else format_path(row.entry.path),
        "patient": row.entry.patient,
        "label": None if is_blinded else row.get_class(reader, diagnosis_list),
        "reader": reader,
        "status": row.get_status(reader, diagnosis_list),
        "notes": assessment.notes,
    }
    if row.scene_label:
        record["scene"] = row.scene
    if classification := summary.classification:
        record |= {"verdict": classification.label, "reason": classification.reason, "model": classification.model}
        record["pixel size (µm)"] = classification.pixel_size_um
        record |= {f"probability of {name}": value for name, value in classification.probabilities.items()}
    if scores := summary.scores.get(reader):
        record |= scores.scores
        record["truth copied from outline"] = reader in summary.copied_truth_readers
    record |= {
        f"opinion of {name}": reader_assessment.diagnosis
        for name, reader_assessment in summary.readings.items()
        if reader_assessment.diagnosis
    }
    extras = {
        "mask": row.entry.mask and format_path(row.entry.mask),
        "listed as": row.entry.label,
        "error": summary.error,
    }
    return record | {name: value for name, value in extras.items() if value}
