"""The slides and states of the reviews in `format-1/`, which commit 5b9c8ae wrote. Never regenerate those files."""

import numpy as np
import tifffile
from PIL import Image

from napari_colon.core.classification import Classification, Focus, Heatmap
from napari_colon.core.review import GroundTruth, ReaderAssessment, ReviewState, Seeds, Settings, WorkingRegion
from napari_colon.core.slide import Window


def create_pixels(*shape, dtype=np.uint8):
    """Return an array with no symmetry, without a random generator."""
    indices = np.indices(shape, np.uint32, sparse=True)
    return (sum(index * (index + 3 + 4 * axis) // (2 + axis) for axis, index in enumerate(indices)) % 251).astype(dtype)


def write_cube(path):
    np.save(path, create_pixels(5, 24, 32, dtype=np.uint16))


def write_sampled_tiff(path):
    tifffile.imwrite(path, create_pixels(2400, 2400, 3), tile=(256, 256))


def write_glass_tiff(path, tissue_offset=0):
    pixels = np.full((2400, 2400, 3), 255, np.uint8)
    pixels[1100:1300, 1100:1300] = create_pixels(200, 200, 3) + tissue_offset
    tifffile.imwrite(path, pixels)


def write_white_is_zero_tiff(path):
    tifffile.imwrite(path, create_pixels(24, 32), photometric="miniswhite")


def write_oriented_palette_tiff(path):
    image = Image.fromarray(create_pixels(32, 24))
    image.putpalette(create_pixels(256, 3).tobytes())
    image.save(path, tiffinfo={274: 6})


def write_cmyk_tiff(path):
    tifffile.imwrite(path, create_pixels(24, 32, 4), photometric="separated", tile=(16, 16))


def write_no_data_envi(path):
    cube = create_pixels(24, 5, 32, dtype="<f4")
    cube[:, :, :3] = -9999
    cube.tofile(path.with_suffix(".img"))
    keys = "samples = 32\nlines = 24\nbands = 5\ndata type = 4\ninterleave = bil\nbyte order = 0"
    path.write_text(f"ENVI\n{keys}\ndata ignore value = -9999\n")


SLIDE_WRITERS = {
    "cube.npy": write_cube,
    "sampled.tif": write_sampled_tiff,
    "glass.tif": write_glass_tiff,
    "white_is_zero.tif": write_white_is_zero_tiff,
    "oriented_palette.tif": write_oriented_palette_tiff,
    "cmyk.tif": write_cmyk_tiff,
    "no_data.hdr": write_no_data_envi,
}


def write_references(directory):
    (directory / "references").mkdir()
    np.save(directory / "references" / "closed.npy", np.full((5, 24, 32), 1, np.uint16))
    np.save(directory / "references" / "clear.npy", np.full((5, 24, 32), 300, np.uint16))


def create_settings(directory, slide_name):
    """Return settings that all differ from their defaults. Those of a spectral cube apply to `cube.npy` only."""
    spectral_settings = {
        "band_axis": 0,
        "wavelengths_nm": (450.0, 500.0, 550.0, 600.0, 650.0),
        "dark": str(directory / "references" / "closed.npy"),
        "white": str(directory / "references" / "clear.npy"),
    }
    return Settings(
        pixel_size_um=0.75,
        method="seeded",
        smoothness=2.5,
        threshold=0.8,
        heatmap_class="carcinoma",
        opacity=0.6,
        **(spectral_settings if slide_name == "cube.npy" else {}),
    )


def create_state(settings, slide):
    """Return a state in which every field differs from its default."""
    mask = np.zeros(slide.shape, np.uint8)
    mask[:20, :22] = create_pixels(20, 22) % 3
    points = np.array([[1.5, 2.0], [3.0, 4.25]])
    region = WorkingRegion(
        Window(0, 0, *slide.shape),
        Seeds(points, np.array([1, 2], np.uint8), frozenset({(3.0, 4.25)})),
        (np.array([[0.0, 0.0], [0.0, 9.0], [9.0, 9.0]]),),
        mask.astype(np.int32) * 70_000,
        {"Ø/first": GroundTruth(mask * 2, True), "second": GroundTruth(mask * 3, False)},
        mask,
    )
    classification = Classification(
        "lab 0123abcd",
        {"benign": 0.25, "carcinoma": 0.75},
        Heatmap(("benign", "carcinoma"), np.array([[[0.25, 0.75], [np.nan, np.nan]]], np.float32), 16.5, (1, 2)),
        0.7,
        "A remark.",
        {"benign": "A caveat."},
        (Focus(Window(1, 2, 3, 4), "carcinoma", 0.875),),
        1.5,
        "estimate",
        "wavelengths",
    )
    return ReviewState(
        settings=settings,
        regions=(region,),
        painted_classes=("stroma", "gland"),
        classification=classification,
        classified_window=Window(1, 2, 20, 21),
        classified_metadata_digest=slide.metadata_digest,
        readings={
            "Ø/first": ReaderAssessment("benign", "=1+1\nµ", True),
            "second": ReaderAssessment(notes="only notes"),
        },
    )
