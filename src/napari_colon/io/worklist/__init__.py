"""The worklist: its rows, their order, and the tables derived from the diagnoses. It writes no review."""

from napari_colon.core.review import ReaderContext
from napari_colon.io.worklist.classification_cache import ClassificationCache
from napari_colon.io.worklist.rows import COHORT_READER, MODEL_READER, ReviewSummary, SlideLocation, WorklistRow
from napari_colon.io.worklist.worklist import ORDERS, Worklist, is_table, read_worklist

__all__ = [
    "COHORT_READER",
    "MODEL_READER",
    "ORDERS",
    "ClassificationCache",
    "ReaderContext",
    "ReviewSummary",
    "SlideLocation",
    "Worklist",
    "WorklistRow",
    "is_table",
    "read_worklist",
]
