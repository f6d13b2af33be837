"""Simulated multispectral acquisition of a synthetic section."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from napari_colon.core.errors import InputError
from napari_colon.core.optics import get_stain_spectra, render_cube
from napari_colon.core.optics.region_reader import resize_image
from napari_colon.core.slide import Slide
from napari_colon.core.synthetic.canvas import PIXEL_UM, Canvas, blur_plane
from napari_colon.core.synthetic.tissue import ARCHITECTURES

_MARGIN_UM = 60
_AMOUNT_STEP = 1 / 64


class Geometry(NamedTuple):
    """The image shape, band centres, pixel size and bit depth of a spectral microscope."""

    shape: tuple[int, int]
    wavelengths_nm: np.ndarray
    pixel_size_um: float
    bits: int = 8


GEOMETRIES = {
    "chaddad": Geometry((512, 512), np.linspace(500, 650, 16), 0.7, 8),
    "masood": Geometry((448, 691), np.linspace(400, 800, 128), 0.7, 12),
}
"""The geometries of the two papers. Neither states its pixel size; 0.7 µm gives several glands per field."""


class Biopsy(NamedTuple):
    """A synthetic slide with its ground truth."""

    slide: Slide
    glands: np.ndarray
    """The ground truth: an int32 label image with one label per gland, including its lumen."""
    label: str


def generate(
    label: str = "benign",
    seed: int = 0,
    geometry: str | Geometry = "chaddad",
    *,
    architecture: str | None = None,
    marker_nm: float | None = None,
    planted_band: int | None = None,
    noise: float = 0.006,
) -> Biopsy:
    """Generate a synthetic biopsy. The result is determined by the arguments.

    To test a method, give every class the same `architecture` and set `marker_nm` or `planted_band`, so that the
    classes differ only spectrally.

    Parameters
    ----------
    label : {"benign", "neoplasia", "carcinoma"}, default "benign"
        The class of the biopsy.
    seed : int, default 0
        The random seed of the tissue, the staining and the lamp spectrum.
    geometry : {"chaddad", "masood"} or Geometry, default "chaddad"
        The image shape, wavelengths, pixel size and bit depth.
    architecture : {"benign", "neoplasia", "carcinoma"}, optional
        The tissue to draw. By default, `label`.
    marker_nm : float, optional
        The absorption peak, in nanometres, of a third dye that is added to the glands.
    planted_band : int, optional
        The index of a band that receives speckle whose correlation length depends on `label`.
    noise : float, default 0.006
        The standard deviation of the camera noise, as a fraction of full scale.

    Returns
    -------
    slide : Slide
        Camera counts of shape (bands, rows, columns): uint8 up to 8 bits, otherwise uint16.
    glands : ndarray of int32, shape (rows, columns)
        The ground truth, with one label per gland and 0 elsewhere.
    label : str
        The class.

    Raises
    ------
    InputError
        If a name is unknown, or the bit depth or `planted_band` is out of range.
    """
    _check_name(label, ARCHITECTURES, "synthetic tissue")
    _check_name(architecture or label, ARCHITECTURES, "synthetic tissue")
    if isinstance(geometry, str):
        _check_name(geometry, GEOMETRIES, "geometry")
        geometry = GEOMETRIES[geometry]
    shape, wavelengths, pixel_size, bits = geometry
    wavelengths = np.asarray(wavelengths, dtype=float)
    if not 1 <= bits <= 16:
        raise InputError(f"geometry.bits is {bits}: choose from 1 to 16.")
    if planted_band is not None and not -len(wavelengths) <= planted_band < len(wavelengths):
        raise InputError(f"planted_band {planted_band} is out of range: choose from 0 to {len(wavelengths) - 1}.")
    label_index = list(ARCHITECTURES).index(label)
    rng = np.random.default_rng([seed, label_index])
    amounts, glands = _generate_section(architecture or label, shape, pixel_size, rng)

    spectra = get_stain_spectra(wavelengths)
    if marker_nm is not None:
        spectra = np.vstack([spectra, np.exp(-0.5 * ((wavelengths - marker_nm) / 14) ** 2)])
        amounts = np.concatenate([amounts, 0.5 * amounts[:1] * glands])
    cube = render_cube(amounts, spectra)
    if planted_band is not None:
        speckle = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), 0.4 * 3**label_index)
        cube[planted_band] *= np.exp(-0.6 * (1 + np.tanh(speckle / speckle.std())))

    lamp = 0.93 * np.exp(-0.5 * ((wavelengths - rng.uniform(570, 620)) / 190) ** 2)
    data = np.empty(cube.shape, np.uint8 if bits <= 8 else np.uint16)
    for band, transmittance, white in zip(data, cube, lamp.astype(np.float32), strict=True):
        intensity = white * transmittance + noise * rng.standard_normal(shape, np.float32)
        band[:] = np.rint(np.clip(intensity, 0, 1) * (2**bits - 1))
    slide = Slide(data, wavelengths, pixel_size, "file", synthetic=True)
    return Biopsy(slide, ndimage.label(glands, output=np.int32)[0], label)


def _check_name(name: str, choices: Collection[str], description: str) -> None:
    if name not in choices:
        raise InputError(f"Unknown {description} {name!r}: choose from {', '.join(choices)}.")


def _generate_section(
    architecture: str, shape: tuple[int, int], pixel_size_um: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the stain amounts and the gland mask, cropped from a larger canvas so that glands cross the edges."""
    canvas = Canvas(shape[0] * pixel_size_um + 2 * _MARGIN_UM, shape[1] * pixel_size_um + 2 * _MARGIN_UM, rng)
    glands = ARCHITECTURES[architecture](canvas)
    margin = round(_MARGIN_UM / PIXEL_UM)

    rows, columns = np.indices(canvas.shape, np.float32)  # a random warp deforms the ellipses
    rows, columns = (
        coordinates + 0.55 * canvas.generate_noise(3.5) + 0.9 * canvas.generate_noise(11)
        for coordinates in (rows, columns)
    )

    def resample_plane(plane: np.ndarray) -> np.ndarray:
        warped = cv2.remap(plane.astype(np.float32), columns, rows, cv2.INTER_LINEAR)
        return resize_image(blur_plane(warped, 0.35)[margin:-margin, margin:-margin], shape)

    granules = canvas.generate_noise(1.3)
    thickness = 1 + 0.04 * canvas.generate_noise(120)
    amounts = [
        resample_plane(
            plane
            * mean_density
            * rng.uniform(0.85, 1.15)
            * thickness
            * (1 + 0.11 * granules + 0.08 * canvas.generate_noise(2.4))
        )
        for plane, mean_density in zip(canvas.amounts, (0.74, 0.9), strict=True)
    ]
    # Quantisation leaves few distinct spectra, so that a noise-free cube compresses well.
    return np.round(np.array(amounts) / _AMOUNT_STEP) * _AMOUNT_STEP, resample_plane(glands) > 0.5
