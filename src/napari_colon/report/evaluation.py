"""The report of one or more evaluations on the same cohort."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from napari_colon.core.methods import METHODS
from napari_colon.core.validation.evaluation import THRESHOLDS, Evaluation
from napari_colon.report.evaluation_figures import create_figures
from napari_colon.report.html_writer import write_html


def write_evaluation(evaluations: Sequence[Evaluation], path: str | PathLike[str]) -> None:
    """Write one self-contained HTML page: a comparison of the methods, then the details of each."""
    write_html(
        "evaluation.html",
        Path(path),
        evaluations=evaluations,
        name=Path(evaluations[0].cohort).name,
        notes=list(dict.fromkeys(note for evaluation in evaluations for note in evaluation.notes)),
        features=next((evaluation.features for evaluation in evaluations if evaluation.features), {}),
        outlines=next((evaluation.outlines for evaluation in evaluations if evaluation.outlines), {}),
        methods=METHODS,
        thresholds=THRESHOLDS,
        figures=create_figures,
    )
