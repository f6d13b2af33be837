"""The saved review. docs/reviews.md describes the format."""

from napari_colon.io.reviews.autosave import ReviewAutosaver, flush_all, keep_review
from napari_colon.io.reviews.loader import read_review
from napari_colon.io.reviews.paths import may_have_review
from napari_colon.io.reviews.versions import Version

__all__ = ["ReviewAutosaver", "Version", "flush_all", "keep_review", "may_have_review", "read_review"]
