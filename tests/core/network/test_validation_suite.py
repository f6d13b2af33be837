from napari_colon import classify
from training import data
from training.validation.fields import report_organs
from training.validation.models import build_slide, iterate_splits


def test_output_cache_preserves_classification(fields, tmp_path, monkeypatch):
    image = fields["neoplasia"][0].image
    expected = classify(build_slide(image)).probabilities
    monkeypatch.setattr(data, "OUTPUT_DIRECTORY", tmp_path)
    results = [
        classify(build_slide(image)).probabilities for _ in iterate_splits([data.BUNDLED_SPLIT]) for _ in range(2)
    ]
    assert results == [expected, expected]


def test_organ_report_accepts_split_without_organs(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "OUTPUT_DIRECTORY", tmp_path)
    assert list(report_organs((data.BUNDLED_SPLIT,))) == ["No organ is held out."]
