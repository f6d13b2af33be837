import numpy as np
import pytest

from napari_colon import classify, open_slide, overlap, segment
from napari_colon.gui.plugin.samples import install_sample
from napari_colon.io.masks import read_mask

LABELS = {"benign": "benign", "neoplasia": "neoplasia", "carcinoma": "carcinoma", "many_bands": "benign"}


@pytest.mark.parametrize(("key", "label"), LABELS.items())
def test_bundled_model_is_accurate_on_samples(key, label):
    path = install_sample(key)
    slide, truth = open_slide(path), read_mask(path.with_name(f"{path.stem}_mask.png"))
    assert slide.synthetic
    assert min(slide.shape) * slide.pixel_size_um >= 300
    assert classify(slide).label == label
    assert overlap(segment(slide), truth).dsc > max(0.85, overlap(np.ones(slide.shape), truth).dsc + 0.05)


def test_install_sample_replaces_corrupt_copy():
    expected = install_sample("benign").read_bytes()
    install_sample("benign").write_bytes(expected[:1000])
    assert install_sample("benign").read_bytes() == expected


def test_open_sample_starts_review(viewer, workspace, wait_until_idle):
    viewer.open_sample("napari-colon", "neoplasia")
    wait_until_idle()
    assert workspace.session.slide.name == "synthetic_neoplasia.tif"
    assert viewer.layers["True colour"].data.shape == (512, 512, 3)
