"""One report for all the slides of a worklist."""

from os import PathLike

from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress, ignore_progress
from napari_colon.core.review import ReaderContext, Review
from napari_colon.io.reviews import read_review
from napari_colon.io.worklist import Worklist, WorklistRow
from napari_colon.report import formatting
from napari_colon.report.case import check_report_path, write_report
from napari_colon.report.case.content import build_case_sections, format_model_result
from napari_colon.report.case.document import Report, ReportSection, ReportTable


def write_worklist_report(
    worklist: Worklist, path: str | PathLike[str], reader_context: ReaderContext, progress: Progress = ignore_progress
) -> None:
    """Write a summary table and then each scene's findings, in the order of `worklist`.

    It reads the saved reviews and the cached classifications, and classifies nothing. An unreadable slide is listed.

    Parameters
    ----------
    worklist : Worklist
        The slides.
    path : str or path-like
        The file to write: ``.html`` or ``.pdf``.
    reader_context : ReaderContext
        The reader whose diagnoses the summary lists. Whatever blind mode hides from them is omitted.
    progress : callable, optional
        Called with the completed fraction.

    Raises
    ------
    InputError
        If the suffix is not supported, or the file cannot be written.
    """
    check_report_path(path)
    rows = worklist.rows
    summary_rows: list[tuple[str, ...]] = []
    sections = []
    for number, row in enumerate(rows, 1):
        progress((number - 1) / len(rows))
        name = row.entry.path.name + row.scene_label if reader_context.blind else row.name
        try:
            review, notices = _load_review(worklist, row, reader_context)
            heading = f"{number}. {name}"
            case_sections = build_case_sections(review, include_details=False)
            sections += [ReportSection(heading, notices, is_title=True), *case_sections]
            summary_rows.append((heading, *_summarise_review(review)))
        except InputError as error:
            cause = "" if reader_context.blind else f": {error}"  # Its path may name the slide's class.
            summary_rows.append((f"{number}. {name}", f"Cannot be read{cause}", *[formatting.NO_VALUE] * 2))
    header = ("Slide", f"Diagnosis of {reader_context.reader}", "After review of foci", "Model's result")
    name = worklist.get_title(reader_context)
    summary = ReportSection("", tables=[ReportTable(summary_rows, header)])
    write_report(Report(f"Worklist report: {name}", name, [summary, *sections]), path)


def _load_review(worklist: Worklist, row: WorklistRow, reader_context: ReaderContext) -> tuple[Review, list[str]]:
    """Return the review of the scene of `row`, with the notices about saved data that was omitted."""
    path = row.entry.path
    notices: list[str] = []
    review = read_review(path, {"scene": row.scene}, on_notice=notices.append)
    state = review.stored_state
    if state.thresholded_classification is None and (
        classification := worklist.classification_cache.find_classification(path, state, row.scene)
    ):
        review.set_classification(classification)
    review.set_reader(*reader_context)
    if notices and review.is_blinded:  # The notices contain paths.
        notices = ["Part of the saved review could not be applied. Open the slide for details."]
    return review, notices


def _summarise_review(review: Review) -> tuple[str, str, str]:
    reviewed_result = review.reviewed_result
    classification = review.displayed_classification
    return (
        review.assessment.diagnosis or formatting.NO_VALUE,
        reviewed_result.label if reviewed_result else formatting.NO_VALUE,
        format_model_result(review) + (f" ({classification.model})" if classification else ""),
    )
