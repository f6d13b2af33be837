import pytest

from napari_colon.core.agreement import compute_pairwise_kappa
from napari_colon.core.errors import InputError
from napari_colon.core.review import DEFAULT_DIAGNOSES
from napari_colon.io.diagnoses import ensure_diagnoses_file, load_diagnoses


def test_load_diagnoses_defaults_to_nine_entries():
    names = load_diagnoses().names
    assert (len(names), names[0], names[5]) == (9, "normal", "adenocarcinoma")


def test_ensure_diagnoses_file_writes_default_list():
    assert ensure_diagnoses_file().is_file()
    assert load_diagnoses() == DEFAULT_DIAGNOSES


def test_load_diagnoses_reads_edited_file():
    ensure_diagnoses_file().write_bytes('\ufeff" Entzündung " = "benign"\r\n\r\nlymphoma = "None"\r\n'.encode())
    ensure_diagnoses_file()
    assert load_diagnoses().diagnoses == (("Entzündung", "benign"), ("lymphoma", None))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'a = "benign"\nb = benign', "line 2"),
        (b'a = "benign"\nA = "none"', "twice"),
        (b"a = 1", "'a' = 1"),
        (b"# empty", "no diagnosis"),
        ('a = "benign"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_load_diagnoses_names_file_and_cause(content, cause):
    ensure_diagnoses_file().write_bytes(content)
    with pytest.raises(InputError, match=rf"diagnoses\.toml: .*{cause}"):
        load_diagnoses()


@pytest.mark.parametrize("name", ["benign", "neoplasia", "carcinoma"])
def test_get_class_preserves_format_1_diagnosis(name):
    assert DEFAULT_DIAGNOSES.get_class(name) == name


def test_get_class_prefers_class_of_selected_model():
    assert DEFAULT_DIAGNOSES.get_class("normal", ("Normal", "Tumour")) == "Normal"


def test_map_to_classes_makes_diagnoses_comparable_with_model():
    pairs = [("normal", "benign"), ("adenocarcinoma", "carcinoma"), ("inadequate", "benign")]
    slides = [DEFAULT_DIAGNOSES.map_to_classes({"reader": name, "model": label}) for name, label in pairs]
    assert compute_pairwise_kappa(slides) == {("model", "reader"): (1.0, 2, 2)}
