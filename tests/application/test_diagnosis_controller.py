import csv

import pytest

from napari_colon.io.diagnoses import ensure_diagnoses_file
from napari_colon.io.reviews import flush_all
from napari_colon.io.worklist import MODEL_READER


@pytest.fixture
def diagnosed_worklist(application, slide_directory, wait_until_idle):
    """The model's results are benign, neoplasia and carcinoma."""
    application.worklist.open_worklist([slide_directory])
    for diagnosis in "colitis", "inadequate", "adenocarcinoma":
        wait_until_idle()
        application.diagnosis.set_diagnosis(diagnosis)
        application.worklist.move_by(1)
    wait_until_idle()
    return application.worklist.worklist


def test_status_compares_classes(diagnosed_worklist):
    assert [row.get_status("Ann") for row in diagnosed_worklist.rows] == ["confirmed", "diagnosed", "confirmed"]


def test_cohort_omits_diagnosis_without_class(diagnosed_worklist):
    assert [entry.label for entry in diagnosed_worklist.build_cohort("Ann").entries] == ["benign", "carcinoma"]


def test_kappa_compares_classes(diagnosed_worklist, session):
    assert diagnosed_worklist.compute_kappas(session.reader_context)[MODEL_READER, "Ann"].kappa == 1


def test_export_has_class_and_diagnosis(diagnosed_worklist, session, tmp_path):
    diagnosed_worklist.export_table(tmp_path / "out.csv", session.reader_context)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        records = [(record["label"], record["opinion of Ann"]) for record in csv.DictReader(file)]
    assert records == [("benign", "colitis"), ("", "inadequate"), ("carcinoma", "adenocarcinoma")]


def test_worklist_report_has_latest_diagnosis(application, diagnosed_worklist, wait_until_idle, tmp_path):
    application.worklist.save_report(tmp_path / "tray.html")
    wait_until_idle()
    assert "adenocarcinoma" in (tmp_path / "tray.html").read_text("utf-8").lower()


def test_pixel_size_is_stored_for_every_row(application, diagnosed_worklist, wait_until_idle):
    application.worklist.set_pixel_size(0.46)
    wait_until_idle()
    flush_all()
    assert [row.location.read_review().slide.pixel_size_um for row in diagnosed_worklist.rows] == [0.46] * 3


def test_edited_list_applies_to_next_slide(application, review, slide_directory, wait_until_idle):
    ensure_diagnoses_file().write_text('"adenoma" = "neoplasia"\n"melanosis" = "benign"')
    application.session.open_slide(slide_directory / "1.png")
    wait_until_idle()
    assert application.diagnosis.choices == ("adenoma", "melanosis", "carcinoma")


def test_invalid_list_is_reported(application, review, messages):
    ensure_diagnoses_file().write_text("adenoma")
    application.diagnosis.reload_list()
    assert "diagnoses.toml" in messages[-1]
    assert application.diagnosis.choices[0] == "normal"
