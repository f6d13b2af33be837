import pytest

from napari_colon.core.errors import InputError
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.common_acquisition import SlideAcquisition, choose_common_acquisition


def create_acquisitions(pixel_sizes_um):
    return [
        SlideAcquisition(
            name=f"{index}.png", imaging=AcquisitionSettings(3, pixel_size_um=size), shape=(512, 512), patient=index
        )
        for index, size in enumerate(pixel_sizes_um)
    ]


@pytest.mark.parametrize(
    ("pixel_sizes_um", "expected"),
    [
        ([None] * 4, None),
        ([0.25] * 15 + [0.5] * 5, 0.5),
        ([0.49, 0.5, 0.51], 0.51),
        ([0.25, 0.5, 1.0, 2.0], 2.0),
        ([0.5] * 19 + [0.7], 0.5),
        ([0.5] * 19 + [0.4], 0.5),
    ],
)
def test_choose_common_imaging_uses_coarsest_typical_size(pixel_sizes_um, expected):
    assert choose_common_acquisition(create_acquisitions(pixel_sizes_um), "cohort").pixel_size_um == expected


@pytest.mark.parametrize("outliers", [[1.0], [353.0], [0.25], [1.0, 1.0]])
def test_choose_common_imaging_rejects_outlying_size(outliers):
    with pytest.raises(InputError, match=rf"^0\.png: its pixel size is {outliers[0]:g} µm.*0\.5 µm.*--pixel-size"):
        choose_common_acquisition(create_acquisitions(outliers + [0.5] * 20), "cohort")


def test_choose_common_imaging_rejects_size_of_single_patient():
    acquisitions = create_acquisitions([1.0] * 4 + [0.5] * 4)
    acquisitions[:4] = [acquisition._replace(patient=0) for acquisition in acquisitions[:4]]
    with pytest.raises(InputError, match="3 more slides also differ"):
        choose_common_acquisition(acquisitions, "cohort")


def test_choose_common_imaging_accepts_finer_slide_with_more_pixels():
    finer, *others = create_acquisitions([0.25] + [0.5] * 20)
    assert choose_common_acquisition([finer._replace(shape=(1024, 1024)), *others], "cohort").pixel_size_um == 0.5


def test_choose_common_imaging_names_the_only_slide_with_a_size():
    with pytest.raises(InputError, match=r"^5\.png.*5 of 6 slides have none"):
        choose_common_acquisition(create_acquisitions([None] * 5 + [3.0]), "cohort")
