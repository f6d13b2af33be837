import csv

import numpy as np
import pytest
from napari.layers import Labels

from napari_colon.core.errors import InputError
from napari_colon.gui.plugin.reader_writer import write_labels
from napari_colon.io.annotations import read_truth

LABELS = np.pad(np.full((4, 8), 3, np.int32), 6)


def save_layer(layer, path):
    data, attributes, _ = layer.as_layer_data_tuple()
    write_labels(str(path), data, attributes)
    return path


@pytest.mark.parametrize(
    "create_layer",
    [
        lambda: Labels([LABELS, LABELS[::2, ::2]], multiscale=True),
        lambda: Labels(LABELS[None]),
        lambda: Labels(-LABELS),
        lambda: Labels(LABELS.astype(np.uint32) * 2**30),
        lambda: Labels(LABELS > 0),
    ],
)
@pytest.mark.parametrize("suffix", [".geojson", ".ome.tif"])
def test_write_labels_preserves_every_labelled_pixel(tmp_path, create_layer, suffix):
    path = save_layer(create_layer(), tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_truth(path, LABELS.shape) > 0, LABELS > 0)


@pytest.mark.parametrize(
    ("scale", "units", "expected"),
    [((2, 0.5), "um", "32.0"), ((0.002, 0.002), "mm", "128.0"), ((250, 250), "nm", "2.0"), ((1, 1), "pixel", "")],
)
def test_write_labels_converts_scale_and_units(tmp_path, scale, units, expected):
    path = save_layer(Labels(LABELS, scale=scale, units=units), tmp_path / "a.csv")
    [row] = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert row["area_um2"] == expected


@pytest.mark.parametrize(
    "transform", [{"rotate": 30}, {"shear": [1]}, {"affine": np.diag([2, 2, 1])}, {"scale": (-1, 1)}]
)
def test_write_labels_rejects_transforms_that_it_cannot_record(tmp_path, transform):
    with pytest.raises(InputError, match="transform"):
        save_layer(Labels(LABELS, **transform), tmp_path / "a.geojson")
