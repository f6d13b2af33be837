"""One line for the user, tracebacks in the log, and warnings with the slide's name."""

import logging

import pytest

from napari_colon.application.log import get_log_path
from napari_colon.cli import jobs
from napari_colon.cli.batch import run_batch


def raise_key_error(*_):
    raise KeyError("x")


def log_warning(*_):
    logging.getLogger("napari_colon.core").warning("doubtful pixel size")


@pytest.fixture
def warning_model(monkeypatch):
    classify_scene = jobs.classify_scene

    def classify_with_warning(*arguments):
        log_warning()
        return classify_scene(*arguments)

    for module in ("cli.jobs", "application.exports"):
        monkeypatch.setattr(f"napari_colon.{module}.classify_scene", classify_with_warning)


@pytest.mark.parametrize("command", ["info", "classify"])
def test_programming_error_gets_one_line_and_a_logged_traceback(cli, slide_directory, monkeypatch, command):
    monkeypatch.setattr("napari_colon.io.slides.pillow_reader.decode_image", raise_key_error)
    run = cli(command, "slides/field1.png")
    [line] = run.err.splitlines()
    assert run.status == 1 and "Internal error" in line and str(get_log_path()) in line
    assert "in raise_key_error" in get_log_path().read_text()


def test_worker_traceback_reaches_the_log(cli, slide_directory):
    for name in "ab":
        (slide_directory / f"{name}.png").write_bytes(b"not an image")
    cli("classify", "slides/a.png", "slides/b.png", "--workers", 2)
    assert "pillow_reader.py" in get_log_path().read_text()


def test_worker_warning_is_printed_with_its_item(capsys):
    list(run_batch(log_warning, ["a.tif", "b.tif"], "Test", workers=2))
    assert capsys.readouterr().err.splitlines()[:2] == ["a.tif: doubtful pixel size", "b.tif: doubtful pixel size"]


@pytest.mark.parametrize("arguments", [["classify"], ["report", "--out", "case.html"]])
def test_warning_is_printed_with_the_slide_name(cli, slide_directory, warning_model, arguments):
    assert cli(*arguments, "slides/field1.png").err.count("slides/field1.png: doubtful pixel size\n") == 1


def test_resumed_result_repeats_its_warning(cli, slide_directory, warning_model):
    cli("classify", "slides/field1.png", "--out", "out")
    assert "doubtful pixel size" in cli("classify", "slides/field1.png", "--out", "out").err
