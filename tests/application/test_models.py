import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from napari_colon import InputError, open_slide
from napari_colon.application.models import classify_scene, load_cached_model
from napari_colon.core.classification import Classification

STORED_MODELS = Path(__file__).parents[1] / "io" / "stored_models"


def create_constant_model(label):
    return SimpleNamespace(classify=lambda *_: Classification("constant", {label: 1.0}))


@pytest.fixture
def two_scene_path(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif", ome=True) as writer:
        for value in 100, 200:
            writer.write(np.full((40, 50, 3), value, np.uint8))
    return tmp_path / "two.ome.tif"


def test_load_cached_model_reuses_unchanged_file():
    path = STORED_MODELS / "glcm-lda.colon-model"
    assert load_cached_model(path) is load_cached_model(path)


def test_load_cached_model_reloads_changed_file(tmp_path):
    path = shutil.copy(STORED_MODELS / "glcm-lda.colon-model", tmp_path / "model")
    load_cached_model(path)
    shutil.copy(STORED_MODELS / "texture.colon-model", path)
    assert load_cached_model(path).method.name == "texture"


def test_load_cached_model_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_cached_model(tmp_path / "missing")


def test_classify_scene_withholds_benign_for_default_scene(two_scene_path):
    result = classify_scene(open_slide(two_scene_path), create_constant_model("benign"))
    assert result.label == "not assessed" and "scene 0 of 2" in result.reason


def test_classify_scene_keeps_carcinoma_for_default_scene(two_scene_path):
    result = classify_scene(open_slide(two_scene_path), create_constant_model("carcinoma"))
    assert result.label == "carcinoma" and "unread" in result.reason


def test_classify_scene_keeps_benign_for_chosen_scene(two_scene_path):
    result = classify_scene(open_slide(two_scene_path, scene=1), create_constant_model("benign"))
    assert result.label == "benign" and "scene 1 of 2" in result.reason
