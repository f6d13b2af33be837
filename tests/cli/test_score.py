"""Object scores, classes and directories in `napari-colon score`."""

from pathlib import Path

import numpy as np
import pytest
import shapely

from napari_colon.core.regions import Region
from napari_colon.io.export import export_labels, export_regions
from napari_colon.io.masks import write_mask


def write_row(path, text):
    write_mask(np.array([[0 if character == "." else int(character) for character in text]] * 4), path)
    return path


@pytest.fixture
def directories(cli):
    """Write three pairs whose object F1 is 1, 2/3 and 0. The first two are of one patient."""
    for name, mask in (("a", "11.22."), ("b", "11111."), ("c", "......")):
        write_row(f"masks/{name}.mask.png", mask)
        write_row(f"truth/{name.upper()}_anno.png", "11.22.")
    Path("cohort.csv").write_text("path,patient\nA.svs,p1\nB.svs,p1\nC.svs,p2\n")
    return "masks", "truth"


def test_score_gives_object_scores(cli):
    [result] = cli("score", write_row("a.png", "11111."), write_row("b.png", "11.22."), "--json").results
    assert [result[name] for name in ("object_f1", "object_dice", "object_hausdorff")] == pytest.approx(
        [2 / 3, 4 / 7, 3]
    )
    assert result["glands"]["merged"] == 2


@pytest.mark.parametrize(("mask", "options"), [("a.png", ["--pixel-size", 0.5]), ("a.ome.tif", [])])
def test_score_converts_boundary_distance_to_micrometres(cli, mask, options):
    export_labels(np.array([[1, 1, 1, 0]] * 4), mask, pixel_size_um=0.5)
    [result] = cli("score", mask, write_row("b.png", "1111"), "--json", *options).results
    assert result["boundary_distance_um"] == result["boundary_distance_px"] / 2 > 0


def test_score_gives_scores_for_each_annotation_class(cli):
    regions = [Region(shapely.box(0, 0, 2, 4), "Benign gland"), Region(shapely.box(3, 0, 5, 4), "Malignant gland")]
    export_regions(regions, "truth.geojson")
    [result] = cli("score", write_row("a.png", "11...."), "truth.geojson", "--json").results
    assert {name: item["object_dice"] for name, item in result["classes"].items()} == {
        "Benign gland": 1,
        "Malignant gland": 0,
    }


def test_score_separates_the_glands_of_a_class_map(cli):
    [result] = cli("score", write_row("a.png", "11.22.33.44"), write_row("b.png", "11.11.22.22"), "--json").results
    assert (result["object_dice"], list(result["classes"])) == (1, ["1", "2"])


def test_score_pools_images_by_patient(cli, directories):
    results = cli("score", *directories, "--cohort", "cohort.csv", "--json").results
    assert [(result["level"], result["object_f1"]) for result in results] == [
        *(("image", value) for value in (1, 2 / 3, 0)),
        *(("patient", value) for value in (6 / 7, 0)),
        ("summary", 6 / 9),
    ]
    assert results[-1]["patient_mean"]["object_f1"] == pytest.approx(3 / 7)


def test_score_prints_a_text_summary(cli, directories):
    assert cli("score", *directories, "--cohort", "cohort.csv").out.splitlines()[-1].startswith("Mean of 2 patients: ")


@pytest.mark.parametrize(
    ("removed", "cause"), [("masks/b.mask.png", "no mask"), ("truth/B_anno.png", "no ground truth")]
)
def test_score_reports_an_unpaired_file(cli, directories, removed, cause):
    Path(removed).unlink()
    run = cli("score", *directories, "--json")
    assert (run.status, run.results[-1]["images"]) == (2, 2)
    assert cause in run.results[1]["error"]


def test_score_ignores_slides_beside_the_truth(cli, directories):
    write_row("truth/A.png", "111111")
    assert cli("score", *directories, "--json").results[0]["dsc"] == 1


def test_score_pairs_equal_names_by_subdirectory(cli):
    for subdirectory, text in (("x", "11.."), ("y", "..11")):
        write_row(f"masks/{subdirectory}/1_pred.png", text)
        write_row(f"truth/{subdirectory}/1.png", text)
    assert [result["dsc"] for result in cli("score", "masks", "truth", "--json").results] == [1, 1, 1]


def test_score_rejects_an_image_without_a_patient(cli, directories):
    Path("cohort.csv").write_text("path,patient\nA.svs,p1\n")
    assert "0 patients for 'b'" in cli("score", *directories, "--cohort", "cohort.csv").error_line


def test_score_rejects_a_directory_with_a_file(cli, directories):
    assert "not a directory" in cli("score", "masks", "truth/A_anno.png").error_line
