"""Severity ranks of class names."""

import re
from functools import cache

_NEGATION = re.compile(
    r"\b(no|not|without|negative for|free (of|from))\b.*"
    r"|\bnon ?(malign|cancer|neoplas|invas)\w* tumou?r"
    r"|\b(non ?|not?(?=tumo|cancer|carcin|dyspl))\w+"
    r"|\w+ (free|negative)\b(?! (for|of|from)\b)|^negative\b.*"
)
"""Matches the negated terms of a class name."""
_BENIGN_TERMS = re.compile(r"\b(benign|normal|healthy)")
_SEVERITY_PATTERNS = (
    (2, r"(?<!pre)(?<!pre )(carcinom|malign|cancer|tumou?r|invasi)|^(ca|crc)$"),
    (1, r"neoplas|dysplas|adenoma|grade|\bpre ?(malign|cancer|invasi)|^(in|ien|[lh]gd|[lh]gin)$"),
    (0, r"hyperplas|^bh\b"),
)


@cache
def get_severity_rank(class_name: str, default: int = 0) -> int:
    """Return the severity rank of `class_name`: 0 (benign), 1 (neoplasia) or 2 (carcinoma).

    Negated terms, as in "no_tumour", rank 0. Return `default` if no pattern matches.

    >>> [get_severity_rank(name) for name in ("Malignant", "non-invasive neoplasia", "no_tumour", "stroma")]
    [2, 1, 0, 0]
    """
    words = " ".join(re.findall(r"[^\W\d_]+", class_name.casefold()))
    affirmed, negation_count = _NEGATION.subn("", words)
    if _BENIGN_TERMS.search(affirmed):
        return 0
    return next(
        (rank for rank, pattern in _SEVERITY_PATTERNS if re.search(pattern, affirmed.strip())),
        0 if negation_count else default,
    )
