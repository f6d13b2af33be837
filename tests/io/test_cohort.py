import pytest
from openpyxl import Workbook

from napari_colon.core.errors import InputError
from napari_colon.io.cohort import read_cohort
from napari_colon.io.tables import write_table

CLEAN = "path,label,patient,mask\nin/a.png,benign,7,m.png\nb.png,benign,7,\nc.png,,8,\n"


def read_entries(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return [(entry.path, entry.label, entry.patient, entry.mask) for entry in read_cohort(path).entries]


@pytest.fixture
def expected(tmp_path):
    first = (tmp_path / "in" / "a.png", "benign", "7", tmp_path / "m.png")
    return [first, (tmp_path / "b.png", "benign", "7", None), (tmp_path / "c.png", "", "8", None)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Our slides, 2024\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("path,label,patient,mask", "File name,Class,Patient ID,Mask"),
        CLEAN.replace("in/", "in\\").replace(",,8", ",N/A,8"),
        CLEAN.replace(",,8,", ",.,8,."),
        CLEAN.replace("b.png,benign,7", "b.png,Benign\N{NO-BREAK SPACE},007"),
        CLEAN.replace("b.png,benign,7", "b.png,benign.,7.0") + "Total,,22,\n",
        CLEAN.replace("b.png", "path,label,patient,mask\nb.png"),
    ],
)
def test_read_cohort_accepts_table_variants(tmp_path, expected, text):
    assert read_entries(tmp_path / "cohort.csv", text) == expected


@pytest.mark.parametrize(
    "heading",
    [
        *("Patient name", "patient_code", "PatientID", "Pt #", "Pat. No.", "PID", "MRN", "NHS number", "Patients"),
        *("Participant ID", "Donor", "Case number", "Accession No.", "ID paciente", "Patiënt", "Anonymised patient ID"),
    ],
)
def test_read_cohort_recognises_patient_heading(tmp_path, expected, heading):
    assert read_entries(tmp_path / "cohort.csv", CLEAN.replace("patient", heading)) == expected


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("Case,Patient name", "C1,P1"), ("Patient age,MRN", "61,P1"), ("Patient,Case", ",P1"), ("Pt name,PID", "Jo,P1")],
)
def test_read_cohort_selects_most_specific_patient_column(tmp_path, headings, cells):
    assert read_entries(tmp_path / "cohort.csv", f"path,label,{headings}\na.png,benign,{cells}\n")[0][2] == "P1"


@pytest.mark.parametrize("heading", ["ID", "Slide", "Patinet", "Study number", "患者", ""])
@pytest.mark.parametrize("patients", [("P1", "P2"), ("Smith", "Jones")])
def test_read_cohort_rejects_unknown_column_that_groups_slides(tmp_path, heading, patients):
    text = "path,label,{0}\na.png,x,{1}\nb.png,x,{1}\nc.png,y,{2}\n".format(heading, *patients)
    with pytest.raises(InputError, match=f"column 3, '{heading}'.*rename it to patient"):
        read_entries(tmp_path / "cohort.csv", text)


@pytest.mark.parametrize(
    "text",
    [
        "path,label,ID\na.png,x,1\nb.png,x,2\nc.png,y,3\n",
        "path,label,Patient age\na.png,x,61\nb.png,x,61\nc.png,y,70\n",
        "path,label,ID,patient\na.png,x,1,\nb.png,x,1,\nc.png,y,2,\n",
        "path,ID\na.png,1\nb.png,1\nc.png,2\n",
    ],
    ids=["unique values", "attribute", "empty patient column", "no labels"],
)
def test_read_cohort_ignores_column_that_cannot_leak_patients(tmp_path, text):
    assert [patient for _, _, patient, _ in read_entries(tmp_path / "cohort.csv", text)] == ["", "", ""]


def test_read_cohort_normalises_spellings(tmp_path):
    (tmp_path / "é.png").touch()
    text = "path;label;patient\ne\u0301.png;a;1,234\nb.png;a;1.234E+03\nc.png;a;1 234\n"
    rows = read_entries(tmp_path / "cohort.csv", text)
    assert rows[0][0].exists() and {patient for _, _, patient, _ in rows} == {"1234"}


def test_read_cohort_accepts_formatted_workbook(tmp_path, expected):
    book = Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in CLEAN.splitlines():
        sheet.append([int(cell) if cell.isdigit() else cell or None for cell in row.split(",")])
    sheet.merge_cells("C2:C3")
    book.save(tmp_path / "cohort.xlsx")
    assert read_entries(tmp_path / "cohort.xlsx") == expected


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.xlsx"])
def test_read_cohort_round_trips_escaped_text(tmp_path, name):
    write_table([{"path": "-a.png", "label": "=1+1", "patient": "<b>x</b>"}], tmp_path / name)
    assert read_entries(tmp_path / name) == [(tmp_path / "-a.png", "=1+1", "<b>x</b>", None)]


def test_read_cohort_labels_slides_by_subdirectory(tmp_path):
    for name in "benign/a.png", "cancer/more/b.png", "benign/a_mask.png", "benign/a.png.review/c.png", "loose.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(path.name, label) for path, label, *_ in read_entries(tmp_path)] == [
        ("loose.png", ""),
        ("a.png", "benign"),
        ("b.png", "cancer"),
    ]


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b"", "no column called path"),
        (b"path,label\n", "no slides"),
        (b"path,label\n,benign\n", "row 2 has a label but no path"),
        (b"path,label\na,b.png,benign\n", "row 2 has more"),
        (b"path,label,label\na.png,x,y\n", "two columns"),
        (b"path,label,patient\na.png,x,2.00E+06\n", "rounded number"),
        ("path,label\nä.png,x\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_read_cohort_rejects_invalid_table(tmp_path, content, expected_text):
    (tmp_path / "cohort.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"cohort\.csv: .*{expected_text}"):
        read_cohort(tmp_path / "cohort.csv")
