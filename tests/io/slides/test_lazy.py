from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from napari_colon.io.slides.lazy import LazyArray

VALUES = np.arange(3 * 5 * 7, dtype=">i2").reshape(3, 5, 7)


@settings(max_examples=200)
@given(st.data())
def test_lazy_array_indexing_matches_numpy(data):
    lazy, plain = LazyArray.from_source(VALUES, Path()), VALUES
    while plain.ndim and data.draw(st.integers(0, 3)):
        order = data.draw(st.permutations(range(plain.ndim)))
        key = data.draw(basic_indices(plain.shape))
        lazy, plain = lazy[key], plain[key]
        if plain.ndim == len(order):
            lazy, plain = lazy.transpose(order), plain.transpose(order)
    assert lazy.shape == plain.shape
    np.testing.assert_array_equal(np.asarray(lazy), plain)


@pytest.mark.parametrize("key", [[2, 0], ([True, False, True], slice(1, 3)), (slice(None), [1, 2], [0, 4]), (None, 1)])
def test_lazy_array_accepts_index_lists(key):
    np.testing.assert_array_equal(LazyArray.from_source(VALUES, Path())[key], VALUES[key])


def test_moving_an_axis_reads_nothing():
    assert isinstance(np.moveaxis(LazyArray.from_source(VALUES, Path()), 0, -1), LazyArray)
