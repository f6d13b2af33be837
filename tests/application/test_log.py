import logging

import numpy as np
import pytest

from napari_colon.application import log
from napari_colon.core.errors import InputError


@pytest.fixture
def log_path():
    yield log.start_logging()
    log.stop_logging()


def raise_and_log(error):
    try:
        raise error
    except Exception as caught:
        return log.log_error(caught, "Classify")


def test_log_error_writes_traceback(log_path):
    raise_and_log(KeyError("x"))
    assert "in raise_and_log" in log_path.read_text()


def test_log_error_names_log_file_for_programming_error(log_path):
    assert raise_and_log(KeyError("x")) == (
        f"Internal error in napari-colon (KeyError: 'x'). Please report it with {log_path}."
    )


def test_log_error_returns_input_error_unchanged(log_path):
    assert raise_and_log(InputError("a.tif: it is empty.")) == "a.tif: it is empty."


def test_log_omits_array_values(log_path):
    raise_and_log(ValueError(f"invalid {np.full((6, 6), 0.1234)!r}"))
    assert "0.1234" not in log_path.read_text()


def test_start_logging_leaves_root_logger_unchanged():
    handlers, level = list(logging.root.handlers), logging.root.level
    log.start_logging()
    log.stop_logging()
    assert (logging.root.handlers, logging.root.level) == (handlers, level)


def test_start_logging_twice_writes_each_record_once(log_path):
    log.start_logging()
    logging.getLogger("napari_colon.core").warning("first record")
    assert log_path.read_text().count("first record") == 1


def test_log_rotates_at_size_limit(monkeypatch):
    monkeypatch.setattr(log, "_MAX_LOG_BYTES", 300)
    path = log.start_logging()
    for index in range(40):
        log.PACKAGE_LOGGER.warning("record %d", index)
    log.stop_logging()
    sizes = [file.stat().st_size for file in path.parent.iterdir()]
    assert len(sizes) == 4 and max(sizes) <= 300


def test_unwritable_log_prints_nothing(log_path, user_home, capsys):
    (user_home / "data").write_text("a file in place of the directory")
    raise_and_log(KeyError("x"))
    assert capsys.readouterr().err == ""
