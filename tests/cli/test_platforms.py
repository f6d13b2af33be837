"""Rules of Windows and macOS, simulated on any system."""

import shutil
import stat
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from napari_colon.cli import outputs, slide_batch, workers
from napari_colon.core.errors import InputError
from napari_colon.io import atomic
from napari_colon.io.slides import find_slides

WINDOWS = SimpleNamespace(platform="win32")


@pytest.fixture
def lock_target(monkeypatch):
    """Return a function that makes the next `count` renames fail as on a file that is open on Windows."""
    replace, errors = Path.replace, []

    def replace_unless_locked(source, target):
        if errors:
            raise errors.pop()
        return replace(source, target)

    def lock_file(count):
        error = PermissionError(13, "The file is being used by another process")
        error.winerror = 32
        errors.extend([error] * count)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    monkeypatch.setattr(atomic, "_RETRY_DELAYS_S", (0, 0, 0))
    return lock_file


def test_write_retries_a_briefly_open_file(tmp_path, lock_target):
    lock_target(2)
    with atomic.write_user_file(tmp_path / "a.csv") as temporary_path:
        temporary_path.write_text("new")
    assert (tmp_path / "a.csv").read_text() == "new"


def test_write_preserves_a_file_that_stays_open(tmp_path, lock_target):
    (tmp_path / "a.csv").write_text("old")
    lock_target(10)
    with pytest.raises(InputError, match="close it"), atomic.write_user_file(tmp_path / "a.csv") as temporary_path:
        temporary_path.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_remove_file_clears_the_read_only_attribute(tmp_path, monkeypatch):
    unlink = Path.unlink

    def unlink_unless_read_only(path, **keywords):
        if not path.stat().st_mode & stat.S_IWRITE:
            raise PermissionError(13, "Access is denied")
        unlink(path, **keywords)

    (tmp_path / "a").touch(0o444)
    monkeypatch.setattr(Path, "unlink", unlink_unless_read_only)
    atomic.remove_file(tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_process_pool_has_at_most_61_workers_on_windows(monkeypatch):
    monkeypatch.setattr(workers, "sys", WINDOWS)
    monkeypatch.setattr(workers, "ProcessPoolExecutor", pool_type := Mock())
    with workers.start_process_pool(128):
        assert pool_type.call_args.args[0] == 61


def test_wildcards_are_expanded_on_windows(cli, slide_directory, monkeypatch):
    monkeypatch.setattr(slide_batch, "sys", WINDOWS)
    assert len(cli("classify", "slides/*.png", "--workers", 1, "--json").results) == 3


def test_output_paths_fit_in_max_path_on_windows(cli, slide_directory, monkeypatch):
    monkeypatch.setattr(outputs, "sys", WINDOWS)
    path = shutil.copy(slide_directory / "field1.png", "n" * 150 + ".png")
    output_directory = Path.cwd() / ("d" * (160 - len(str(Path.cwd()))))
    assert cli("segment", path, "--out", output_directory).status == 0
    assert max(len(str(path)) for path in output_directory.rglob("*")) < 260


@pytest.mark.parametrize("name", ["$RECYCLE.BIN", "System Volume Information", "field1.png.REVIEW"])
def test_find_slides_skips_system_directories(slide_directory, name):
    (slide_directory / name).mkdir()
    shutil.copy(slide_directory / "field1.png", slide_directory / name)
    assert len(find_slides(slide_directory)) == 3
