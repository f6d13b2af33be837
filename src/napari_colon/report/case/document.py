"""A report as text and images that are independent of the output format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class ReportHeadline(NamedTuple):
    caption: str
    text: str
    colour: str
    detail: str = ""


class ReportFigure(NamedTuple):
    jpeg: bytes
    caption: str
    legend: Sequence[tuple[str, str]] = ()
    """Names and their colours."""


class ReportTable(NamedTuple):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


@dataclass
class ReportSection:
    """Laid out in the order of its fields, from `heading` to `remarks`."""

    heading: str
    notices: list[str] = field(default_factory=list)
    headlines: list[ReportHeadline] = field(default_factory=list)
    figures: list[ReportFigure] = field(default_factory=list)
    tables: list[ReportTable] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    figures_per_row: int = 2
    is_title: bool = False
    """Whether `heading` names a slide in a report of several, which starts a new page."""

    @property
    def has_content(self) -> bool:
        return bool(self.notices or self.headlines or self.figures or self.tables or self.remarks)


class Report(NamedTuple):
    title: str
    name: str
    """The slide or worklist, for the page footer."""
    sections: list[ReportSection]
