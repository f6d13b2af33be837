import json
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from itertools import permutations
from subprocess import PIPE
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_colon.core.classification import Classification, Focus, Heatmap
from napari_colon.core.review import GroundTruth, ReaderAssessment, ReviewState, Settings, WorkingRegion
from napari_colon.core.slide import Slide
from napari_colon.io.reviews import keep_review, read_review, schema, serialisation
from napari_colon.io.reviews.codecs import SCALAR
from napari_colon.io.reviews.serialisation import decode_field, encode_field, join_fields, split_state
from napari_colon.io.reviews.store import ReviewStore
from napari_colon.io.slides import open_slide
from tests.io.reviews import format_1_samples as samples
from tests.io.reviews.comparison import assert_state_equal


def create_full_state(directory):
    return samples.create_state(samples.create_settings(directory, "cube.npy"), Slide(np.zeros((5, 24, 32))))


def encode_state(state):
    return {name: encode_field(name, value) for name, value in split_state(state).items()}


def round_trip(state):
    decoded_fields = {}
    for name, field in encode_state(state).items():
        decoded_fields |= decode_field(name, json.loads(json.dumps(field.json)), 1, field.members)
    return join_fields(decoded_fields)


def test_schema_has_row_for_every_attribute():
    paths = [path for field in schema.FIELDS for path in (field.attribute, *field.dependent_attributes)]
    stored_attributes = {"regions", *(attribute for path in paths for attribute in path.split("."))}
    for record_type in ReviewState, Settings, ReaderAssessment, WorkingRegion:
        assert {field.name for field in fields(record_type)} <= stored_attributes


def test_record_codecs_have_key_for_every_attribute(tmp_path):
    encoded_fields = encode_state(create_full_state(tmp_path))
    classification = encoded_fields["classification"].json
    assert len(classification.keys() - {"window", "facts"}) == len(fields(Classification))
    assert len(classification["heatmap"]) == len(fields(Heatmap))
    assert len(classification["foci"][0]) == len(Focus._fields)
    assert len(encoded_fields["regions/0,0,24,32,1/truths/second"].json) == len(fields(GroundTruth))


def test_serialisation_preserves_every_field(tmp_path):
    assert_state_equal(round_trip(create_full_state(tmp_path)), create_full_state(tmp_path))


@given(
    st.dictionaries(
        st.text("a/*.{}ß"), st.builds(ReaderAssessment, st.none() | st.text(), st.text(min_size=1), st.booleans())
    )
)
def test_serialisation_preserves_any_reader_name(readings):
    assert round_trip(ReviewState(readings=readings)).readings == readings


def test_schema_row_adds_saved_field(monkeypatch):
    @dataclass(frozen=True, eq=False)
    class ExtendedState(ReviewState):
        grade: int = 0

    monkeypatch.setattr(serialisation, "ReviewState", ExtendedState)
    monkeypatch.setattr(
        schema, "FIELDS", (*schema.FIELDS, schema.StoredField("stored_grade", "grade", SCALAR, "grade"))
    )
    assert split_state(ExtendedState(grade=2)) == {"stored_grade": 2}
    assert round_trip(ExtendedState(grade=2)).grade == 2


UNKNOWN_VALUE = {"text": "FUTURE", "array": "arrays/future.npy.gz"}


@pytest.mark.parametrize(
    "keys",
    [
        ("future",),
        ("parts", "future"),
        ("parts", "settings/future"),
        ("parts", "regions/0,0,24,32,1/future"),
        ("parts", "classification", "future"),
        ("parts", "classification", "value", "future"),
        ("parts", "classification", "value", "heatmap", "future"),
        ("parts", "readings/Ø/first", "value", "future"),
        ("parts", "regions/0,0,24,32,1/seeds", "value", "future"),
        ("parts", "regions/0,0,24,32,1/truths/second", "value", "future"),
    ],
)
def test_save_preserves_unknown_key(tmp_path, request, keys):
    samples.write_white_is_zero_tiff(path := tmp_path / "white_is_zero.tif")
    (request.path.parent / "format-1" / f"{path.name}.review").copy_into(tmp_path)
    (version_path,) = tmp_path.glob("*.review/*/*.zip")
    with ZipFile(version_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    node = manifest = json.loads(members["review.json"])
    for key in keys[:-1]:
        node = node[key]
    node[keys[-1]] = {"changed": 1, "value": UNKNOWN_VALUE} if len(keys) == 2 else UNKNOWN_VALUE
    with ZipFile(version_path, "w") as archive:
        for name, content in (members | {"review.json": json.dumps(manifest), "arrays/future.npy.gz": "data"}).items():
            archive.writestr(name, content)

    autosaver = keep_review(path)
    assert autosaver.review.work.readings["Ø/first"].done
    assert "cannot show" in autosaver.message
    autosaver.review.restore_state(ReviewState())
    assert autosaver.flush()
    version_path.unlink()
    autosaver = keep_review(path)
    autosaver.review.set_reading(notes="later")
    assert autosaver.flush()
    with ZipFile(autosaver.list_versions()[0].path) as archive:
        assert b"FUTURE" in archive.read("review.json")
        assert archive.read("arrays/future.npy.gz") == b"data"


def test_merge_keeps_every_pair_of_concurrent_field_edits(tmp_path):
    """Each pair is merged in one review: all windows open first, then each saves one field."""
    samples.write_cube(path := tmp_path / "cube.npy")
    expected = create_full_state(tmp_path)
    encoded_fields, slide = encode_state(expected), open_slide(path)
    stores = {name: ReviewStore(slide) for name in encoded_fields}
    for name, store in stores.items():
        store.save_state(join_fields({name: encoded_fields[name]}))
        assert not store.notices
    assert_state_equal(ReviewStore(slide).state, expected)


@pytest.mark.parametrize(("first", "second"), list(permutations(["diagnosis", "notes", "done"], 2)))
def test_merge_keeps_erasure_beside_concurrent_edit(slide_path, save_reading, first, second):
    save_reading(slide_path, diagnosis="benign", notes="initial", done=True)
    changes = {"diagnosis": "carcinoma", "notes": "", "done": False}
    for attribute, autosaver in [(attribute, keep_review(slide_path)) for attribute in (first, second)]:
        autosaver.review.set_reading(**{attribute: changes[attribute]})
        assert autosaver.flush()
    expected = replace(ReaderAssessment("benign", "initial", True), **{first: changes[first], second: changes[second]})
    assert read_review(slide_path).assessment == expected


def test_merge_keeps_versions_with_equal_number(slide_path, tmp_path, save_reading):
    copied_path = slide_path.parent.copy(tmp_path / "other computer") / slide_path.name
    save_reading(slide_path, notes="here")
    version_path = save_reading(copied_path, diagnosis="benign").list_versions()[0].path
    version_path.copy(slide_path.parent / version_path.relative_to(copied_path.parent))
    assert read_review(slide_path).assessment == ReaderAssessment("benign", "here")


def test_merge_keeps_edits_of_concurrent_processes(slide_path):
    script = """
import sys
from napari_colon.io.reviews import keep_review
autosaver = keep_review(sys.argv[1])
print(flush=True)
sys.stdin.read()
for index in range(20):
    autosaver.review.set_reading(**{sys.argv[2]: str(index)})
    assert autosaver.flush()
"""
    processes = [
        subprocess.Popen([sys.executable, "-c", script, slide_path, attribute], stdin=PIPE, stdout=PIPE)
        for attribute in ("notes", "diagnosis")
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
        process.stdout.close()
    assert [process.wait(60) for process in processes] == [0, 0]
    assert read_review(slide_path).assessment == ReaderAssessment("19", "19")
