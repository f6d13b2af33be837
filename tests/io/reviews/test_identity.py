import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_colon.core.classification import Classification
from napari_colon.core.review import ReviewState
from napari_colon.io.reviews import identity, keep_review, may_have_review, read_review
from napari_colon.io.reviews.identity import compute_content_key
from napari_colon.io.worklist import ClassificationCache
from tests.io.reviews import format_1_samples as samples


def read_notes(path):
    return read_review(path).assessment.notes


def write_envi(path, cube):
    cube.tofile(path.with_suffix(".img"))
    bands, lines, columns = cube.shape
    path.write_text(f"ENVI\nsamples = {columns}\nlines = {lines}\nbands = {bands}\ndata type = 1\ninterleave = bsq\n")


def write_band_directory(path, cube):
    path.mkdir(exist_ok=True)
    for index, band in enumerate(cube):
        Image.fromarray(band).save(path / f"band_{index}.png")


def write_zarr(path, cube):
    zarr.create_array(path, data=cube, chunks=(1, 8, 8), overwrite=True)


def write_mrxs(path, cube):
    path.write_bytes(b"identical preview")
    path.with_suffix("").mkdir(exist_ok=True)
    for index, band in enumerate(cube):
        band.tofile(path.with_suffix("") / f"Data{index:04}.dat")


def write_vms(path, cube):
    path.write_text("[Virtual Microscope Specimen]\r\nImageFile=first.jpg\r\nImageFile(1,0)=second.jpg\r\n")
    cube[0].tofile(path.with_name("first.jpg"))
    cube[1:].tofile(path.with_name("second.jpg"))


def write_vsi(path, cube):
    path.write_bytes(b"identical preview")
    (stack_directory := path.with_name(f"_{path.stem}_") / "stack1").mkdir(parents=True, exist_ok=True)
    cube.tofile(stack_directory / "frame_t.ets")


