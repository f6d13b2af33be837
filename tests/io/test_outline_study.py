import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.training import write_cohort
from napari_colon import InputError, load_model, open_slide, overlap, segment
from napari_colon.application.exports import complete_review
from napari_colon.cli import main
from napari_colon.core.adaptation.examples import GlandTruth, Scribble, SlideLabels
from napari_colon.core.adaptation.outlines import OutlineCorrection, OutlineSamples, fit_outline_correction
from napari_colon.core.review.training_examples import TrainingExample
from napari_colon.core.slide import Window
from napari_colon.core.synthetic import Geometry
from napari_colon.core.validation.cohort import Cohort, CohortEntry
from napari_colon.core.validation.outlines import fit_validated_outlines
from napari_colon.core.validation.training_slide import TrainingSlide
from napari_colon.io.cohort import read_cohort
from napari_colon.io.masks import read_mask, write_mask
from napari_colon.io.models import save_model
from napari_colon.io.reviews import read_review
from napari_colon.io.study import adapt
from napari_colon.io.training_records import read_training_record, write_training_record


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Six patients whose ground truth is drawn three pixels outside the bundled outline."""
    geometry = Geometry((128, 128), np.linspace(500, 650, 10), 1.5)
    path = write_cohort(tmp_path_factory.mktemp("cohort") / "slides", ["benign", "neoplasia"], 3, geometry)
    for entry in read_cohort(path).entries:
        truth = ndimage.binary_dilation(segment(open_slide(entry.path)) > 0, iterations=3)
        write_mask(truth.view(np.uint8), entry.mask)
    return path


def select_entries(table, count=6, **changes):
    return Cohort(tuple(replace(entry, **changes) for entry in read_cohort(table).entries[-count:]))


def test_masks_alone_adapt_outlines_of_unseen_patient(table, tmp_path, capsys):
    rows = [f"{table.parent}/{n}.tif,,p{n},{table.parent}/{n}_mask.png" for n in range(1, 6)]
    (tmp_path / "masks.csv").write_text("\n".join(["path,label,patient,mask", *rows]))
    model_path, slide_path = str(tmp_path / "lab.colon-model"), table.with_name("0.tif")
    assert main(["train", str(tmp_path / "masks.csv"), "--method", "adapt", "--out", model_path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["outline_comparison"]["adopted"]
    assert main(["segment", str(slide_path), "--model", model_path, "--out", str(tmp_path / "out")]) == 0
    [mask_path], truth = (tmp_path / "out").glob("*.mask.png"), read_mask(table.with_name("0_mask.png"))
    assert overlap(read_mask(mask_path), truth).dsc > overlap(segment(open_slide(slide_path)), truth).dsc + 0.01


def test_too_few_patients_leave_outlines_unchanged(table):
    result = adapt(select_entries(table, 3, label=""))
    assert result.model.outline_correction is None
    assert "ground truth of 2 more" in result.outline_comparison.rejection_reason


def test_unfinished_masks_are_skipped(table, tmp_path):
    write_mask(np.pad(np.ones((8, 8), np.uint8), 60), tmp_path / "unfinished.png")
    result = adapt(select_entries(table, label="", mask=tmp_path / "unfinished.png"))
    assert result.model.outline_correction is None
    assert "Masks skipped: 6 of 6" in " ".join(result.notes)


def test_correction_that_does_not_generalise_is_not_adopted():
    """Each patient's ground truth has its own threshold, and one patient's is far from the others'."""
    logits = np.random.default_rng(0).normal(size=(2048, 1))
    samples = [OutlineSamples(np.tile(logits, 4), logits[:, 0] > threshold) for threshold in (0, 0, 0, 0, 2)]
    correction, comparison = fit_validated_outlines(samples, range(5), None)
    assert (correction, comparison.rejection_reason) == (None, "The new outlines are no better.")


def test_fit_without_samples_is_bundled_outline():
    assert fit_outline_correction([]) is None


def test_outdated_outline_correction_is_not_applied(table, tmp_path, caplog):
    model = adapt(select_entries(table, label="")).model
    outdated = OutlineCorrection(model.outline_correction.weights, "00000000")
    save_model(replace(model, outline_correction=outdated), path := tmp_path / "lab.colon-model")
    slide = open_slide(table.with_name("0.tif"))
    np.testing.assert_array_equal(segment(slide, model=load_model(path)), segment(slide))
    assert "another outline network" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_successive_adaptations_keep_and_refit_both_corrections(table, order):
    first, second = [select_entries(table, label=""), select_entries(table, mask=None)][::order]
    model = adapt(second, baseline=adapt(first).model).model
    for candidate in model, adapt(model).model:
        assert candidate.outline_correction is not None
        assert candidate.correction.trained_classes == (0, 1)


def test_report_uses_adapted_outlines(table, tmp_path):
    model = adapt(select_entries(table, label="")).model
    save_model(model, path := tmp_path / "lab.colon-model")
    review = read_review(table.with_name("0.tif"))
    complete_review(review, path)
    np.testing.assert_array_equal(review.region.outline, segment(review.slide, model=model))


def test_segment_refuses_model_path(table):
    with pytest.raises(InputError, match=r"Pass load_model\(path\)"):
        segment(open_slide(table.with_name("0.tif")), model="lab.colon-model")


def test_training_record_preserves_regional_labels(tmp_path):
    window, mask = Window(1, 2, 3, 3), np.eye(3, dtype=bool)
    entry = CohortEntry(tmp_path / "é.tif", "benign", "P1", tmp_path / "mask.png", {"pixel_size_um": 0.5, "scene": 1})
    decision = TrainingExample(window, "carcinoma", False, "")
    regions = SlideLabels([decision], [Scribble(window, "adenoma", mask)], [GlandTruth(window, ~mask)])
    [slide] = read_training_record(write_training_record([TrainingSlide(entry, regions)]))
    assert slide.entry == entry
    np.testing.assert_equal(slide.regions, regions)
