import numpy as np
import pytest
from PIL import Image

from napari_colon.core.errors import InputError
from napari_colon.io.slides import find_slides, list_slide_files, open_slide


@pytest.mark.parametrize("pattern", ["{KIND}REF_scan", "scan_{kind}", "{kind}Reference", "{kind}", "scan-{kind}_ref"])
def test_line_scan_references_beside_the_cube(tmp_path, cube, write_envi, pattern):
    write_envi(tmp_path / "scan.hdr", cube)
    lines = {"dark": cube[:, :3] // 100, "white": cube[:, :7] // 10 + 4000}
    for kind, values in lines.items():
        write_envi(tmp_path / f"{pattern.format(kind=kind, KIND=kind.upper())}.hdr", values, interleave="bil")
    slide = open_slide(tmp_path / "scan.hdr")
    np.testing.assert_array_equal(slide.data, cube)
    for kind, values in lines.items():
        np.testing.assert_allclose(getattr(slide, kind), values.mean(axis=1, keepdims=True), rtol=1e-6)
    assert find_slides(tmp_path) == [slide.path] and len(list_slide_files(slide.path)) == 6


def test_named_reference_applies_only_to_its_cube(tmp_path, cube):
    for name, value in {"a": cube, "b": cube, "white": cube + 1, "WHITEREF_a": cube + 2, "DARKREF_a": cube * 0}.items():
        np.save(tmp_path / f"{name}.npy", value)
    np.testing.assert_array_equal(open_slide(tmp_path / "a.npy").white, cube + 2)
    other = open_slide(tmp_path / "b.npy")
    np.testing.assert_array_equal(other.white, cube + 1)
    assert other.dark is None


def test_calibrated_cube_ignores_references(tmp_path, cube):
    np.save(tmp_path / "white.npy", cube + 4000)
    np.save(tmp_path / "reflectance.npy", cube / 4096)
    assert open_slide(tmp_path / "reflectance.npy").white is None


def test_reference_with_other_bands_is_ignored(tmp_path, cube):
    np.save(tmp_path / "white.npy", cube)
    np.save(tmp_path / "a.npy", cube[:4])
    assert open_slide(tmp_path / "a.npy").white is None


def test_image_named_darker_is_not_reference(tmp_path):
    for name in ("a.png", "a_dark.png", "white.png"):
        Image.new("L", (9, 9), 100).save(tmp_path / name)
    slide = open_slide(tmp_path / "a.png")
    assert slide.dark is None and slide.white is None and len(find_slides(tmp_path)) == 3


def test_rgb_slides_named_like_references_are_listed(tmp_path, cube):
    np.save(tmp_path / "cube.npy", cube)
    (tmp_path / "dark").mkdir()
    for name in ("white.tif", "dark/a.png"):
        Image.new("RGB", (9, 9), "white").save(tmp_path / name)
    assert find_slides(tmp_path) == [tmp_path / name for name in ("cube.npy", "white.tif", "dark/a.png")]
    assert list_slide_files(open_slide(tmp_path / "cube.npy").path) == [tmp_path / "cube.npy"]


def test_references_as_directories_of_bands(tmp_path, cube, write_bands):
    write_bands(tmp_path / "scan", cube)
    write_bands(tmp_path / "white", cube + 1)
    np.testing.assert_array_equal(open_slide(tmp_path / "scan").white, cube + 1)
    assert find_slides(tmp_path) == [tmp_path / "scan"]


def test_open_slide_accepts_given_references(tmp_path, cube):
    np.save(tmp_path / "a.npy", cube)
    np.save(tmp_path / "lamp.npy", np.arange(5.0))
    np.save(tmp_path / "line.npy", cube[:, 0].T)
    slide = open_slide(tmp_path / "a.npy", dark=[1] * 5, white=tmp_path / "lamp.npy")
    assert slide.dark.shape == (5, 1, 1) and slide.white.ravel().tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(open_slide(tmp_path / "a.npy", white=tmp_path / "line.npy").white, cube[:, :1])
    with pytest.raises(InputError, match="4 bands but the slide has 5"):
        open_slide(tmp_path / "a.npy", white=cube[:4])
