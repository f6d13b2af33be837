import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_colon.core.regions import Region, rasterise_regions, repair_geometry, trace_regions
from napari_colon.core.slide import Window


@given(
    arrays(
        np.int32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 1, 2, 900]),
        fill=st.nothing(),
    ),
    st.tuples(st.integers(0, 10**5), st.integers(0, 10**5)),
)
def test_trace_regions_is_exact_and_valid(labels, origin):
    regions = trace_regions(labels, origin)
    assert all(
        region.geometry.is_valid and region.geometry.area == np.sum(labels == region.number) for region in regions
    )
    np.testing.assert_array_equal(rasterise_regions(regions, Window(*origin, *labels.shape)), labels)


@given(st.integers(0, 1000))
def test_rasterise_regions_matches_shapely_containment(seed):
    geometry = repair_geometry(shapely.Polygon(np.random.default_rng(seed).uniform(-10, 50, (9, 2))))
    rows, columns = np.mgrid[5:35, 3:43] + 0.5
    actual = rasterise_regions([Region(geometry)], Window(5, 3, 30, 40))
    np.testing.assert_array_equal(actual, shapely.contains_xy(geometry, columns, rows))


def test_rasterise_regions_preserves_region_inside_hole():
    island, ring = shapely.box(2, 0, 3, 3), shapely.box(0, 0, 5, 3).difference(shapely.box(1, 1, 4, 2))
    assert rasterise_regions([Region(island), Region(ring)], Window(0, 0, 3, 5))[1].tolist() == [2, 0, 1, 0, 2]


def test_rasterise_regions_assigns_unused_numbers():
    regions = [
        Region(shapely.box(0, 0, 1, 1)),
        Region(shapely.box(1, 0, 2, 1), number=1),
    ]
    assert rasterise_regions(regions, Window(0, 0, 1, 3)).tolist() == [[2, 1, 0]]


def test_rasterise_regions_ignores_lines():
    assert not rasterise_regions([Region(shapely.LineString([(0, 0.5), (3, 0.5)]))], Window(0, 0, 1, 3)).any()


def test_repair_geometry_fills_doubly_wound_outline():
    polygon = shapely.Polygon([(0, 0), (9, 0), (9, 9), (0, 9), (1, 1), (8, 1), (8, 8), (1, 8)])
    assert rasterise_regions([Region(repair_geometry(polygon))], Window(0, 0, 9, 9))[4, 4] == 1
