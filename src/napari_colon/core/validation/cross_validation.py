"""Cross-validation by patient. Every step that uses labels, including band selection, is repeated in each fold."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from napari_colon.core.classification import NOT_ASSESSED
from napari_colon.core.errors import InputError
from napari_colon.core.methods import GROUPS, Method, Options
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.band_selection import get_search_sample_limit, score_bands
from napari_colon.core.methods.estimators import InsufficientDataError
from napari_colon.core.methods.features import BAND_TEXTURE, Samples
from napari_colon.core.methods.fitting import MAX_SAMPLES, TrainingSet, fit_model
from napari_colon.core.methods.method import Features
from napari_colon.core.methods.model import TrainedModel
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.validation.cohort import Cohort
from napari_colon.core.validation.evaluation import BandSearch, Evaluation, SlidePrediction
from napari_colon.core.validation.folds import NO_PATIENTS_NOTE, SYNTHETIC_NOTE, create_folds, merge_duplicate_patients
from napari_colon.core.validation.parallel import map_in_threads
from napari_colon.core.validation.tables import tabulate_features


class SampleSource(Protocol):
    """The samples of a cohort's labelled slides, in the cohort's order."""

    imaging: AcquisitionSettings
    synthetic: bool
    duplicate_pairs: list[tuple[int, int]]
    """The indices of slides that show the same image."""
    notes: list[str]

    def load_samples(self, features: Features, bands: list[int] | None, progress: Progress) -> list[Samples]: ...


class CrossValidator:
    """One cohort and one set of folds, for any number of methods."""

    def __init__(self, cohort: Cohort, source: SampleSource, folds: int | None = None) -> None:
        self.cohort = cohort
        self.source = source
        self.labels = np.array([cohort.classes.index(entry.label) for entry in cohort.labelled])
        self.patients, self._duplicate_notes = _merge_duplicate_patients(cohort, self.labels, source.duplicate_pairs)
        self.folds, self.scheme = create_folds(cohort, self.labels, self.patients, folds)
        self._band_search: BandSearch | None = None

    def evaluate(self, method: Method, options: Options, progress: Progress = ignore_progress) -> Evaluation:
        bands, samples = self._prepare_samples(method, options, scale_progress(progress, 0, 0.6))
        if not method.features.slide_features:
            result = self._cross_validate(method, options, bands, samples, scale_progress(progress, 0.6, 1))
            return replace(result, bands=self._band_search if self._needs_band_search(method, options) else None)
        bounds = np.linspace(0.6, 1, len(GROUPS) + 1)
        by_group = {
            group: self._cross_validate(
                method, Options(group=group), bands, samples, scale_progress(progress, *bounds[index : index + 2])
            )
            for index, group in enumerate(GROUPS)
        }
        values = [slide_samples.values for slide_samples in samples[None]]
        return replace(
            by_group[options.group],
            groups={group: result.compute_accuracies(method.threshold) for group, result in by_group.items()},
            features=tabulate_features(values, self.labels, self.patients, self.cohort.classes),
        )

    def train(
        self, method: Method, options: Options, progress: Progress = ignore_progress
    ) -> tuple[TrainedModel, Evaluation]:
        """Return the model fitted to all slides, which records its cross-validation scores, and the evaluation."""
        evaluation = self.evaluate(method, options, scale_progress(progress, 0, 0.9))
        bands, samples = self._prepare_samples(method, options, scale_progress(progress, 0.9, 0.92))
        try:
            all_slides = np.arange(len(self.labels))
            model = self._fit_model(
                method,
                replace(options, band=bands[-1]),
                samples[bands[-1]],
                all_slides,
                scale_progress(progress, 0.92, 1),
            )
        except InsufficientDataError as error:
            raise InputError(f"{self.cohort.name}: {error}") from error
        return replace(model, synthetic=self.source.synthetic, validation=evaluation.create_summary()), evaluation

    def _needs_band_search(self, method: Method, options: Options) -> bool:
        return method.features.is_single_band and options.band is None and self.source.imaging.band_count > 1

    def _prepare_samples(
        self, method: Method, options: Options, progress: Progress
    ) -> tuple[list[int | None], dict[int | None, list[Samples]]]:
        """Return the band of each fold followed by that of the whole cohort, and the samples in each of those bands."""
        band_count = self.source.imaging.band_count
        if not method.features.is_single_band:
            return [None] * (len(self.folds) + 1), {None: self._load_samples(method.features, None, progress)}
        if options.band is not None and not 1 <= options.band <= band_count:
            raise InputError(f"{self.cohort.name}: there is no band {options.band}. Choose from 1 to {band_count}.")
        selected_bands = [options.band or 1] * (len(self.folds) + 1)
        loaded_bands = selected_bands[:1]
        if self._needs_band_search(method, options):
            self._band_search = self._band_search or self._search_bands(scale_progress(progress, 0, 0.9))
            selected_bands = [*self._band_search.by_fold, self._band_search.best]
            progress = scale_progress(progress, 0.9, 1)
            loaded_bands = (
                list(range(1, band_count + 1)) if method.features is BAND_TEXTURE else sorted(set(selected_bands))
            )
        slide_samples = self._load_samples(method.features, [band - 1 for band in loaded_bands], progress)
        return list(selected_bands), {
            band: [
                samples._replace(values=np.hsplit(samples.values, len(loaded_bands))[loaded_bands.index(band)])
                for samples in slide_samples
            ]
            for band in set(selected_bands)
        }

    def _load_samples(self, features: Features, bands: list[int] | None, progress: Progress) -> list[Samples]:
        samples = self.source.load_samples(features, bands, progress)
        has_samples = np.array([len(slide_samples.values) > 0 for slide_samples in samples])
        for label, name in enumerate(self.cohort.classes):
            if len(set(self.patients[has_samples & (self.labels == label)])) < 2:
                requirement = (
                    "outlined glands. Give masks"
                    if features.slide_features
                    else "a block of tissue. Check their slides"
                )
                raise InputError(
                    f"{self.cohort.name}: fewer than two patients of the class {name!r} have {requirement}."
                )
        return samples

    def _search_bands(self, progress: Progress) -> BandSearch:
        acquisition = self.source.imaging
        texture = self._load_samples(
            BAND_TEXTURE, list(range(acquisition.band_count)), scale_progress(progress, 0, 0.4)
        )

        def score_fold(slides: np.ndarray, progress: Progress) -> np.ndarray:
            try:
                training = self._sample_training_set(
                    texture, slides, MAX_SAMPLES, get_search_sample_limit(acquisition.band_count)
                )
            except InsufficientDataError:  # The fold lacks a class, so all bands score equally.
                return np.zeros(acquisition.band_count)
            return score_bands(training, acquisition.band_count, progress)

        training_indices = [*(train for train, _ in self.folds), np.arange(len(self.labels))]
        scores = map_in_threads(score_fold, training_indices, scale_progress(progress, 0.4, 1))
        *by_fold, best = (np.argmax(scores, axis=1) + 1).tolist()
        return BandSearch(
            [acquisition.get_band_name(index) for index in range(acquisition.band_count)],
            scores[-1].round(4).tolist(),
            best,
            by_fold,
        )

    def _sample_training_set(
        self, samples: list[Samples], slides: np.ndarray, max_per_slide: int, max_count: int = MAX_SAMPLES
    ) -> TrainingSet:
        values = [samples[index].values for index in slides]
        training = TrainingSet.from_slide_values(
            values, self.labels[slides], self.patients[slides], max_per_slide, max_count
        )
        if len(set(training.labels)) < len(self.cohort.classes):
            raise InsufficientDataError("A class has no training slide. Use more folds.")
        return training

    def _fit_model(
        self, method: Method, options: Options, samples: list[Samples], slides: np.ndarray, progress: Progress
    ) -> TrainedModel:
        training = self._sample_training_set(samples, slides, method.max_blocks_per_slide)
        return fit_model(method, training, self.cohort.classes, self.source.imaging, options, progress)

    def _cross_validate(
        self,
        method: Method,
        options: Options,
        bands: list[int | None],
        samples: dict[int | None, list[Samples]],
        progress: Progress,
    ) -> Evaluation:
        entries = self.cohort.labelled
        predictions = {}
        failures = []

        def evaluate_fold(index: int, progress: Progress) -> None:
            (train, test) = self.folds[index]
            band = bands[index]
            try:
                model = self._fit_model(
                    method, replace(options, band=band), samples[band], train, scale_progress(progress, 0, 0.7)
                )
            except InsufficientDataError as error:
                failures.append(str(error))
                predictions.update(
                    {slide: SlidePrediction(entries[slide], NOT_ASSESSED, {}, str(error), None) for slide in test}
                )
                return
            for position, slide in enumerate(test):
                progress(0.7 + 0.3 * position / len(test))
                result, block_probabilities = model.classify_samples(samples[band][slide])
                is_correct = block_probabilities.argmax(axis=1) == self.labels[slide]
                block_accuracy = (
                    float(is_correct.mean()) if is_correct.size and not method.features.slide_features else None
                )
                predictions[slide] = SlidePrediction(
                    entries[slide], result.label, result.probabilities, result.reason, block_accuracy
                )

        map_in_threads(evaluate_fold, range(len(self.folds)), progress)
        unlabelled_count = len(self.cohort.entries) - len(entries)
        notes = [
            f"In {failures.count(message)} of {len(self.folds)} folds no model could be fitted: {message}"
            for message in sorted(set(failures))
        ]
        return Evaluation(
            method=method.name,
            cohort=self.cohort.name,
            classes=self.cohort.classes,
            predictions=[predictions[slide] for slide in sorted(predictions)],
            patients=self.patients,
            scheme=self.scheme,
            threshold=method.threshold,
            unlabelled=unlabelled_count,
            notes=[*self._get_notes(method, unlabelled_count), *notes],
        )

    def _get_notes(self, method: Method, unlabelled_count: int) -> list[str]:
        notes = []
        if not self.cohort.has_patients:
            notes.append(NO_PATIENTS_NOTE)
        if unlabelled_count:
            notes.append(f"Skipped for want of a label: {unlabelled_count} of {len(self.cohort.entries)} slides.")
        if self.source.synthetic:
            notes.append(SYNTHETIC_NOTE)
        if method.features.slide_features and any(entry.mask for entry in self.cohort.labelled):
            notes.append(
                "These figures rest on the cohort's masks. Classify uses the contour in their place, and may do worse."
            )
        return [*notes, *self.source.notes, *self._duplicate_notes]


def _merge_duplicate_patients(
    cohort: Cohort, labels: np.ndarray, duplicate_pairs: list[tuple[int, int]]
) -> tuple[np.ndarray, list[str]]:
    """Return each slide's patient index, with patients who share an image merged, and a note if there are any."""
    names = [entry.path.name for entry in cohort.labelled]
    patients, notes = merge_duplicate_patients(names, cohort.get_patient_indices(), duplicate_pairs)
    for label, name in enumerate(cohort.classes):
        if notes and len(set(patients[labels == label])) < 2:
            example = " and ".join(names[index] for index in duplicate_pairs[0])
            raise InputError(
                f"{cohort.name}: the class {name!r} has only one patient, because slides repeat another patient's "
                f"image (such as {example}). Remove the duplicates, and add a patient."
            )
    return patients, notes
