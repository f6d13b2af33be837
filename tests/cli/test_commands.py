import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import napari_colon
from napari_colon import segment
from napari_colon.core.optics import simulate_cube
from napari_colon.core.regions import rasterise_regions
from napari_colon.core.slide import Window
from napari_colon.io.export import export_labels
from napari_colon.io.masks import read_mask
from napari_colon.io.reviews import keep_review

FIELD = "ebhi-seg/images/normal/GT2012221-2-400-001.jpg"


def save_image(name, pixels):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(name)
    return name


def get_pixel_scores(run):
    [result] = run.results
    return [result[name] for name in ("jsc", "dsc", "fpr", "fnr")]


def test_info_applies_metadata_options(cli):
    np.save("cube.npy", np.zeros((30, 4, 20), np.uint16))
    [plain] = cli("info", "./cube.npy", "--json").results
    assert (plain["path"], plain["wavelengths_nm"], plain["pixel_size_um"]) == ("./cube.npy", None, None)
    metadata = ["--band-axis", 2, "--wavelengths", "410-600", "--pixel-size", 0.5]
    [overridden] = cli("info", "cube.npy", "--json", *metadata).results
    assert (overridden["bands"], overridden["height"], overridden["width"], overridden["pixel_size_um"]) == (
        20,
        30,
        4,
        0.5,
    )
    assert overridden["wavelengths_nm"] == list(range(410, 601, 10))
    assert "20, from 410 to 600 nm" in cli("info", "cube.npy", *metadata).out
    assert cli("info", "./cube.npy", "--json").results == [plain], "options are never remembered"


def test_info_applies_reference_options(cli):
    for name, level in (("cube", 50), ("shutter", 5), ("glass", 100)):
        np.save(name, np.full((5, 20, 30), level, np.uint16))
    [result] = cli("info", "cube.npy", "--json", "--dark", "shutter.npy", "--white", "glass.npy").results
    assert result["dark"] and result["white"]


def test_score_prints_pixel_scores(cli):
    run = cli("score", save_image("a.png", [[255, 255, 255, 0]]), save_image("b.png", [[0, 0, 255, 255]]), "--json")
    assert get_pixel_scores(run) == [0.25, 0.4, 0.5, 0.25]
    assert cli("score", "a.png", "b.png").out.splitlines()[0] == "JSC 25.0%  DSC 40.0%  FPR 50.0%  FNR 25.0%"


@pytest.mark.parametrize("truth", ["region.geojson", "region.ome.tif", "region.png", "slide.png"])
def test_score_uses_origin_of_exported_region(cli, truth):
    outline, drawn = np.zeros((2, 10, 20), np.int32)
    outline[:, :15], drawn[:, 10:] = 1, 1
    export_labels(outline, "outline.ome.tif", origin=(3, 5))
    if truth == "slide.png":
        export_labels(np.pad(drawn, ((3, 9), (5, 9))), truth)
    else:
        export_labels(drawn, truth, origin=(3, 5))
    run = cli("score", "outline.ome.tif", truth, "--json")
    assert get_pixel_scores(run) == [0.25, 0.4, 0.5, 0.25]


def test_score_gives_null_for_empty_masks(cli):
    run = cli("score", save_image("a.png", [[0, 0]]), "a.png", "--json")
    assert get_pixel_scores(run) == [None] * 4


def test_score_rejects_shape_mismatch(cli):
    error_line = cli("score", save_image("a.png", np.ones((4, 5))), save_image("b.png", np.ones((6, 7)))).error_line
    assert all(part in error_line for part in ("b.png", "4 x 5", "6 x 7"))


def test_commands_process_real_field_end_to_end(cli, shared_data):
    path = shared_data / FIELD
    [result] = cli("classify", path, "--json", "--out", "out").results
    assert result["label"] == "benign"
    assert result["probabilities"] == napari_colon.classify(napari_colon.open_slide(path)).probabilities
    assert json.loads(Path(result["files"]["verdict"]).read_text())["label"] == "benign"
    assert "benign" in {region.label for region in napari_colon.read_annotations(result["files"]["heatmap"])}
    [result] = cli("segment", path, "--json", "--out", "out").results
    truth = shared_data / FIELD.replace("images", "masks").replace("jpg", "png")
    assert cli("score", result["files"]["mask"], truth, "--json").results[0]["dsc"] > 0.9


