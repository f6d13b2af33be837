"""The laboratory's diagnoses, and the model class that each stands for in agreement and training."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Diagnosis(NamedTuple):
    name: str
    model_class: str | None
    """None excludes the slide from agreement and training."""


@dataclass(frozen=True)
class DiagnosisList:
    """The diagnoses that a reader chooses from, in the order of their keys on every slide."""

    diagnoses: tuple[Diagnosis, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(diagnosis.name for diagnosis in self.diagnoses)

    def get_class(self, name: str | None, model_classes: Collection[str] = ()) -> str | None:
        """Return the class of the diagnosis `name`, ignoring letter case, or None if it has none.

        A name among `model_classes` is its own class. So is one that neither this list nor the default list has, such
        as the "benign", "neoplasia" and "carcinoma" of format 1 reviews.

        >>> [DEFAULT_DIAGNOSES.get_class(name) for name in ("Adenocarcinoma", "inadequate", "neoplasia")]
        ['carcinoma', None, 'neoplasia']
        """
        if not name:
            return None
        own_classes = (Diagnosis(model_class, model_class) for model_class in model_classes)
        candidates = (*own_classes, *self.diagnoses, *DEFAULT_DIAGNOSES.diagnoses)
        return next((entry.model_class for entry in candidates if entry.name.casefold() == name.casefold()), name)

    def map_to_classes(self, diagnoses: Mapping[str, str], model_classes: Collection[str] = ()) -> dict[str, str]:
        """Replace each reader's diagnosis with its class, and omit the readers whose diagnosis has none."""
        classes = {reader: self.get_class(name, model_classes) for reader, name in diagnoses.items()}
        return {reader: model_class for reader, model_class in classes.items() if model_class}


DEFAULT_DIAGNOSES = DiagnosisList(
    (
        Diagnosis("normal", "benign"),
        Diagnosis("hyperplastic polyp", "benign"),
        Diagnosis("sessile serrated lesion", None),  # Premalignant, but usually without dysplasia: no class fits.
        Diagnosis("low-grade adenoma", "neoplasia"),
        Diagnosis("high-grade adenoma", "neoplasia"),
        Diagnosis("adenocarcinoma", "carcinoma"),
        Diagnosis("colitis", "benign"),
        Diagnosis("inadequate", None),
        Diagnosis("other", None),
    )
)
