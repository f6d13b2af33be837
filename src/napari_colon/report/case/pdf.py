"""PDF layout of a report on A4 pages."""

from collections.abc import Iterator, Sequence
from datetime import date
from html import escape
from io import BytesIO
from itertools import batched, groupby
from pathlib import Path
from threading import Lock
from unicodedata import east_asian_width

from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from napari_colon import __version__
from napari_colon.core.classification import RESEARCH_USE_NOTICE
from napari_colon.io.atomic import write_user_file
from napari_colon.report.case.document import Report, ReportFigure, ReportSection, ReportTable
from napari_colon.report.case.overlays import FONTS

_PLAIN = "DejaVuSans"
_BOLD = "DejaVuSans-Bold"
_FONTS = {name: TTFont(name, FONTS / f"{name}.ttf") for name in (_PLAIN, _BOLD)}
_GLYPHS = _FONTS[_PLAIN].face.charToGlyph
_EAST_ASIAN = {"STSong-Light": "gbk", "HeiseiMin-W3": "cp932", "HYSMyeongJo-Medium": "cp949"}
"""Fonts that PDF viewers supply themselves, each with the encoding whose characters it contains."""
for _font in (*_FONTS.values(), *map(UnicodeCIDFont, _EAST_ASIAN)):
    registerFont(_font)
_FONT_LOCK = Lock()

_MARGIN = 14 * mm
_FRAME_PADDING = 6
_GAP = 14
_WIDTH = A4[0] - 2 * (_MARGIN + _FRAME_PADDING)
_TEXT = ParagraphStyle("text", fontName=_PLAIN, fontSize=8.5, leading=11.5, textColor="#1b1f24")
_MUTED = ParagraphStyle("muted", _TEXT, fontSize=7.5, leading=10.5, textColor="#535b66", spaceBefore=3)
_HEADER = ParagraphStyle("header", _TEXT, fontName=_BOLD)
_HEADING = ParagraphStyle("heading", _HEADER, fontSize=10.5, leading=14, spaceBefore=10, spaceAfter=3)
_TITLE = ParagraphStyle("title", _HEADER, fontSize=14, leading=19)
_CELLS = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]


def write_pdf(report: Report, path: Path) -> None:
    story = [
        _create_paragraph(report.title, _TITLE),
        _create_paragraph(f"{date.today()} · {RESEARCH_USE_NOTICE}", _MUTED),
        platypus.HRFlowable(width="100%", color="#1b1f24", spaceBefore=4, spaceAfter=8),
    ]
    for section in report.sections:
        story += _layout_section(section)

    def draw_footer(canvas: Canvas, document: platypus.SimpleDocTemplate) -> None:
        line = _create_paragraph(
            f"{report.name} · page {document.page} · napari-colon {__version__} · {RESEARCH_USE_NOTICE}", _MUTED
        )
        line.drawOn(canvas, _MARGIN + _FRAME_PADDING, _MARGIN - line.wrap(_WIDTH, _MARGIN)[1])

    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    with _FONT_LOCK, write_user_file(path) as temporary_path:
        document = platypus.SimpleDocTemplate(
            str(temporary_path), pagesize=A4, title=_replace_missing_glyphs(report.title), author="", **margins
        )
        document.build(story, onFirstPage=draw_footer, onLaterPages=draw_footer)


def _layout_section(section: ReportSection) -> Iterator[platypus.Flowable]:
    if section.heading:
        yield platypus.PageBreak() if section.is_title else platypus.CondPageBreak(25 * mm)
    introduction = list(_layout_introduction(section))
    for figures in batched(section.figures, section.figures_per_row, strict=False):
        yield platypus.KeepTogether([*introduction, *_layout_figures(figures, _WIDTH / section.figures_per_row)])
        introduction = []
    yield from introduction
    yield from map(_layout_table, section.tables)
    yield from (_create_paragraph(remark, _MUTED) for remark in section.remarks)


