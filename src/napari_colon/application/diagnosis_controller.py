"""The rules for recording the reader's diagnosis."""

from psygnal import Signal

from napari_colon.application.model_selection import ModelSelection
from napari_colon.application.session import Session
from napari_colon.core.errors import InputError
from napari_colon.core.review import DEFAULT_DIAGNOSES
from napari_colon.core.review.diagnosis import confirm_assessment
from napari_colon.io.diagnoses import load_diagnoses

DIAGNOSIS_KEYS = tuple(f"F{number}" for number in range(1, 10))


class DiagnosisController:
    """Commands are ignored while a slide is being opened, because they are meant for that slide."""

    choices_changed = Signal()

    def __init__(self, session: Session, models: ModelSelection) -> None:
        self._session = session
        self._models = models
        self.diagnosis_list = DEFAULT_DIAGNOSES
        models.classes_changed.connect(self.choices_changed)
        session.slide_opened.connect(self.reload_list)

    @property
    def choices(self) -> tuple[str, ...]:
        """The laboratory's diagnoses in the order of `DIAGNOSIS_KEYS`, then the model classes that none maps to."""
        known_names = {name.casefold() for entry in self.diagnosis_list.diagnoses for name in entry if name}
        return *self.diagnosis_list.names, *(
            name for name in self._models.classes if name.casefold() not in known_names
        )

    @property
    def agrees_with_model(self) -> bool:
        review = self._session.current_review
        classification = review.thresholded_classification
        if classification is None:
            return False
        model_class = self.diagnosis_list.get_class(review.assessment.diagnosis, classification.probabilities)
        return (model_class or "").casefold() == classification.label.casefold()

    def reload_list(self) -> None:
        """Read the laboratory's list. An invalid file is reported, and the previous list remains."""
        try:
            diagnosis_list = load_diagnoses()
        except InputError as error:
            self._session.show_message(str(error))
            return
        if diagnosis_list != self.diagnosis_list:
            self.diagnosis_list = diagnosis_list
            self.choices_changed.emit()

    def set_diagnosis(self, diagnosis: str | None) -> None:
        review = self._session.current_review
        if not self._session.is_opening:
            review.set_reading(diagnosis=diagnosis, done=review.assessment.done if review.blind else bool(diagnosis))

    def select_choice(self, index: int) -> None:
        if index < len(self.choices):
            self.set_diagnosis(self.choices[index])

    def confirm_diagnosis(self) -> None:
        """Finish the reading. Without a diagnosis of the reader's own, adopt the model's."""
        if self._session.is_opening:
            return
        review = self._session.current_review
        was_done = review.assessment.done
        confirm_assessment(review)
        if was_done and review.thresholded_classification and not self.agrees_with_model:
            diagnosis = review.assessment.diagnosis
            self._session.show_message(f"Your diagnosis remains {diagnosis}. To change it, use the list.")
