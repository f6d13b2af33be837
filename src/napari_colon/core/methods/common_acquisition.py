"""Selection of the acquisition settings to which all training slides are converted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.core.methods.acquisition import (
    MAX_UPSAMPLING,
    SCALE_TOLERANCE,
    AcquisitionMismatchError,
    AcquisitionSettings,
)
from napari_colon.core.slide import Slide

_MAX_OUTLIER_FRACTION = 0.1


class SlideAcquisition(NamedTuple):
    """The metadata of one training slide."""

    name: str
    imaging: AcquisitionSettings
    shape: tuple[int, int]
    patient: int

    @classmethod
    def from_slide(cls, slide: Slide, patient: int) -> SlideAcquisition:
        return cls(
            name=str(slide.path or slide.name),
            imaging=AcquisitionSettings.from_slide(slide),
            shape=slide.shape,
            patient=patient,
        )


def choose_common_acquisition(acquisitions: Sequence[SlideAcquisition], cohort_name: str) -> AcquisitionSettings:
    """Return the most frequent bands at the coarsest typical pixel size; raise `InputError` for a mismatched slide."""
    counts = Counter(replace(acquisition.imaging, pixel_size_um=None) for acquisition in acquisitions)
    pixel_size_um = max(find_typical_pixel_sizes(acquisitions), default=None)
    common = replace(counts.most_common(1)[0][0], pixel_size_um=pixel_size_um)
    for name, imaging, *_ in acquisitions:
        try:
            if imaging.band_count != common.band_count:
                raise AcquisitionMismatchError(
                    f"It has {imaging.band_count} bands, where most have {common.band_count}."
                )
            common.compute_band_weights(imaging, list(range(common.band_count)))
            common.compute_scale(imaging)
            common.check_white_reference(imaging)
        except AcquisitionMismatchError as error:
            remedy = f"Give the {error.missing.replace('_', ' ')}" if error.missing else "Leave it out"
            raise InputError(f"{name}: it differs from the rest of {cohort_name}. {error} {remedy}.") from error
    return common


def find_typical_pixel_sizes(acquisitions: Sequence[SlideAcquisition]) -> list[float]:
    """Return the slides' known pixel sizes in µm, in order, without outliers.

    An outlier is a pixel size, or the presence of one, that only one patient or at most a tenth of the slides have.
    It may be a wrong resolution tag, so it never sets the scale of the others.

    Raises
    ------
    InputError
        If an outlier is too coarse to resample, or is finer and the slide's dimensions do not corroborate that.
    """
    sizes = np.array([acquisition.imaging.pixel_size_um or np.nan for acquisition in acquisitions])
    patients = np.array([acquisition.patient for acquisition in acquisitions])

    def is_frequent(members: np.ndarray) -> bool:
        return members.mean() > _MAX_OUTLIER_FRACTION and np.ptp(patients[members]) > 0

    is_known = ~np.isnan(sizes)
    if is_known.any() and not is_frequent(is_known) and is_frequent(~is_known):
        index = int(is_known.argmax())
        raise InputError(
            f"{acquisitions[index].name}: its pixel size is {sizes[index]:.3g} µm, but {np.sum(~is_known)} of "
            f"{len(sizes)} slides have none. Give the pixel size of all slides (--pixel-size UM), or leave it out."
        )
    is_typical = np.array([is_frequent(np.abs(np.log(sizes / size)) < np.log(SCALE_TOLERANCE)) for size in sizes])
    if not is_typical.any():
        return sizes[is_known].tolist()

    finest = sizes[is_typical].min()
    coarsest = sizes[is_typical].max()
    extents_um = sizes * np.sqrt(np.prod([acquisition.shape for acquisition in acquisitions], axis=1, dtype=float))
    is_too_coarse = sizes > coarsest * MAX_UPSAMPLING
    is_too_fine = (sizes < finest / MAX_UPSAMPLING) & (extents_um < extents_um[is_typical].min() / MAX_UPSAMPLING)
    if (indices := np.flatnonzero(is_too_coarse | is_too_fine)).size:
        others = f" ({indices.size - 1} more slides also differ)" if indices.size > 1 else ""
        raise InputError(
            f"{acquisitions[indices[0]].name}: its pixel size is {sizes[indices[0]]:.3g} µm, where the median is "
            f"{np.nanmedian(sizes):.3g} µm{others}. If its resolution tag is wrong, correct it or give the pixel size "
            "of all slides (--pixel-size UM); otherwise leave it out."
        )
    return sizes[is_typical].tolist()
