import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_colon.application.exports import save_mask
from napari_colon.core.errors import InputError
from napari_colon.core.regions import Region
from napari_colon.core.slide import Window
from napari_colon.io.export import export_labels, export_regions
from napari_colon.io.masks import read_mask
from napari_colon.io.slides import open_slide


def save_image(path, value=240):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.broadcast_to(np.uint8(value), (20, 20))).save(path)


def list_classification_files(directory):
    return sorted(path.name for path in Path(directory).glob("*.verdict.json"))


@pytest.mark.parametrize(
    ("relocate", "slide_path", "output_directory", "source_name"),
    [
        (lambda: shutil.move("study", "moved"), "moved/slides/a.png", "moved/out", "field2.png"),
        (lambda: shutil.copytree("study", "copy"), "copy/slides/a.png", "copy/out", "field2.png"),
        (lambda: shutil.move("study/out", "results"), "study/slides/a.png", "results", "field2.png"),
        (lambda: Path("link").symlink_to("study/slides"), "link/a.png", "study/out", "field2.png"),
        (lambda: shutil.move("study/slides", "archive"), "archive/a.png", "study/out", "field1.png"),
    ],
)
def test_classify_replaces_its_result_after_a_move(
    cli, slide_directory, relocate, slide_path, output_directory, source_name
):
    Path("study/slides").mkdir(parents=True)
    shutil.copy(slide_directory / "field1.png", "study/slides/a.png")
    cli("classify", "study/slides/a.png", "--out", "study/out")
    relocate()
    shutil.copy(slide_directory / source_name, slide_path)
    assert cli("classify", slide_path, "--out", output_directory, "--pixel-size", 2).status == 0
    assert list_classification_files(output_directory) == ["a.verdict.json"]
    assert json.loads(Path(output_directory, "a.verdict.json").read_text())["pixel_size_um"] == 2


def test_classify_preserves_the_result_of_a_deleted_slide_with_the_same_name(cli):
    for directory, value in (("first", 240), ("second", 200)):
        save_image(f"{directory}/a.png", value)
        cli("classify", f"{directory}/a.png", "--out", "out")
        shutil.rmtree(directory)
    assert list_classification_files("out") == ["a.verdict.json", "second-a.png.verdict.json"]


def test_classify_reuses_the_output_name_of_an_earlier_batch(cli):
    save_image("x/a.png")
    save_image("y/a.png")
    cli("classify", "x", "y", "--out", "out", "--workers", 1)
    cli("classify", "x/a.png", "--out", "out")
    assert list_classification_files("out") == ["x-a.png.verdict.json", "y-a.png.verdict.json"]


def test_classify_removes_the_result_of_a_slide_replaced_by_an_unreadable_file(cli):
    save_image("a.png")
    cli("classify", "a.png", "--out", "out")
    Path("a.png").write_bytes(b"truncated")
    assert cli("classify", "a.png", "--out", "out").status == 2
    assert list_classification_files("out") == []


@pytest.mark.parametrize(
    "command",
    [
        "train cohort.csv --out lab.html --report sub/../LAB.html",
        "train cohort.csv --out lab --report lab/report.html",
        "train cohort.csv --out unrelated.png",
        "classify a.png --out results.csv --table results.csv",
        "report a.png --model model.html --out model.html",
        "segment a.png --out out --seeds out/a.mask.png",
    ],
)
def test_commands_reject_colliding_paths(cli, command):
    save_image("a.png")
    save_image("unrelated.png")
    Path("cohort.csv").write_text("path,label,patient\na.png,benign,1\n")
    Path("model.html").write_text("model")
    cli("segment", "a.png", "--out", "out")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    error_line = cli(*command.split()).error_line
    assert "collides" in error_line or "overwrite" in error_line
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_save_mask_does_not_overwrite_the_slide(tmp_path):
    save_image(path := tmp_path / "a.png")
    with pytest.raises(InputError, match="overwrite"):
        save_mask(np.ones((20, 20), int), Window(0, 0, 20, 20), open_slide(path), path)


@pytest.mark.parametrize("row_count", [1, 5000])
@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_write_table_reports_a_full_disk_in_one_line(tmp_path, name, row_count):
    script = f"""
import resource, sys
from napari_colon.io.tables import InputError, write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    write_table([{{"note": "x" * 2000}}] * {row_count}, {name!r})
except InputError as error:
    sys.exit(str(error))
"""
    process = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    [line] = process.stderr.splitlines()
    assert line.startswith(f"{name}: it cannot be written")
    assert not list(tmp_path.iterdir())


def test_score_places_the_mask_of_a_segmented_region(cli, slide_directory):
    cli("segment", "slides/field1.png", "--out", "out", "--region", "20,40,120,130")
    assert cli("score", "out/field1.mask.png", "out/field1.outlines.geojson", "--json").results[0]["dsc"] == 1


def test_score_rejects_a_region_that_records_no_position(cli):
    save_image("mask.png", 255)
    export_labels(np.ones((20, 20), int), "truth.geojson", origin=(10, 10))
    assert "records no position" in cli("score", "mask.png", "truth.geojson").error_line


def test_score_rejects_masks_of_different_regions(cli):
    export_labels(np.ones((20, 20), int), "mask.png")
    export_labels(np.ones((20, 20), int), "truth.npy", origin=(10, 10))
    assert "does not contain" in cli("score", "mask.png", "truth.npy").error_line


@pytest.mark.parametrize(("truth", "class_name"), [("truth.geojson", "b"), ("truth.png", "1")])
def test_score_class_option_resolves_ambiguous_truth(cli, truth, class_name):
    save_image("mask.png", [255] * 5 + [0] * 15)
    save_image("truth.png", [1] * 5 + [2] * 15)
    export_regions([Region(shapely.box(0, 0, 5, 20), "B"), Region(shapely.box(5, 0, 20, 20), "A")], "truth.geojson")
    assert "--class" in cli("score", "mask.png", truth).error_line
    assert cli("score", "mask.png", truth, "--class", class_name, "--json").results[0]["dsc"] == 1


def test_segment_crops_fully_painted_seeds_to_the_region(cli, slide_directory):
    seeds = np.full((160, 192), 2, np.uint8)
    seeds[60:100, 80:120] = 1
    Image.fromarray(seeds).save("seeds.png")
    cli("segment", "slides/field1.png", "--out", "out", "--region", "20,40,120,130", "--seeds", "seeds.png")
    np.testing.assert_array_equal(read_mask("out/field1.mask.png") > 0, seeds[20:140, 40:170] == 1)
