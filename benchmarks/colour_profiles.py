"""Compare the bundled model on stored and on colour-managed pixels: `python -m benchmarks.colour_profiles`.

The fields are real and held out, but have no profile. Each synthetic profile is therefore tested under two assumptions:
that a field is sRGB and a scanner stores it in the profile's space, and that a field already is in that space.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np

from benchmarks.timing import SHARED_DATA
from napari_colon import classify
from napari_colon.core.slide import Slide
from napari_colon.io.slides import convert_to_srgb

_FIELDS_PER_CLASS = 20
_PROFILES = {
    "Adobe RGB": imagecodecs.cms_profile("adobergb"),
    "wide gamut, gamma 1.8": imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3457, 0.3585), primaries=(0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), gamma=1.8
    ),
    "linear sensor": imagecodecs.cms_profile("linearrgb"),
}


def read_fields() -> Iterator[tuple[str, np.ndarray]]:
    """Yield the label and the pixels of evenly spaced fields of each class, from held-out patients."""
    patients = (Path(__file__).parents[1] / "training" / "held-out-groups.txt").read_text().split()
    paths_by_label = defaultdict(list)
    for row in csv.DictReader((SHARED_DATA / "ebhi-seg" / "cohort.csv").read_text().splitlines()):
        if row["label"] and row["patient"] in patients:
            paths_by_label[row["label"]].append(SHARED_DATA / "ebhi-seg" / row["path"])
    for label, paths in paths_by_label.items():
        for index in np.unique(np.linspace(0, len(paths) - 1, _FIELDS_PER_CLASS).astype(int)):
            yield label, imagecodecs.imread(paths[index])


def generate_variants(image: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    yield "original field", image
    for name, profile in _PROFILES.items():
        stored = imagecodecs.cms_transform(image, imagecodecs.cms_profile("srgb"), profile)
        yield f"{name}: field is sRGB, profile ignored", stored
        yield f"{name}: field is sRGB, profile applied", convert_to_srgb(stored, profile)
        yield f"{name}: field is device RGB, profile applied", convert_to_srgb(image, profile)


def main() -> None:
    labels, predicted_labels = [], defaultdict(list)
    for label, image in read_fields():
        labels.append(label)
        for name, pixels in generate_variants(image):
            predicted_labels[name].append(classify(Slide(np.moveaxis(pixels, -1, 0), pixel_size_um=1.5)).label)
    print(f"{len(labels)} fields; the largest class has {max(map(labels.count, labels))}")
    for name, predictions in predicted_labels.items():
        correct_count = np.equal(predictions, labels).sum()
        wrong_count = np.isin(predictions, labels).sum() - correct_count
        unanswered_count = len(labels) - correct_count - wrong_count
        print(f"{name}: {correct_count} correct, {wrong_count} wrong, {unanswered_count} unanswered")


if __name__ == "__main__":
    main()
