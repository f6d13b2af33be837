"""`napari-colon score`."""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from napari_colon.cli.commands import register_command
from napari_colon.cli.console import EXIT_BAD_INPUT, print_error, print_json, print_result
from napari_colon.cli.metadata_options import validate_pixel_size
from napari_colon.cli.options import AsJson
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress

if TYPE_CHECKING:
    from napari_colon.application.scoring import MaskPair, MaskScores


@register_command("score")
def score_masks(
    mask: Annotated[Path, Argument(metavar="MASK", help="The outline as a mask image, or a directory of them.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="A mask image or annotations, or a directory of them.")],
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="The class or grey value of glands in TRUTH. It can be repeated."),
    ] = None,
    pixel_size_um: Annotated[
        float | None,
        Option("--pixel-size", metavar="UM", callback=validate_pixel_size, help="For the boundary distance in µm."),
    ] = None,
    cohort: Annotated[
        Path | None, Option(metavar="FILE", help="With directories: a cohort table that names each slide's patient.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score masks against ground truth, by pixels and by single glands."""
    from napari_colon.application.scoring import score_mask_file

    if mask.is_dir() and truth.is_dir():
        _score_directories(mask, truth, classes or [], pixel_size_um, cohort, as_json)
        return
    if mask.is_dir() or truth.is_dir() or cohort:
        file_path = truth if mask.is_dir() else mask
        raise InputError(f"{file_path}: this is not a directory. Give two directories, or two files without --cohort.")
    scores = score_mask_file(mask, truth, classes or (), pixel_size_um)
    if as_json:
        print_json(scores.to_dict())
    else:
        for line in _format_scores(scores):
            print_result(line)


def _score_directories(
    mask_directory: Path,
    truth_directory: Path,
    classes: list[str],
    pixel_size_um: float | None,
    cohort_path: Path | None,
    as_json: bool,
) -> None:
    """Print the scores of each image, those of each patient's images pooled, and a summary."""
    from napari_colon.application.scoring import MaskScores, pair_masks
    from napari_colon.cli.batch import run_batch

    def print_scores(title: str, identity: dict[str, Any], scores: MaskScores) -> None:
        if as_json:
            print_json(identity | scores.to_dict())
        else:
            print_result(f"{title}: {'  '.join(_format_scores(scores)[:2])}")

    pairs = pair_masks(mask_directory, truth_directory)
    patients = _find_patients(pairs, cohort_path) if cohort_path else {}
    scores_by_patient: dict[str, list[MaskScores]] = defaultdict(list)
    for pair, scores, failure, _ in run_batch(partial(_score_pair, classes, pixel_size_um), pairs, "Score", workers=1):
        patient = patients.get(pair.name, str(pair))
        identity: dict[str, Any] = {"level": "image", "path": str(pair), "patient": patient}
        if failure:
            message = failure.report_error(str(pair))
            if as_json:
                print_json(identity | {"error": message})
        else:
            scores_by_patient[patient].append(scores)
            print_scores(str(pair), identity | {"truth": str(pair.truths[0])}, scores)

    pooled = {patient: sum(scores, MaskScores()) for patient, scores in scores_by_patient.items()}
    if cohort_path:
        for patient, scores in pooled.items():
            identity = {"level": "patient", "patient": patient, "images": len(scores_by_patient[patient])}
            print_scores(f"Patient {patient}", identity, scores)
    else:
        print_error("Each image counts as one patient. Give --cohort a table of path and patient to group them.")
    image_count = sum(map(len, scores_by_patient.values()))
    means = _average_scores(list(pooled.values()))
    summary = {"level": "summary", "images": image_count, "patients": len(pooled), "patient_mean": means}
    print_scores(f"All {image_count} images, pooled", summary, sum(pooled.values(), MaskScores()))
    if not as_json:
        print_result(f"Mean of {len(pooled)} patients: {'  '.join(_format_values(means))}")
    if image_count < len(pairs):
        print_error(f"{len(pairs) - image_count} of {len(pairs)} images failed, and are not in the summary.")
        raise Exit(EXIT_BAD_INPUT)


def _score_pair(classes: list[str], pixel_size_um: float | None, pair: MaskPair, progress: Progress) -> MaskScores:
    from napari_colon.application.scoring import score_mask_file

    for description, paths in (("mask", pair.masks), ("ground truth", pair.truths)):
        if not paths:
            raise InputError(f"there is no {description} named after {pair.name!r}. Add it, or remove this file.")
        if len(paths) > 1:
            raise InputError(f"both {paths[0]} and {paths[1]} could be the {description}. Move one elsewhere.")
    return score_mask_file(pair.masks[0], pair.truths[0], classes, pixel_size_um)


def _find_patients(pairs: list[MaskPair], cohort_path: Path) -> dict[str, str]:
    """Return the patient of each image name, from the cohort row whose slide or mask has that name."""
    from napari_colon.application.scoring import get_image_name
    from napari_colon.io.cohort import read_cohort

    candidates = defaultdict(set)
    for entry in read_cohort(cohort_path).entries:
        for path in filter(None, [entry.path, entry.mask] if entry.patient else []):
            candidates[get_image_name(path)].add(entry.patient)
    patients = {}
    for pair in pairs:
        names = candidates[pair.name] or candidates[pair.name.rpartition(".scene-")[0]]
        if len(names) != 1:
            raise InputError(
                f"{cohort_path}: it names {len(names)} patients for {pair.name!r}; expected 1. "
                "Give each image a row with a unique file name and a patient."
            )
        [patients[pair.name]] = names
    return patients


def _average_scores(results: list[MaskScores]) -> dict[str, float]:
    """Return the mean of each score over the results for which it is defined."""
    from napari_colon.core.object_scores import OBJECT_SCORE_NAMES
    from napari_colon.core.overlap import SCORE_NAMES

    rows = [result.pixels.scores | result.objects.scores for result in results]
    columns = {
        name: [row[name] for row in rows if not math.isnan(row[name])] for name in SCORE_NAMES + OBJECT_SCORE_NAMES
    }
    return {name: sum(values) / len(values) if values else math.nan for name, values in columns.items()}


def _format_scores(scores: MaskScores) -> list[str]:
    if not scores.pixels.union:
        return ["No score: both masks are empty."]
    lines = _format_values(scores.pixels.scores | scores.objects.scores)
    lines.append("Glands: " + ", ".join(f"{count} {name}" for name, count in scores.objects.status_counts.items()))
    if len(scores.classes) > 1:
        lines += [f"Class {name}: {'  '.join(_format_scores(item)[:2])}" for name, item in scores.classes.items()]
    return lines


def _format_values(values: dict[str, float]) -> list[str]:
    """Return one line of pixel scores and one of object scores."""
    from napari_colon.core.overlap import SCORE_NAMES
    from napari_colon.report.formatting import NO_VALUE, format_percent

    def format_distance(value: float, unit: str) -> str:
        return NO_VALUE if math.isnan(value) else f"{value:.1f} {unit}"

    boundary = format_distance(values["boundary_distance_um"], "µm")
    if boundary == NO_VALUE:
        boundary = format_distance(values["boundary_distance_px"], "px")
    return [
        "  ".join(f"{name.upper()} {format_percent(values[name], 1)}" for name in SCORE_NAMES),
        f"Object F1 {format_percent(values['object_f1'], 1)}  Object Dice {format_percent(values['object_dice'], 1)}  "
        f"Object Hausdorff {format_distance(values['object_hausdorff'], 'px')}  Boundary distance {boundary}",
    ]