def _layout_introduction(section: ReportSection) -> Iterator[platypus.Flowable]:
    if section.heading:
        yield _create_paragraph(section.heading, _TITLE if section.is_title else _HEADING)
    yield from (_create_callout([_create_paragraph(notice)], "#e69f00") for notice in section.notices)
    for headline in section.headlines:
        texts = (headline.caption, _MUTED), (headline.text, _TITLE), (headline.detail, _TEXT)
        yield _create_callout([_create_paragraph(text, style) for text, style in texts if text], headline.colour)


def _layout_figures(figures: Sequence[ReportFigure], column_width: float) -> list[platypus.Table]:
    """Return a row of images and a row of their captions, which can continue on the next page."""
    side = column_width - _GAP
    images = [platypus.Image(BytesIO(figure.jpeg), side, side, kind="proportional") for figure in figures]
    captions = []
    for figure in figures:
        legend = " &nbsp; ".join(
            f'<font color="{colour}">■</font>&nbsp;{_escape_markup(name)}' for name, colour in figure.legend
        )
        captions.append(
            platypus.Paragraph("<br/>".join(filter(None, [_escape_markup(figure.caption), legend])), _MUTED)
        )
    return [
        platypus.Table([images], column_width, style=_CELLS, hAlign="LEFT", spaceBefore=4),
        platypus.Table([captions], column_width, style=_CELLS, hAlign="LEFT", splitInRow=1),
    ]


def _layout_table(table: ReportTable) -> platypus.Table:
    """Size each column to its text, and shrink the widest column if the table exceeds the page width."""
    lines = [table.header, *table.rows] if table.header else table.rows
    widths = [max(map(_measure_width, column)) + _GAP for column in zip(*lines, strict=True)]
    widest = widths.index(max(widths))
    widths = [min(width, _WIDTH / len(widths)) if index != widest else width for index, width in enumerate(widths)]
    widths[widest] -= max(sum(widths) - _WIDTH, 0)
    cells = [[_create_paragraph(cell, _HEADER if line is table.header else _TEXT) for cell in line] for line in lines]
    style = [*_CELLS, ("LINEBELOW", (0, 0), (-1, -1), 0.5, "#d8dce1")]
    return platypus.Table(
        cells, widths, style=style, hAlign="LEFT", spaceBefore=4, splitInRow=1, repeatRows=int(bool(table.header))
    )


def _create_callout(content: list[platypus.Flowable], colour: str) -> platypus.Table:
    style = [("LINEBEFORE", (0, 0), (0, 0), 5, colour, "butt"), ("LEFTPADDING", (0, 0), (0, 0), 10)]
    return platypus.Table([[content]], _WIDTH, style=style, spaceBefore=4)


def _create_paragraph(text: str, style: ParagraphStyle = _TEXT) -> platypus.Paragraph:
    return platypus.Paragraph(_escape_markup(text), style)


def _escape_markup(text: str) -> str:
    """Escape `text` for reportlab's paragraph markup, and select a font for each character."""
    return "<br/>".join(
        "".join(
            f'<font name="{font}">{escape(run)}</font>' if font else escape(run) for font, run in _split_font_runs(line)
        )
        for line in text.expandtabs(1).splitlines()
    )


def _measure_width(text: str) -> float:
    return sum(stringWidth(run, font or _BOLD, _TEXT.fontSize) for font, run in _split_font_runs(text))


def _split_font_runs(text: str) -> Iterator[tuple[str | None, str]]:
    """Split `text` into (font, substring) runs. The font is an East Asian one, or None for the default."""
    return (
        (font, "".join(characters))
        for font, characters in groupby(_replace_missing_glyphs(text), _find_east_asian_font)
    )


def _replace_missing_glyphs(text: str) -> str:
    """Replace each character that no font has with its code point, so that different names remain distinct."""
    return "".join(
        character if ord(character) in _GLYPHS or _find_east_asian_font(character) else f"[U+{ord(character):04X}]"
        for character in text
    )


def _find_east_asian_font(character: str) -> str | None:
    if ord(character) in _GLYPHS or east_asian_width(character) not in ("W", "F", "H"):
        return None
    return next((font for font, encoding in _EAST_ASIAN.items() if character.encode(encoding, "ignore")), None)
