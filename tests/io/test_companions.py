import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter, label

from napari_colon.core.classification import Heatmap
from napari_colon.io.companions import find_companion_masks
from napari_colon.io.export import export_heatmap, export_labels
from napari_colon.io.slides import find_slides

RNG = np.random.default_rng(0)
LABELS = label(gaussian_filter(RNG.normal(size=(120, 160)), 5) > 0)[0].astype(np.uint8)
TISSUE = RNG.normal((200, 120, 180), 20, (120, 160, 3)).clip(0, 255).astype(np.uint8)


@pytest.fixture
def slide_path(tmp_path):
    Image.fromarray(TISSUE).save(path := tmp_path / "train_1.bmp")
    return path


@pytest.mark.parametrize(
    "name",
    [
        "train_1_anno.bmp",
        "train_1_MASK.jpg",
        "train_1-gt.tif",
        "train_1_labels.png",
        "train_1_seg.png",
        "train_1_ground_truth.png",
        "train_1_Simple Segmentation.tif",
        "train_1.bmp_mask (2).png",
        "mask_train_1.png",
    ],
)
def test_companion_mask_is_ground_truth_and_not_a_slide(slide_path, name):
    mask_path = slide_path.with_name(name)
    Image.fromarray((LABELS > 0) * np.uint8(255) if name.endswith(".jpg") else LABELS).save(mask_path)
    assert find_slides(slide_path.parent) == [slide_path]
    assert find_companion_masks(slide_path) == [mask_path]


def test_find_companion_masks_ignores_the_masks_of_other_slides(slide_path):
    Image.fromarray(TISSUE).save(slide_path.with_name("train_10.bmp"))
    Image.fromarray(LABELS).save(slide_path.with_name("train_10_anno.bmp"))
    assert find_companion_masks(slide_path) == []


@pytest.mark.parametrize(
    "name", ["train_1_outline.png", "train_1_outline.npy", "train_1.mask.png", "x.png", "x.ome.tif"]
)
def test_exported_prediction_is_neither_a_slide_nor_ground_truth(slide_path, name):
    export_labels(LABELS, slide_path.with_name(name))
    export_heatmap(Heatmap(("a", "b"), RNG.random((9, 9, 2)), 10), slide_path.with_name("scores.tif"))
    assert find_slides(slide_path.parent) == [slide_path]
    assert find_companion_masks(slide_path) == []


def test_find_slides_keeps_slides_that_are_named_like_masks(slide_path):
    paths = [slide_path.with_name(name) for name in ("train_1_gt.jpg", "train_1_mask.tif", "train_1_seg2.png")]
    Image.fromarray(TISSUE).save(paths[0])
    tifffile.imwrite(paths[1], np.zeros((8, 20, 20), np.uint8), photometric="minisblack")
    Image.fromarray(np.pad(TISSUE[..., 1], 200, constant_values=255)).save(paths[2])
    assert set(find_slides(slide_path.parent)) == {slide_path, *paths}
    assert find_companion_masks(slide_path) == []
