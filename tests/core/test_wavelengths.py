import pytest

from napari_colon.core.errors import InputError
from napari_colon.core.wavelengths import parse_wavelengths


@pytest.mark.parametrize(
    "text", ["500-600", " 500 – 600 nm", "500nm to 600NM", "500..600", "500:600", "500,550,600", "500; 550.0 600,"]
)
def test_parse_wavelengths_accepts_common_notations(text):
    assert parse_wavelengths(text, 3) == (500, 550, 600)


def test_parse_wavelengths_accepts_descending_range():
    assert parse_wavelengths("600-500", 3) == (600, 550, 500)


@pytest.mark.parametrize("text", ["", "green", "0.5-0.65", "500,5 550,5", "500-500", "500-550-600", "-500", "nan"])
def test_parse_wavelengths_rejects_ambiguous_text(text):
    with pytest.raises(InputError):
        parse_wavelengths(text, 3)
