import pytest

from napari_colon.io.atomic import write_atomically


def test_replacing_preserves_the_file_after_a_failed_write(tmp_path):
    path = tmp_path / "a.ome.tif"
    path.write_text("good")
    with pytest.raises(OSError, match="full"), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise OSError("disk full")
    assert [(entry, entry.read_text()) for entry in tmp_path.iterdir()] == [(path, "good")]


def test_replacing_preserves_suffixes_permissions_and_symlinks(tmp_path):
    target, link = tmp_path / "a.ome.tif", tmp_path / "link.ome.tif"
    target.touch(0o600)
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        assert temporary_path.name.endswith(".ome.tif")
        temporary_path.write_text("new")
    assert link.is_symlink() and target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600
