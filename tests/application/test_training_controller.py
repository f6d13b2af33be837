import numpy as np

from napari_colon.application.training_controller import merge_scribbles
from napari_colon.core.review import ReviewState
from napari_colon.core.review.state import WorkingRegion
from napari_colon.core.slide import Slide, Window


def test_merge_scribbles_ignores_letter_case():
    slide, region = Slide(np.ones((3, 1, 3))), WorkingRegion(Window(0, 0, 1, 3), painted=np.uint8([[0, 1, 2]]))
    states = (
        ReviewState(regions=(region,), painted_classes=names) for names in [("Stroma", "fat"), ("mucus", "stroma")]
    )
    scribbles, classes = merge_scribbles([(slide, state) for state in states])
    assert classes == ["Stroma", "fat", "mucus"]
    assert [labels.tolist() for _, labels in scribbles] == [[[0, 1, 2]], [[0, 3, 1]]]
