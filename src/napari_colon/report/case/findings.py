"""The readers' sections of a case report: diagnosis, accepted foci, measurements and snapshots."""

from napari_colon.core.review import Annotation, Review, ReviewState, Viewport, get_pixel_width_um
from napari_colon.core.review.foci import ReviewedFocus, apply_decisions
from napari_colon.core.slide import Slide
from napari_colon.report import colours, formatting
from napari_colon.report.case.document import ReportFigure, ReportHeadline, ReportSection, ReportTable
from napari_colon.report.case.overlays import OverlayImage
from napari_colon.report.measurement_text import format_extent, format_measurement

_MAX_THUMBNAIL_COUNT = 12
_THUMBNAIL_SIDE = 500


def list_readers(review: Review) -> list[str]:
    """Return the readers whose work is visible in `review`, with the current reader first."""
    return sorted(review.work.readers, key=lambda reader: reader != review.reader)


def describe_findings(review: Review) -> list[ReportSection]:
    """Return the sections of every reader in `list_readers`. The first holds the diagnoses."""
    state = review.work
    readers = list_readers(review)
    return [
        _describe_diagnoses(state, readers),
        *(_describe_foci(review.slide, state, reader) for reader in readers if reader in state.focus_decisions),
        *(_describe_annotations(review, reader) for reader in readers if reader in state.annotations),
        *(_describe_snapshots(review.slide, state, reader) for reader in readers if reader in state.snapshots),
    ]


def _describe_diagnoses(state: ReviewState, readers: list[str]) -> ReportSection:
    section = ReportSection("")
    note_rows = []
    for reader in filter(state.readings.__contains__, readers):
        assessment = state.readings[reader]
        if assessment.diagnosis:
            text = formatting.capitalise_label(assessment.diagnosis)
            section.headlines.append(ReportHeadline(f"Diagnosis of {reader}", text, colours.READER_COLOUR))
        if assessment.notes:
            note_rows.append((f"Notes of {reader}", assessment.notes))
    if not section.headlines:
        section.headlines.append(ReportHeadline("Reader's diagnosis", "None given", colours.UNCLASSIFIED_COLOUR))
    if note_rows:
        section.tables.append(ReportTable(note_rows))
    return section


def _describe_foci(slide: Slide, state: ReviewState, reader: str) -> ReportSection:
    classification = state.thresholded_classification or state.thresholded_view_classification
    decisions = state.focus_decisions[reader].values()
    foci = apply_decisions(classification, decisions)
    confirmed_foci = [focus for focus in foci if focus.is_confirmed]
    section = ReportSection(f"Foci accepted by {reader}", figures_per_row=4)
    section.figures += [_create_thumbnail(slide, focus) for focus in confirmed_foci[:_MAX_THUMBNAIL_COUNT]]
    rows = [
        (
            f"{focus.number}: {focus.label}",
            _format_decision(focus),
            format_extent(focus.window, slide.measurement_pixel_size_um),
            formatting.format_window(focus.window),
        )
        for focus in confirmed_foci
    ]
    if rows:
        section.tables.append(ReportTable(rows, ("Focus", "Decision", "Bounding box", "Position")))
    statuses = [focus.status for focus in foci]
    section.remarks.append(
        f"{len(rows)} accepted, {statuses.count('rejected')} rejected, {statuses.count('pending')} not reviewed."
    )
    if len(rows) > _MAX_THUMBNAIL_COUNT:
        section.remarks.append(f"The first {_MAX_THUMBNAIL_COUNT} accepted foci are pictured.")
    return section


def _create_thumbnail(slide: Slide, focus: ReviewedFocus) -> ReportFigure:
    side = 1.2 * max(focus.window.height, focus.window.width)
    viewport = Viewport.from_window(focus.window)._replace(height=side, width=side)
    image = OverlayImage.from_viewport(slide, viewport, _THUMBNAIL_SIDE).draw_boxes([("", focus.window)])
    return ReportFigure(image.draw_scale_bar(get_pixel_width_um(slide)).jpeg, f"{focus.number}: {focus.label}")


def _format_decision(focus: ReviewedFocus) -> str:
    if focus.model_label is None or focus.probability is None:
        return "added by the reader"
    return f"{focus.status} ({focus.model}: {focus.model_label}, {formatting.format_probability(focus.probability)})"


def _number_annotations(state: ReviewState, reader: str) -> list[tuple[str, Annotation]]:
    return [
        (f"M{number}", annotation) for number, annotation in enumerate(state.annotations.get(reader, {}).values(), 1)
    ]


def _describe_annotations(review: Review, reader: str) -> ReportSection:
    state = review.work
    pixel_size_um = review.measurement_pixel_size_um
    rows = [
        (
            caption,
            annotation.name,
            annotation.kind,
            annotation.label,
            format_measurement(annotation.measure_size(pixel_size_um)),
        )
        for caption, annotation in _number_annotations(state, reader)
    ]
    section = ReportSection(f"Measurements of {reader}")
    section.tables.append(ReportTable(rows, ("No.", "Name", "Shape", "Class", "Length or area")))
    if pixel_size_um is None:
        section.remarks.append("The pixel size is unknown, so sizes are in pixels.")
    return section


def _describe_snapshots(slide: Slide, state: ReviewState, reader: str) -> ReportSection:
    section = ReportSection(f"Snapshots of {reader}")
    annotations = _number_annotations(state, reader)
    for snapshot in state.snapshots[reader].values():
        image = OverlayImage.from_viewport(slide, snapshot.viewport).draw_annotations(annotations)
        section.figures.append(ReportFigure(image.draw_scale_bar(get_pixel_width_um(slide)).jpeg, snapshot.caption))
    return section
