import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from napari_colon.core.errors import InputError
from napari_colon.io.tables import unescape_cell, write_table

FORMULA_TEXTS = ["=1+1", "+1", "-a.png", "@SUM(A1)", " =1+1", "\t=1+1"]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_write_table_orders_columns_and_leaves_nan_empty(tmp_path):
    rows = [{"b": np.float32(-0.5), "a": "µm, é"}, {"b": np.nan, "c": np.int64(3)}]
    write_table(rows, tmp_path / "t.csv", columns=["a"])
    write_table(rows, tmp_path / "t.XLSX", columns=["a"])
    assert read_csv(tmp_path / "t.csv") == [["a", "b", "c"], ["µm, é", "-0.5", ""], ["", "", "3"]]
    sheet = load_workbook(tmp_path / "t.XLSX").active
    assert list(sheet.values) == [("a", "b", "c"), ("µm, é", -0.5, None), (None, None, 3)]


@pytest.mark.parametrize("text", [*FORMULA_TEXTS, "#N/A", "007", "<b>x</b>"])
def test_write_table_stores_text_cells_in_excel(tmp_path, text):
    write_table([{text: text}], tmp_path / "t.xlsx")
    cells = load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s")] * 2


@pytest.mark.parametrize("text", FORMULA_TEXTS)
def test_write_table_escapes_formulas_in_csv(tmp_path, text):
    write_table([{text: text}], tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv") == [["'" + text]] * 2


@given(st.text("'=+-@ \n\",aµ", min_size=1))
def test_write_table_round_trips_csv_text(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table([{"note": text}], path)
    assert unescape_cell(read_csv(path)[1][0]) == text


def test_write_table_replaces_illegal_excel_characters(tmp_path):
    write_table([{"note": "a\x07b\udcff"}], tmp_path / "t.xlsx")
    assert load_workbook(tmp_path / "t.xlsx").active["A2"].value == "a b?"


@pytest.mark.parametrize(("name", "columns"), [("t.txt", 1), ("t.xlsx", 16_385)])
def test_write_table_suggests_csv_for_unsupported_output(tmp_path, name, columns):
    with pytest.raises(InputError, match=r"\.csv"):
        write_table([], tmp_path / name, map(str, range(columns)))
    assert not list(tmp_path.iterdir())
