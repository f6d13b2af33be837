"""Identification of the columns of a cohort table from their headings and values."""

import re
import unicodedata
from collections.abc import Sequence

_IDENTIFIER = r"(?:id|ids|uid|uuid|identifier|no|nr|num|number|nummer|numero|code|key|ref|reference|pseudonym|barcode)"
_QUALIFIER = r"(?:anon|anonymous|anonymi[sz]ed|deidentified|pseudo|unique|study|hospital)"
_PERSON = (
    r"(?:patient(?:s|e|en)?|paciente|paziente|pacjent|pat|pt|subjects?|subj|participants?|person|individual|donor"
    r"|proband)"
)
_CASE = r"(?:cases?|accession|fall|caso)"

_HEADING_PATTERNS = {
    "path": ("path", "filepath", "slidepath", "imagepath", "file", "filename", "slide", "image"),
    "label": ("label", "class"),
    "patient": (
        "patient",
        "patientid",
        rf"{_QUALIFIER}?(?:{_PERSON}{_QUALIFIER}?{_IDENTIFIER}*|{_IDENTIFIER}(?:of|de|du|del)?{_PERSON})",
        rf"pid|usubjid|(?:patient)?(?:mrn{_IDENTIFIER}?|(?:medicalrecord|nhs){_IDENTIFIER})",
        rf"{_PERSON}s?(?:full|last|sur)?name|(?:nameof|nomdu|nombredel){_PERSON}",
        # One patient can have several cases, so a case column has the lowest priority.
        rf"{_QUALIFIER}?(?:{_CASE}(?:{_IDENTIFIER}*|name)|{_IDENTIFIER}{_CASE})",
    ),
    "mask": ("mask", "maskpath", "maskfile"),
    "scene": ("scene", "sceneindex"),
}
"""The patterns that match each column's normalised heading, in order of priority."""
COLUMN_NAMES = tuple(_HEADING_PATTERNS)

_ATTRIBUTE_HEADING = re.compile(
    r"\b(?:age|sex|gender|grade|stage|diagnosis|label|class|type|subtype|stain|scanner|magnification|objective|size"
    r"|width|height|bands|site|location|date|year|note|comment|remark|description|reader|pathologist|split|fold|batch"
    r"|score|quality|status|count|weight|price|amount|total)s?\b"
)
"""Matches the headings of columns that describe a slide and do not identify its patient."""


def normalise_heading(heading: str) -> str:
    """Return `heading` in lower case, without accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading).casefold())


def find_columns(header: Sequence[str], column_name: str) -> list[int]:
    """Return the indices of the headings that denote `column_name`, in order of priority."""
    headings = [normalise_heading(heading) for heading in header]
    return [
        index
        for pattern in _HEADING_PATTERNS[column_name]
        for index, heading in enumerate(headings)
        if re.fullmatch(pattern, heading)
    ]


def can_identify_patients(heading: str, values: Sequence[str]) -> bool:
    """Return whether a column with an unrecognised `heading` groups the slides as patient identifiers would."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    identifiers = [value.casefold() for value in values if value]
    distinct_count = len(set(identifiers))
    if _ATTRIBUTE_HEADING.search(words) or 2 * len(identifiers) <= len(values):
        return False
    if not 1 < distinct_count < len(identifiers):
        return False
    is_categorical = distinct_count < min(4, len(identifiers) / 2) and not re.search(r"\d", "".join(identifiers))
    return not is_categorical
