"""Tables as CSV or Excel files, in which users' text never becomes a formula."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.io.atomic import write_user_file

SUFFIXES = (".csv", ".xlsx")
_MAX_EXCEL_ROWS, _MAX_EXCEL_COLUMNS = 1_048_576, 16_384
_FORMULA_PATTERN = re.compile(r"'*\s*[=+\-@]")


def check_table_path(path: str | PathLike[str]) -> None:
    """Raise `InputError` for a suffix that `write_table` does not support, before a long computation."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: its suffix is not a table format. Use .csv or .xlsx.")


def write_table(rows: Iterable[Mapping[str, Any]], path: str | PathLike[str], columns: Iterable[str] = ()) -> None:
    """Write `rows` in the format of the suffix: `columns` first, then other keys as they appear.

    None and NaN are empty cells. CSV has no cell types, so text that a spreadsheet would
    evaluate is prefixed with an apostrophe, which `unescape_cell` removes.
    """
    check_table_path(path)
    rows = list(rows)
    header = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    cells: list[list[Any]] = [header, *([_to_cell_value(row.get(name)) for name in header] for row in rows)]
    is_excel = Path(path).suffix.lower() == ".xlsx"
    if is_excel and (len(cells) > _MAX_EXCEL_ROWS or len(header) > _MAX_EXCEL_COLUMNS):
        raise InputError(f"{path}: {len(rows)} rows of {len(header)} columns do not fit in Excel. Save it as .csv.")
    with write_user_file(path) as temporary_path:
        (_write_excel if is_excel else _write_csv)(cells, temporary_path)


def unescape_cell(text: str) -> str:
    """Return the text of a CSV cell without the apostrophe that `write_table` prefixed.

    >>> unescape_cell("'=1+1"), unescape_cell("'tis")
    ('=1+1', "'tis")
    """
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text) else text


def _to_cell_value(value: Any) -> str | float | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, int | float):
        return value
    return str(value).encode(errors="replace").decode()


def _write_csv(cells: list[list[Any]], path: Path) -> None:
    # Without the byte order mark, Excel decodes the file with the ANSI code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA_PATTERN.match(cell) else cell for cell in row]
            for row in cells
        )


def _write_excel(cells: list[list[Any]], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell

    def create_text_cell(value: str) -> Cell:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type = "s"
        if _FORMULA_PATTERN.match(value):
            cell.quotePrefix = True  # It stays text when the cell is edited, too.
        return cell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    archive = BytesIO()  # openpyxl leaves a zip file open after a failed write, and its finaliser prints a traceback.
    try:
        for row in cells:
            sheet.append([create_text_cell(cell) if isinstance(cell, str) else cell for cell in row])
        workbook.save(archive)
    except Exception as error:  # openpyxl streams rows to a temporary file; lxml reports I/O errors as its own type.
        with suppress(Exception):
            sheet.close()
        raise OSError(f"a temporary file in {gettempdir()} failed: {error}") from error
    path.write_bytes(archive.getbuffer())
