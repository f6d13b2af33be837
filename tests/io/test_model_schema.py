from dataclasses import dataclass, fields, replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from napari_colon.core.errors import InputError
from napari_colon.core.methods import METHODS, Options, inference_steps
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.feature_statistics import FeatureStatistics
from napari_colon.core.methods.model import TrainedModel
from napari_colon.io import model_schema
from napari_colon.io.models import load_model, save_model

STORED_PATH = Path(__file__).with_name("stored_model_schema") / "every-field.colon-model"
"""`create_model()` as commit 5b9c8ae wrote it. Never regenerate it."""
FEATURES = np.arange(48.0).reshape(2, 24) / 9


def create_model():
    """Return a model with every type of step, in which every field differs from its default."""

    def create_array(offset, *shape):
        return (np.arange(np.prod(shape)).reshape(shape) * 7 % 11 + offset) / 10

    model_steps = [
        inference_steps.Select(np.array([3, 1, 4, 15])),
        inference_steps.Standardise(create_array(1, 4), create_array(2, 4)),
        inference_steps.Project(create_array(3, 4), create_array(-4, 4, 4)),
        inference_steps.ProjectRows(create_array(-5, 2, 2)),
        inference_steps.Damp(create_array(-6, 1, 4), create_array(7, 1)),
        inference_steps.Linear(create_array(-8, 2, 4), create_array(9, 2)),
        inference_steps.Bayes(create_array(0, 2, 2), create_array(11, 2, 2), np.array([0.4, 0.6])),
        inference_steps.Tree(
            np.array([[1, 2], [-1, -1], [-1, -1]]), np.array([1, 0, 0]), np.full(3, 0.5), create_array(0.5, 3, 2)
        ),
        inference_steps.Neighbours(create_array(1.5, 4, 2), np.array([0, 1, 1, 0]), np.array(3), np.array(2)),
        inference_steps.SupportVectors(
            create_array(2.5, 3, 2), np.array(0.5), create_array(-3.5, 3, 1), np.array([0.25])
        ),
        inference_steps.Calibrate(np.array(1.25), np.array(0.125)),
    ]
    return TrainedModel(
        "every-field",
        METHODS["glcm-lda"],
        ("first", "second"),
        AcquisitionSettings(3, True, (450.0, 550.0, 650.0), 0.75, True),
        Options(2, "G2"),
        model_steps,
        FeatureStatistics(create_array(1, 2, 3, 24), create_array(2, 8), create_array(3, 8), np.array(4.5)),
        {"shrinkage": 0.5},
        True,
        True,
        {"headline": "A headline.", "balanced_accuracy": 0.625},
    )


def read_members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_load_model_reads_every_version_1_field():
    actual, expected = load_model(STORED_PATH), create_model()
    assert replace(actual, name="", steps=[], ranges=None).__dict__ == (
        replace(expected, name="", steps=[], ranges=None).__dict__
    )
    for record, expected_record in zip([*actual.steps, actual.ranges], [*expected.steps, expected.ranges], strict=True):
        assert type(record) is type(expected_record)
        np.testing.assert_equal(vars(record), vars(expected_record))


def test_load_model_reproduces_version_1_name_and_output():
    model = load_model(STORED_PATH)
    assert model.name == "every-field b5f03eff"
    np.testing.assert_allclose(
        model.score_samples(FEATURES)[0],
        [[0.6278925304026508, 0.3721074695973493], [0.6278925304026508, 0.3721074695973493]],
        rtol=1e-5,
    )


def test_save_model_writes_version_1_arrays(tmp_path):
    save_model(create_model(), tmp_path / "new.colon-model")
    actual, expected = read_members(tmp_path / "new.colon-model"), read_members(STORED_PATH)
    assert actual | {"model.json": b""} == expected | {"model.json": b""}


def test_schema_has_key_for_every_attribute():
    for record_type, keys in (AcquisitionSettings, model_schema.IMAGING_KEYS), (Options, model_schema.OPTIONS_KEYS):
        assert {field.name for field in fields(record_type)} == set(keys.values())
    assert [field.name for field in fields(TrainedModel)][7:] == list(model_schema.MODEL_KEYS.values())
    built_in_types = {
        step_type
        for step_type in inference_steps.Step.__subclasses__()
        if step_type.__module__ == inference_steps.__name__
    }
    assert built_in_types == {schema.record_type for schema in model_schema.STEP_SCHEMAS}


def test_load_model_rejects_unknown_array(tmp_path):
    path = STORED_PATH.copy(tmp_path / "newer.colon-model")
    with ZipFile(path, "a") as archive:
        archive.writestr("1/shift.npy", archive.read("1/mean.npy"))
    with pytest.raises(InputError, match=r"newer\.colon-model: .*array '1/shift\.npy'.*Upgrade"):
        load_model(path)


def test_save_model_stores_step_defined_by_method(tmp_path):
    @dataclass(eq=False)
    class Shift(inference_steps.Step):
        offset: np.ndarray

        def __call__(self, values):
            return values + self.offset

    model = create_model()
    save_model(replace(model, steps=[Shift(np.array(2.5)), *model.steps]), tmp_path / "custom.colon-model")
    step = load_model(tmp_path / "custom.colon-model").steps[0]
    assert (type(step), step.offset) == (Shift, 2.5)