WRITERS = {
    ".hdr": write_envi,
    "": write_band_directory,
    ".zarr": write_zarr,
    ".mrxs": write_mrxs,
    ".vms": write_vms,
    ".vsi": write_vsi,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_content_key_covers_last_pixel_of_multi_file_slide(tmp_path, suffix):
    cube, path = samples.create_pixels(5, 24, 32), tmp_path / f"scan{suffix}"
    WRITERS[suffix](path, cube)
    original_key = compute_content_key(path)
    cube[-1, -1, -1] ^= 1
    WRITERS[suffix](path, cube)
    assert compute_content_key(path) != original_key


@pytest.mark.parametrize(
    ("suffix", "expected_key"),
    [(".hdr", "60cc8d0504a4c75895e14ae4"), (".mrxs", "d06ca00d953c0c9a14a02296"), (".vms", "54bc1731cf4afbce8ebcf7d7")],
)
def test_content_key_matches_format_2_value(tmp_path, suffix, expected_key):
    WRITERS[suffix](tmp_path / f"scan{suffix}", samples.create_pixels(5, 24, 32))
    assert compute_content_key(tmp_path / f"scan{suffix}") == expected_key


@pytest.mark.parametrize("suffix", ["", ".zarr"])
def test_content_key_ignores_unrelated_files(tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    WRITERS[suffix](path, samples.create_pixels(5, 24, 32))
    original_key = compute_content_key(path)
    for name in ".DS_Store", "Thumbs.db", *([] if suffix else ["preview.jpg"]):
        (path / name).write_bytes(b"unrelated")
    assert compute_content_key(path) == original_key


def test_content_key_covers_zarr_chunk_positions(tmp_path):
    cube = np.zeros((1, 16, 16), np.uint8)
    cube[:, :8, :8] = 9
    write_zarr(tmp_path / "a.zarr", cube)
    write_zarr(tmp_path / "b.zarr", cube[:, ::-1])
    assert compute_content_key(tmp_path / "a.zarr") != compute_content_key(tmp_path / "b.zarr")


@pytest.fixture
def small_limits(monkeypatch):
    """Treat files of a few megabytes as large."""
    monkeypatch.setattr(identity, "_MAX_UNSAMPLED_BYTES", 2**21)
    monkeypatch.setattr(identity, "_MIN_CACHED_BYTES", 2**21)


@pytest.mark.parametrize("period", [1, 3, 50_000])
def test_content_key_covers_every_byte_of_large_blank_slide(tmp_path, small_limits, period):
    path = tmp_path / "glass.tif"
    content = np.resize(np.random.default_rng(0).integers(0, 256, period, np.uint8), 2**23)
    content.tofile(path)
    original_key, status = compute_content_key(path), path.stat()
    content[10_000] ^= 1  # Between the first two sampled blocks.
    content.tofile(tmp_path / "replacement")
    os.utime((tmp_path / "replacement").replace(path), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert compute_content_key(path) != original_key


def test_content_key_samples_large_noisy_slide(tmp_path, small_limits, monkeypatch):
    monkeypatch.delattr(identity, "_hash_file")
    for seed in range(2):
        (tmp_path / f"{seed}.tif").write_bytes(np.random.default_rng(seed).bytes(2**23))
    assert compute_content_key(tmp_path / "0.tif") != compute_content_key(tmp_path / "1.tif")


def test_content_key_is_cached_for_unchanged_large_file(tmp_path, small_limits, monkeypatch):
    (path := tmp_path / "glass.tif").write_bytes(bytes(2**22))
    original_key = compute_content_key(path)
    monkeypatch.delattr(identity, "_hash_files")
    assert compute_content_key(path) == original_key


def test_content_key_is_equal_for_sparse_copy(tmp_path):
    with (tmp_path / "sparse.tif").open("wb") as file:
        file.seek(3 * 2**20 + 5)
        file.write(b"tissue")
        file.truncate(6 * 2**20 + 7)
    (tmp_path / "dense.tif").write_bytes((tmp_path / "sparse.tif").read_bytes())
    assert compute_content_key(tmp_path / "sparse.tif") == compute_content_key(tmp_path / "dense.tif")


@pytest.mark.parametrize("is_read_only", [False, True])
def test_biopsies_on_blank_glass_have_separate_reviews(tmp_path, save_reading, is_read_only):
    paths = [tmp_path / name / "HE.tif" for name in ("first", "second")]
    for tissue_offset, path in enumerate(paths):
        path.parent.mkdir()
        samples.write_glass_tiff(path, tissue_offset)
        path.parent.chmod(0o555 if is_read_only else 0o755)
    save_reading(paths[0], notes="first")
    assert [read_notes(path) for path in paths] == ["first", ""]
    paths[0].write_bytes(paths[1].read_bytes())
    assert read_notes(paths[0]) == ""


@pytest.mark.parametrize("suffix", [".hdr", "", ".zarr"])
def test_review_follows_renamed_multi_file_slide(tmp_path, save_reading, user_home, suffix):
    WRITERS[suffix](tmp_path / f"scan{suffix}", samples.create_pixels(5, 24, 32))
    save_reading(tmp_path / f"scan{suffix}", notes="saved")
    shutil.rmtree(user_home)  # As on another computer.
    for path in list(tmp_path.glob("scan*")):
        if path.suffix != ".review":
            path.rename(path.with_stem("case"))
    assert may_have_review(tmp_path / f"case{suffix}")
    assert read_notes(tmp_path / f"case{suffix}") == "saved"


@pytest.mark.parametrize("is_read_only", [False, True])
def test_review_follows_slide_moved_without_sidecar(slide_path, tmp_path, save_reading, is_read_only):
    slide_path.parent.chmod(0o555 if is_read_only else 0o755)
    save_reading(slide_path, notes="saved")
    slide_path.parent.chmod(0o755)
    moved_path = slide_path.rename(tmp_path / "case.png")
    assert may_have_review(moved_path)
    assert read_notes(moved_path) == "saved"


def test_review_keeps_latest_edit_after_rename_is_reverted(slide_path, save_reading):
    save_reading(slide_path, notes="first", diagnosis="benign")
    renamed_path = slide_path.rename(slide_path.with_stem("case"))
    save_reading(renamed_path, notes="second")
    reading = read_review(renamed_path.rename(slide_path)).assessment
    assert (reading.notes, reading.diagnosis) == ("second", "benign")


def test_reviews_follow_slides_whose_names_are_swapped(slide_path, save_reading, user_home):
    other_path = slide_path.with_stem("other")
    Image.fromarray(samples.create_pixels(24, 32, 3)).save(other_path)
    save_reading(slide_path, notes="first")
    save_reading(other_path, notes="second")
    shutil.rmtree(user_home)
    temporary_path = slide_path.rename(slide_path.with_stem("temporary"))
    other_path.rename(slide_path)
    temporary_path.rename(other_path)
    assert (read_notes(slide_path), read_notes(other_path)) == ("second", "first")


def test_review_is_found_in_copied_directory(slide_path, tmp_path, save_reading):
    save_reading(slide_path, notes="original")
    copied_path = slide_path.parent.copy(tmp_path / "copy") / slide_path.name
    assert read_notes(copied_path) == "original"
    save_reading(copied_path, notes="copy")
    assert (read_notes(slide_path), read_notes(copied_path)) == ("original", "copy")


def test_duplicate_slide_has_own_review(slide_path, save_reading):
    save_reading(slide_path, notes="original")
    assert read_notes(slide_path.copy(slide_path.with_stem("duplicate"))) == ""


def test_review_omits_drawings_after_header_changes_shape(tmp_path):
    cube, path = samples.create_pixels(5, 24, 32), tmp_path / "scan.hdr"
    write_envi(path, cube)
    autosaver = keep_review(path)
    autosaver.review.set_truth(np.ones((24, 32), np.uint8))
    autosaver.review.set_reading(notes="saved")
    assert autosaver.flush()
    write_envi(path, cube.reshape(5, 32, 24))
    reopened = keep_review(path)
    assert (reopened.review.assessment.notes, reopened.review.truth) == ("saved", None)
    assert "32 x 24" in reopened.message
    reopened.restore_version(reopened.list_versions()[0])
    assert reopened.review.region.shape == (32, 24)


@pytest.fixture
def two_scene_path(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif", ome=True) as tiff:
        for divisor in 1, 2:
            tiff.write(samples.create_pixels(24, 32, 3) // divisor)
    return tmp_path / "two.ome.tif"


def test_scenes_have_separate_reviews(two_scene_path):
    for scene in 0, 1:
        autosaver = keep_review(two_scene_path, scene=scene)
        assert (autosaver.review.assessment.notes, autosaver.message) == ("", "")
        autosaver.review.set_settings(pixel_size_um=0.5)
        autosaver.review.set_reading(notes=f"scene {scene}")
        assert autosaver.flush()
    renamed_path = two_scene_path.rename(two_scene_path.with_name("renamed.ome.tif"))
    reviews = [read_review(renamed_path, {"scene": scene}) for scene in (0, 1)]
    assert [(review.slide.scene, review.assessment.notes) for review in reviews] == [(0, "scene 0"), (1, "scene 1")]


def test_classification_cache_is_keyed_on_scene_and_model_name(two_scene_path):
    model = SimpleNamespace(name="bundled 1", classify=lambda *_: Classification("bundled 1", {"benign": 1.0}))
    cache, review = ClassificationCache(lambda: model), read_review(two_scene_path, {"scene": 1})
    cache.classify_slide(two_scene_path, review.slide, review.settings)
    assert cache.find_classification(two_scene_path, ReviewState(), scene=1).label == "benign"
    assert cache.find_classification(two_scene_path, ReviewState(), scene=0) is None
    model.name = "bundled 2"
    assert cache.find_classification(two_scene_path, ReviewState(), scene=1) is None