def test_classify_names_option_for_missing_metadata(cli, shared_data):
    np.save("cube.npy", simulate_cube(np.asarray(Image.open(shared_data / FIELD)), np.linspace(500, 650, 16)))
    run = cli("classify", "cube.npy", "--json")
    assert (run.status, run.results[0]["label"]) == (0, "not assessed")
    assert "--wavelengths" in run.results[0]["reason"]
    assert cli("classify", "cube.npy", "--wavelengths", "500-650", "--pixel-size", 1.5).out.startswith(
        "cube.npy: benign"
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 200, 3), (200, 200, 3)])
def test_commands_accept_degenerate_slides(cli, shape):
    save_image("blank.png", np.full(shape, 240))
    run = cli("classify", "blank.png", "--json", "--out", "out")
    assert (run.status, run.results[0]["label"]) == (0, "not assessed")
    assert cli("segment", "blank.png", "--out", "out").status == 0
    assert read_mask("out/blank.mask.png").shape == shape[:2]
    for name in ("case.html", "case.pdf"):
        assert cli("report", "blank.png", "--out", name).status == 0


def test_classify_rejects_truncated_file(cli, slide_directory):
    Path("cut.png").write_bytes((slide_directory / "field1.png").read_bytes()[:2000])
    assert cli("classify", "cut.png", "--json").error_line.startswith("cut.png: ")


def test_segment_writes_consistent_seeded_outputs(cli, slide_directory):
    seeds = np.zeros((160, 192))
    seeds[10, 10], seeds[150, 180] = 1, 2
    [result] = cli(
        "segment", "slides/field1.png", "--out", "out", "--seeds", save_image("s.png", seeds), "--json"
    ).results
    mask = read_mask(result["files"]["mask"])
    assert mask[10, 10] and not mask[150, 180]
    outlines = napari_colon.read_annotations(result["files"]["outlines"])
    np.testing.assert_array_equal(rasterise_regions(outlines, Window(0, 0, 160, 192)) > 0, mask > 0)
    glands = pd.read_csv(result["files"]["glands"])
    assert (len(glands), glands["area_px"].sum()) == (result["glands"], np.count_nonzero(mask))


def test_segment_writes_region_in_slide_coordinates(cli, slide_directory):
    [result] = cli("segment", "slides/field1.png", "--out", "out", "--region", "20,40,120,130", "--json").results
    mask = read_mask(result["files"]["mask"])
    outlines = napari_colon.read_annotations(result["files"]["outlines"])
    assert mask.any()
    np.testing.assert_array_equal(rasterise_regions(outlines, Window(20, 40, 120, 130)) > 0, mask > 0)


def test_commands_read_review_without_modifying_it(cli, slide_directory):
    autosaver = keep_review(slide_directory / "field1.png")
    autosaver.review.set_reading(diagnosis="serrated lesion", notes="See level 3.")
    autosaver.review.set_truth(np.ones((160, 192), np.uint8))
    assert autosaver.flush()
    autosaver.close()
    before = {path: path.read_bytes() for path in slide_directory.rglob("*") if path.is_file()}
    assert cli("report", "slides/field1.png", "--out", "case.html", "--pixel-size", 1.5).status == 0
    page = Path("case.html").read_text("utf-8")
    assert all(text in page for text in ("serrated lesion", "See level 3.", "bundled", "JSC"))
    for command in ("classify", "segment"):
        assert len(cli(command, "slides", "--out", "out", "--workers", 1, "--json").results) == 3
    assert {path: path.read_bytes() for path in slide_directory.rglob("*") if path.is_file()} == before


def test_report_uses_saved_start_curves(cli, slide_directory, monkeypatch):
    autosaver, reported = keep_review(slide_directory / "field1.png"), []
    autosaver.review.set_starts((np.array([[0.0, 0], [0, 70], [159, 70], [159, 0]]),))
    assert autosaver.flush()
    autosaver.close()
    monkeypatch.setattr("napari_colon.report.case.write_case_report", lambda review, _: reported.append(review))
    assert cli("report", "slides/field1.png", "--out", "case.html", "--pixel-size", 1.5).status == 0
    assert reported[0].outline[:, :70].any()
    assert segment(reported[0].slide)[:, 100:].any() and not reported[0].outline[:, 100:].any()


def test_report_warns_of_corrupt_review(cli):
    autosaver = keep_review(save_image("blank.png", np.full((20, 20), 240)))
    autosaver.review.set_reading(diagnosis="benign")
    assert autosaver.flush()
    autosaver.close()
    assert cli("report", "blank.png", "--out", "case.html").err == ""
    autosaver.list_versions()[0].path.write_bytes(b"damaged")
    run = cli("report", "blank.png", "--out", "case.html")
    assert run.status == 0
    assert "The last version of the review of blank.png cannot be read" in run.err
