import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import label

from napari_colon.core.gland_labels import expand_labels, minimise_labels


@given(arrays(np.int32, (6, 7), elements=st.sampled_from([0, 0, 1, 2, 3, 300, 556, 70_000])))
def test_minimise_labels_preserves_every_gland(labels):
    assert np.array_equal(label(minimise_labels(labels), connectivity=2), label(labels, connectivity=2))


def test_minimise_labels_gives_isolated_glands_the_brush_value():
    assert minimise_labels(np.array([[4, 0, 9, 0, 256]])).tolist() == [[1, 0, 1, 0, 1]]


def test_expand_labels_numbers_each_gland():
    assert expand_labels(minimise_labels(np.array([[7, 0, 8, 9]]))).tolist() == [[1, 0, 2, 3]]
