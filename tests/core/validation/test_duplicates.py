from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageOps

from napari_colon.core.optics import true_colour
from napari_colon.core.slide import Slide
from napari_colon.core.synthetic import Geometry, generate
from napari_colon.core.validation import duplicates


@pytest.fixture(scope="module")
def images():
    geometry = Geometry((160, 192), np.linspace(500, 650, 8), 1.5)
    return [Image.fromarray(true_colour(generate("benign", seed, geometry).slide)) for seed in range(4)]


def compress_as_jpeg(image):
    image.save(file := BytesIO(), "JPEG", quality=60)
    return Image.open(file)


def find_pairs(images):
    slides = [Slide(np.moveaxis(np.atleast_3d(image), -1, 0)) for image in images]
    return duplicates.find_duplicate_pairs([duplicates.compute_descriptor(slide) for slide in slides])


CONVERSIONS = {
    "jpeg": compress_as_jpeg,
    "16 bits": lambda image: np.asarray(image) * np.uint16(257),
    "greyscale": ImageOps.grayscale,
    "resized": lambda image: image.resize((300, 250)),
    "rotated": np.rot90,
    "mirrored": ImageOps.mirror,
    "border": lambda image: ImageOps.expand(image, 10),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_find_duplicate_pairs_matches_only_converted_copy(images, conversion):
    assert find_pairs([*images, CONVERSIONS[conversion](images[1])]) == [(1, 4)]


def test_find_duplicate_pairs_matches_across_batches(images, monkeypatch):
    monkeypatch.setattr(duplicates, "_BATCH_SIZE", 2)
    assert find_pairs([*images, images[2], images[0]]) == [(0, 5), (2, 4)]


def test_find_duplicate_pairs_ignores_blank_slides():
    assert find_pairs([np.full((64, 64, 3), value) for value in (0, 0, 240, 240, np.nan)]) == []
