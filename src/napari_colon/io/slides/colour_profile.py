"""Conversion of RGB pixels from an embedded ICC profile to sRGB."""

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform


def convert_to_srgb(rgb_image: np.ndarray, icc_profile: bytes | None) -> np.ndarray:
    """Convert a (row, column, 3) uint8 image from `icc_profile` to sRGB, for display.

    Return `rgb_image` itself if `icc_profile` is None, is corrupt or does not describe an RGB colour space.
    """
    if icc_profile is None or (transform := _build_transform(icc_profile)) is None:
        return rgb_image
    from PIL import Image

    return np.asarray(transform.apply(Image.fromarray(rgb_image)))


@lru_cache(maxsize=4)
def _build_transform(icc_profile: bytes) -> ImageCmsTransform | None:
    from PIL import ImageCms

    try:  # NOCACHE disables LittleCMS's one-pixel cache, which makes the transform safe to share between threads.
        return ImageCms.buildTransform(
            BytesIO(icc_profile), ImageCms.createProfile("sRGB"), "RGB", "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
