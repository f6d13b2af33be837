"""A cohort: slides with their classes and patients."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_colon.core.classification import INDETERMINATE, NOT_ASSESSED
from napari_colon.core.errors import InputError


@dataclass(frozen=True)
class CohortEntry:
    """One slide of a cohort. An empty label or patient is unknown."""

    path: Path
    label: str = ""
    patient: str = ""
    mask: Path | None = None
    metadata_overrides: dict[str, Any] = field(default_factory=dict)
    """Metadata overrides, as keyword arguments of `open_slide`."""


@dataclass(frozen=True)
class Cohort:
    entries: tuple[CohortEntry, ...]
    name: str = "cohort"

    @property
    def labelled(self) -> tuple[CohortEntry, ...]:
        return tuple(entry for entry in self.entries if entry.label)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({entry.label for entry in self.labelled}))

    @property
    def has_patients(self) -> bool:
        return any(entry.patient for entry in self.labelled)

    def override_metadata(self, overrides: dict[str, Any]) -> Cohort:
        """Return a copy whose entries also have `overrides`, keyword arguments of `open_slide`."""
        entries = (replace(entry, metadata_overrides=entry.metadata_overrides | overrides) for entry in self.entries)
        return replace(self, entries=tuple(entries))

    def get_patient_indices(self) -> np.ndarray:
        """Return each labelled slide's patient index. If no patient is known, each slide has its own."""
        names = [entry.patient or str(entry.path) for entry in self.labelled]
        return np.unique(names, return_inverse=True)[1]

    def validate(self) -> None:
        """Raise `InputError` if the cohort cannot be cross-validated by patient."""
        if len(self.classes) < 2:
            description = f"only the class {self.classes[0]!r}" if self.classes else "no labelled slide"
            raise InputError(
                f"{self.name}: it has {description}. Give at least two classes, in a label column or as subfolders."
            )
        self.validate_entries()
        for name in self.classes:
            if len({entry.patient or entry.path for entry in self.labelled if entry.label == name}) < 2:
                raise InputError(
                    f"{self.name}: the class {name!r} has only one patient, so it cannot be both learned and tested. "
                    "Add a patient, or clear its label."
                )

    def validate_entries(self) -> None:
        """Raise `InputError` if a label is reserved, or if only some labelled slides have a patient."""
        for entry in self.labelled:
            if entry.label.casefold() in (INDETERMINATE, NOT_ASSESSED):
                raise InputError(
                    f"{self.name}: {entry.label!r} is a verdict, not a class. Clear the label of {entry.path.name}."
                )
            if self.has_patients and not entry.patient:
                raise InputError(
                    f"{self.name}: {entry.path.name} has no patient. Name the patient of every labelled slide."
                )
