"""The case report: `content` and `findings` build its sections, and a template or `pdf` lays them out."""

from os import PathLike
from pathlib import Path

from napari_colon.core.errors import InputError
from napari_colon.core.review import Review
from napari_colon.report.case.document import Report
from napari_colon.report.formatting import format_scene_suffix

SUFFIXES = (".html", ".htm", ".pdf")


def check_report_path(path: str | PathLike[str]) -> None:
    """Raise `InputError` if the suffix of `path` is not in `SUFFIXES`."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: cannot tell the report's format from its name. End it with .html or .pdf.")


def write_case_report(review: Review, path: str | PathLike[str]) -> None:
    """Write the readers' findings and then the model's result, as self-contained HTML or as PDF.

    It omits what blind mode hides, does not modify `review`, and may run on any thread.

    Parameters
    ----------
    review : Review
        The review, as from `read_review`. Nothing is classified or outlined for the report.
    path : str or path-like
        The file to write: ``.html`` or ``.pdf``.

    Raises
    ------
    InputError
        If the suffix is not supported, or the file cannot be written.
    """
    from napari_colon.report.case.content import build_case_sections

    check_report_path(path)
    name = review.slide.name + format_scene_suffix(review.slide)
    write_report(Report(f"Case report: {name}", name, build_case_sections(review)), path)


def write_report(report: Report, path: str | PathLike[str]) -> None:
    """Lay out `report` in the format of the suffix of `path`."""
    path = Path(path)
    if path.suffix.lower() == ".pdf":
        from napari_colon.report.case.pdf import write_pdf

        write_pdf(report, path)
    else:
        from napari_colon.report.html_writer import write_html

        write_html("case.html", path, report=report)
