"""Parsing of wavelengths entered as text."""

import re

from napari_colon.core.errors import InputError

_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*(?:-|–|:|\.\.|to)\s*({_NUMBER})")
_LIST = re.compile(rf"{_NUMBER}(?:[,;\s]+{_NUMBER})*,?")
_MIN_NM, _MAX_NM = 100, 20_000


def parse_wavelengths(text: str, bands: int | None = None) -> tuple[float, ...]:
    """Parse a list or range of wavelengths in nm. A range is expanded to `bands` evenly spaced values, if given.

    >>> parse_wavelengths("500-650 nm", bands=4)
    (500.0, 550.0, 600.0, 650.0)
    >>> parse_wavelengths("450, 550.5, 650")
    (450.0, 550.5, 650.0)
    """
    stripped_text = text.casefold().replace("nm", "").strip()
    is_range = _RANGE.fullmatch(stripped_text)
    values = tuple(map(float, re.findall(_NUMBER, stripped_text)))
    if not (is_range or _LIST.fullmatch(stripped_text)) or not all(_MIN_NM <= value <= _MAX_NM for value in values):
        raise InputError(
            f"{text!r} are not wavelengths in nm ({_MIN_NM} to {_MAX_NM}). Give a range such as 500-650, "
            "or one value per band."
        )
    if len(set(values)) < len(values):
        raise InputError(f"{text!r} contains a duplicate wavelength. Give each band a different value.")
    if is_range and bands is not None and bands > 1:
        first, last = values
        return tuple(first + (last - first) * band / (bands - 1) for band in range(bands))
    return values
