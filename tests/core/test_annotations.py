import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_colon.core.errors import InputError
from napari_colon.core.review import Annotation, Review, ReviewChange, Settings, Snapshot, Viewport
from napari_colon.core.slide import Slide

SLIDE = Slide(np.zeros((3, 40, 60), np.uint8))
RULER = Annotation("ruler", [(0, 0), (3, 4)])
SPACINGS = st.tuples(st.floats(0.1, 4), st.floats(0.1, 4))
ANGLES = st.floats(0, 360)


@given(ANGLES, SPACINGS)
def test_measure_size_gives_length_at_any_angle_and_spacing(angle, spacing):
    end_um = 250 * np.array([math.sin(math.radians(angle)), math.cos(math.radians(angle))])
    ruler = Annotation("ruler", np.array([(0, 0), end_um / spacing]) + 30_000)
    assert ruler.measure_size(spacing) == ("length", pytest.approx(250), "µm")


@pytest.mark.parametrize(("kind", "expected"), [("rectangle", 600), ("freehand", 600), ("ellipse", math.pi * 150)])
@given(angle=ANGLES, spacing=SPACINGS)
def test_measure_size_gives_area_at_any_angle_and_spacing(kind, expected, angle, spacing):
    annotation = Annotation(kind, Viewport(9000, 9000, 20, 30, angle).corners / spacing)
    assert annotation.measure_size(spacing) == ("area", pytest.approx(expected), "µm²")
    assert annotation.geometry.area * math.prod(spacing) == pytest.approx(expected, rel=2e-4)


def test_measure_size_counts_both_lobes_of_self_intersecting_outline():
    assert Annotation("freehand", [(0, 0), (2, 2), (0, 2), (2, 0)]).measure_size(1.0).value == 2


def test_measure_size_uses_pixels_without_pixel_size():
    assert RULER.measure_size(None) == ("length", 5, "px")


@pytest.mark.parametrize(
    ("kind", "vertices"),
    [("ruler", [(0, 0)]), ("arrow", np.zeros((2, 3))), ("ruler", [(0, 0), (np.nan, 1)]), ("star", [(0, 0)])],
)
def test_annotation_rejects_invalid_shape(kind, vertices):
    with pytest.raises(InputError, match=kind):
        Annotation(kind, vertices)


def test_put_annotations_replaces_by_id_and_preserves_order():
    review = Review(SLIDE)
    point = Annotation("point", [(1, 1)])
    review.put_annotations([RULER, point])
    review.put_annotations([replace(RULER, name="depth")])
    assert review.annotations == (replace(RULER, name="depth"), point)


def test_put_annotations_emits_only_for_a_change():
    review, changes = Review(SLIDE), []
    review.changed.connect(changes.append)
    review.put_annotations([RULER])
    review.set_annotations([replace(RULER)])
    assert changes == [ReviewChange.ANNOTATIONS]


def test_remove_annotations_leaves_other_readers_unchanged():
    review = Review(SLIDE, reader="A")
    review.put_annotations([RULER])
    review.set_reader("B", blind=True)
    review.put_annotations([RULER])
    review.remove_annotations([RULER.id])
    assert review.stored_state.annotations == {"A": {RULER.id: RULER}}


def test_annotations_are_not_ground_truth():
    review = Review(SLIDE)
    review.set_outline(np.ones(SLIDE.shape, np.int32))
    review.put_annotations([Annotation("freehand", [(0, 0), (0, 9), (9, 9)], label="Gland")])
    assert (review.truth, review.scores) == (None, None)


def test_set_slide_rejects_new_shape_under_annotations():
    review = Review(SLIDE)
    review.put_annotations([RULER])
    with pytest.raises(InputError, match="size"):
        review.set_slide(Slide(np.zeros((40, 3, 60))), Settings(band_axis=1))


@pytest.mark.parametrize("viewport", [Viewport(-50, 0, 10, 10), Viewport(5, 5, 0, 10), Viewport(np.nan, 5, 9, 9)])
def test_put_snapshot_rejects_viewport_without_pixels(viewport):
    with pytest.raises(InputError, match="snapshot"):
        Review(SLIDE).put_snapshot(Snapshot(viewport))
