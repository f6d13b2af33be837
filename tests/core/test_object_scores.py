import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from napari_colon import InputError
from napari_colon.core.object_scores import score_classes, score_objects
from napari_colon.core.slide import Window


@st.composite
def label_image_pairs(draw):
    """Return two images of blobs with holes: binary, one label per blob, or a few labels with disconnected parts."""
    generator = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = generator.integers(1, 45, 2)
    common_noise, sigma = generator.normal(size=shape), generator.uniform(0, 3)
    images = []
    for _ in range(2):
        noise = ndimage.gaussian_filter(common_noise + generator.normal(0, generator.uniform(0, 2), shape), sigma)
        binary = noise > np.quantile(noise, generator.uniform(0.2, 0.95))
        labels = ndimage.label(binary)[0]
        images.append([binary, labels * 1000, (labels % 4).astype(np.uint8)][generator.integers(3)])
    return images


def list_objects(image):
    if len(np.unique(image[image != 0])) == 1:
        image = ndimage.label(image, np.ones((3, 3)))[0]
    return [image == value for value in np.unique(image[image != 0])]


def find_partner(item, others):
    partner = max(others, key=lambda other: (item & other).sum())
    return partner if (item & partner).any() else None


def compute_hausdorff(first, second):
    distances = cdist(np.argwhere(first), np.argwhere(second))
    return max(distances.min(axis=0).max(), distances.min(axis=1).max())


def compute_weighted_mean(mask, truth, measure):
    objects, glands = list_objects(mask), list_objects(truth)
    means = [
        np.average([measure(item, others) for item in items], weights=[item.sum() for item in items])
        for items, others in ((objects, glands), (glands, objects))
    ]
    return np.mean(means)


def parse_row(text):
    return np.array([[0 if character == "." else int(character) for character in text]])


@settings(max_examples=100)
@given(label_image_pairs())
def test_object_dice_equals_definition(images):
    assume(all(image.any() for image in images))

    def measure_dice(item, others):
        partner = find_partner(item, others)
        return 0 if partner is None else 2 * (item & partner).sum() / (item.sum() + partner.sum())

    assert score_objects(*images).object_dice == pytest.approx(compute_weighted_mean(*images, measure_dice))


@settings(max_examples=100)
@given(label_image_pairs())
def test_object_hausdorff_equals_definition(images):
    assume(all(image.any() for image in images))

    def measure_distance(item, others):
        partner = find_partner(item, others)
        return min(compute_hausdorff(item, other) for other in (others if partner is None else [partner]))

    assert score_objects(*images).object_hausdorff == pytest.approx(compute_weighted_mean(*images, measure_distance))


@settings(max_examples=100)
@given(label_image_pairs())
def test_object_f1_equals_definition(images):
    objects, glands = map(list_objects, images)
    assume(objects and glands)
    pairs = [(item, find_partner(item, glands)) for item in objects]
    hits = len({id(gland) for item, gland in pairs if gland is not None and (item & gland).sum() >= gland.sum() / 2})
    precision, recall = hits / len(objects), hits / len(glands)
    expected = 2 * precision * recall / (precision + recall) if hits else 0
    assert score_objects(*images).object_f1 == pytest.approx(expected)


@settings(max_examples=100)
@given(label_image_pairs())
def test_boundary_distance_equals_definition(images):
    result = score_objects(*images, pixel_size_um=0.5)
    assume(result.status_counts["matched"])
    objects, glands = map(list_objects, images)
    distances = []
    for gland, match in zip(glands, result.glands, strict=False):
        if match.status == "matched":
            pair = gland, find_partner(gland, objects)
            matrix = cdist(*(np.argwhere(item & ~ndimage.binary_erosion(item)) for item in pair))
            distances += [*matrix.min(axis=0), *matrix.min(axis=1)]
    assert result.boundary_distance_um == pytest.approx(np.mean(distances) * 0.5)


def test_object_hausdorff_includes_interior_pixels():
    filled = np.ones((21, 21), bool)
    assert score_objects(filled & ~ndimage.binary_erosion(filled), filled).object_hausdorff == 10


@pytest.mark.parametrize(
    ("mask", "truth", "expected_statuses", "expected_f1"),
    [
        ("111.....", "1111....", ["matched"], 1),
        ("11......", "1111....", ["matched"], 1),
        ("11111111", "1111.222", ["merged", "merged"], 2 / 3),
        ("11111.22", "11111111", ["split"], 2 / 3),
        ("11112222", "11111111", ["split"], 2 / 3),
        ("11.22.33", "11111111", ["split"], 0),
        ("1.......", "1111....", ["missed", "false"], 0),
        ("111...11", "111.....", ["matched", "false"], 2 / 3),
        ("........", "11..11..", ["missed", "missed"], 0),
        ("11......", "........", ["false"], 0),
    ],
)
def test_score_objects_assigns_statuses(mask, truth, expected_statuses, expected_f1):
    result = score_objects(parse_row(mask), parse_row(truth))
    assert ([gland.status for gland in result.glands], result.object_f1) == (expected_statuses, expected_f1)


def test_gland_match_gives_labels_and_bounding_box():
    gland = score_objects(parse_row("3..777."), parse_row("1.5555.")).glands[1]
    assert gland == ("matched", 5, 7, Window(0, 2, 1, 4), 4, 6 / 7, 1)


def test_scores_of_two_empty_images_are_nan():
    assert all(map(math.isnan, score_objects(np.zeros((3, 3)), np.zeros((3, 3))).scores.values()))


def test_empty_mask_has_zero_dice_and_undefined_distance():
    result = score_objects(parse_row("..."), parse_row("11."))
    assert result.object_dice == 0 and math.isnan(result.object_hausdorff)


def test_split_disconnected_separates_parts_of_one_label():
    image = parse_row("11.1122")
    assert [score_objects(image, image, split_disconnected=flag).truth_count for flag in (False, True)] == [2, 3]


def test_sum_of_scores_pools_objects():
    first = score_objects(parse_row("111..."), parse_row("1111.."))
    second = score_objects(parse_row("11111."), parse_row("11.22."))
    pooled = score_objects(parse_row("333...11111."), parse_row("3333..11.22."))
    assert (first + second).scores == pytest.approx(pooled.scores, nan_ok=True)


def test_score_classes_ignores_objects_of_other_classes():
    results = score_classes(parse_row("11..1...."), {"a": parse_row("11......."), "b": parse_row("....111..")})
    assert {name: (pixels.dsc, objects.object_f1) for name, (pixels, objects) in results.items()} == {
        "a": (1, 1),
        "b": (pytest.approx(0.5), 0),
    }


def test_score_objects_rejects_different_shapes():
    with pytest.raises(InputError, match="1 x 2"):
        score_objects(parse_row("1."), parse_row("1.."))
