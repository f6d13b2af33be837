import json
import re
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from napari_colon.core.errors import InputError
from napari_colon.core.methods import METHODS
from napari_colon.core.methods.scribble_training import train_from_scribbles
from napari_colon.core.slide import Slide
from napari_colon.io.models import load_model, save_model

STORED_DIRECTORY = Path(__file__).with_name("stored_models")
"""Version 1 files of trained models, with their predictions at the time. Never regenerate them."""
EXPECTED_PROBABILITIES = json.loads((STORED_DIRECTORY / "answers.json").read_text())


def create_pattern(phase=0.0):
    """Return a deterministic purple pattern with a short period on the left and a long one on the right."""
    rows, columns = np.indices((64, 256))
    period = np.where(columns < 128, 2.0, 5.0)
    waves = (np.sin(rows / period + phase + columns / 40) * np.sin(columns / period + np.sin(rows / 9)) + 0.4).clip(0)
    return Slide((245 * 10 ** -np.multiply.outer([0.4, 0.6, 0.25], waves)).astype(np.uint8))


def train_on_pattern(method):
    return train_from_scribbles([(create_pattern(), np.repeat([[1, 2]] * 64, 128, axis=1))], ["fine", "broad"], method)


@pytest.mark.parametrize("method", METHODS)
def test_save_model_preserves_predictions(tmp_path, method):
    model = replace(train_on_pattern(method), validation={"accuracy": 0.5})
    save_model(model, tmp_path / "lab.colon-model")
    loaded = load_model(tmp_path / "lab.colon-model")
    assert re.fullmatch("lab [0-9a-f]{8}", loaded.name)
    assert (loaded.imaging, loaded.options, loaded.validation) == (model.imaging, model.options, model.validation)
    before, after = (np.asarray(classifier.classify(create_pattern(1)).heatmap) for classifier in (model, loaded))
    assert after == pytest.approx(before, abs=1e-6)


def test_model_name_changes_with_weights(tmp_path):
    path, names = tmp_path / "lab.colon-model", []
    for method in ("glcm-lda", "glcm-lda", "glcm-svm"):
        save_model(
            load_model(STORED_DIRECTORY / "glcm-lda.colon-model") if method == "glcm-lda" else train_on_pattern(method),
            path,
        )
        names.append(load_model(path).name)
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("method", EXPECTED_PROBABILITIES)
def test_load_model_reproduces_version_1_predictions(method):
    heatmap = load_model(STORED_DIRECTORY / f"{method}.colon-model").classify(create_pattern(0.1)).heatmap
    assert heatmap.probabilities[0, :, 0] == pytest.approx(EXPECTED_PROBABILITIES[method], abs=0.02)


def test_load_model_runs_without_scikit_learn():
    script = f"""
import pathlib, sys
sys.modules["sklearn"] = None
import numpy, napari_colon as colon
for path in pathlib.Path({str(STORED_DIRECTORY)!r}).glob("*.colon-model"):
    print(colon.classify(colon.Slide(numpy.array({create_pattern().data[:, :, :64].tolist()}, "uint8")), path).label)
"""
    process = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["fine"] * len(EXPECTED_PROBABILITIES)


def encode_npy(array):
    np.save(file := BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", lambda old: old.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        ("model.json", lambda old: old.replace(b'"glcm-lda"', b'"new-method"'), "Upgrade"),
        ("model.json", lambda old: old.replace(b'"fine",', b""), "damaged"),
        ("model.json", lambda old: old.replace(b'"band": ', b'"band": 9'), "damaged"),
        ("model.json", lambda old: old.replace(b'"painted"', b'"renamed"'), "key 'renamed'"),
        ("model.json", lambda old: old.replace(b'"referenced"', b'"renamed"'), "imaging key 'renamed'"),
        ("model.json", lambda old: old.replace(b'"group"', b'"renamed"'), "option 'renamed'"),
        ("model.json", lambda old: old.replace(b'"Linear"', b'"Renamed"'), "step 'Renamed'"),
        ("model.json", lambda old: old.replace(b'"grey_levels": 32', b'"grey_levels": 64'), "grey level count 64"),
        ("model.json", lambda old: old[:50], "damaged"),
        ("1/mean.npy", lambda old: encode_npy(np.array([{"pickled": 1}])), "allow_pickle=False"),
        ("1/mean.npy", lambda old: encode_npy(np.zeros(5)), "damaged"),
    ],
)
def test_load_model_rejects_corrupt_or_newer_file(tmp_path, member, change, message):
    with ZipFile(STORED_DIRECTORY / "glcm-lda.colon-model") as old, ZipFile(tmp_path / "bad.model", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    with pytest.raises(InputError, match=rf"bad\.model: .*{message}"):
        load_model(tmp_path / "bad.model")
