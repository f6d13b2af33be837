import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_colon import InputError, Slide, overlap, segment
from napari_colon.core.classification import Heatmap
from napari_colon.core.contour import METHODS, describe_glands, propose_seeds
from napari_colon.core.contour.glands import number_glands, separate_glands
from napari_colon.core.contour.level_set import evolve_contour
from napari_colon.core.progress import Cancelled


def draw_disc(row, column, radius, shape=(120, 160)):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(rows - row, columns - column) <= radius


LEFT, RIGHT = draw_disc(60, 40, 25), draw_disc(60, 115, 25)


def build_disc_slide():
    noise = np.random.default_rng(0).normal(0, 0.02, LEFT.shape)
    return Slide(np.float32(0.85 - 0.5 * (LEFT | RIGHT) + noise)[None])


def build_seeds(gland=(), other=(), shape=LEFT.shape):
    seeds = np.zeros(shape, np.uint8)
    for kind, positions in (1, gland), (2, other):
        for position in positions:
            seeds[position] = kind
    return seeds


@pytest.mark.parametrize("method", METHODS)
def test_seeds_decide_gland_side(method):
    dark = segment(build_disc_slide(), build_seeds([(60, 40), (60, 115)], [(8, 80), (110, 80)]), method)
    pale = segment(build_disc_slide(), build_seeds([(8, 80), (110, 80)], [(60, 40), (60, 115)]), method)
    assert overlap(dark, LEFT | RIGHT).dsc > 0.85
    assert overlap(pale, ~(LEFT | RIGHT)).dsc > 0.85
    assert dark[60, 40] != dark[60, 115]


@given(
    st.sampled_from(list(METHODS)),
    st.tuples(st.sampled_from([1, 3, 5]), st.integers(1, 300), st.integers(1, 300)),
    st.integers(0, 99),
)
def test_segment_is_deterministic_with_fixed_seeds(method, shape, seed):
    rng = np.random.default_rng(seed)
    data = ndimage.uniform_filter(rng.integers(0, 256, shape, np.uint8), (0, 5, 5))
    seeds = rng.choice(3, shape[1:], p=[0.99, 0.005, 0.005])
    labels = segment(Slide(data), seeds, method)
    assert labels.shape == shape[1:]
    assert (labels[seeds == 1] > 0).all()
    assert (labels[seeds == 2] == 0).all()
    assert np.array_equal(labels, segment(Slide(data), seeds, method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [0, 240])
def test_blank_slide_has_no_glands(method, value):
    slide = Slide(np.full((3, 100, 100), value, np.uint8))
    assert not segment(slide, method=method).any()
    assert 1 not in propose_seeds(segment(slide))[1]


def test_start_box_excludes_grazed_gland():
    box = np.zeros(LEFT.shape, bool)
    box[40:80, 20:96] = True
    assert overlap(segment(build_disc_slide(), start=box), LEFT).dsc > 0.9
    seeds = build_seeds([(60, 40), (60, 125)], [(8, 80), (110, 80)])
    assert overlap(segment(build_disc_slide(), seeds, start=box), LEFT | RIGHT).dsc > 0.85


def test_segment_reports_steps_until_cancelled():
    areas = []
    segment(build_disc_slide(), start=draw_disc(60, 40, 21), on_step=lambda mask: areas.append(mask.sum()))
    assert areas[-1] > draw_disc(60, 40, 21).sum()

    def cancel_task(fraction_complete):
        raise Cancelled

    with pytest.raises(Cancelled):
        segment(build_disc_slide(), progress=cancel_task)


def test_level_set_stops_at_evidence_boundary():
    evidence, none = np.where(LEFT | RIGHT, 2.0, -2.0), np.zeros(LEFT.shape, np.uint8)
    areas = []
    phi = evolve_contour(evidence, draw_disc(60, 40, 4), none, tension=1, on_step=lambda mask: areas.append(mask.sum()))
    assert np.array_equal(phi > 0, LEFT)
    assert len(areas) > 1
    assert areas == sorted(areas)


def test_tension_shortens_contour():
    evidence = np.where(LEFT, 0.5, -0.5) + np.random.default_rng(0).normal(0, 1, LEFT.shape)
    loose, tight = (evolve_contour(evidence, evidence > 0, np.zeros(LEFT.shape), tension) > 0 for tension in (0, 5))
    assert np.array_equal(loose, evidence > 0)
    assert overlap(tight, LEFT).dsc > 0.9


def test_proposed_seeds_agree_with_outline():
    points, kinds = propose_seeds(segment(build_disc_slide()))
    assert np.array_equal((LEFT | RIGHT)[*points.T], kinds == 1)
    assert (kinds == 1).sum() == 2


def test_number_glands_splits_only_at_necks():
    assert number_glands(draw_disc(60, 40, 25) | draw_disc(60, 88, 25)).max() == 2
    assert number_glands(draw_disc(60, 40, 25) | draw_disc(60, 60, 25)).max() == 1
    assert number_glands(draw_disc(60, 80, 40) & ~draw_disc(55, 80, 30)).max() == 1


def test_describe_glands_measures_each_gland():
    labels = LEFT.astype(int)
    labels[10:20, 100:140] = 3
    probabilities = np.full((2, 2, 2), np.nan)
    probabilities[:, 0] = 0.2, 0.8
    round_one, long_one = describe_glands(labels, 0.5, Heatmap(("a", "b"), probabilities, 80))
    assert round_one == pytest.approx((1, 60, 40, LEFT.sum(), LEFT.sum() / 4, 1, 1, "b", 0.8), abs=0.03)
    assert (long_one.number, long_one.elongation, long_one.label) == (3, pytest.approx(4), None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": np.zeros((5, 5))}, "5 x 5 pixels but the slide is 120 x 160"),
        ({"seeds": np.full(LEFT.shape, 255)}, "seeds must be"),
        ({"method": "snake"}, "chan-vese"),
    ],
)
def test_segment_names_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        segment(build_disc_slide(), **options)


def test_segment_refuses_whole_slide_unread():
    with pytest.raises(InputError, match="region"):
        segment(Slide(np.broadcast_to(np.uint8(0), (3, 40_000, 40_000))))


def test_separate_glands_splits_between_cores():
    mask = np.zeros((120, 160), bool)
    mask[20:100, 20:140] = True
    mask[110:113, 5:8] = True
    core_logits = np.where(ndimage.binary_erosion(mask, iterations=3), 4.0, -4.0)
    core_logits[:, 57:63] = -4
    labels = separate_glands(mask, core_logits)
    assert np.array_equal(labels > 0, mask)
    assert np.bincount(labels.ravel())[1:].tolist() == [80 * 40, 80 * 80, 9]
