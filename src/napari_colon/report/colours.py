"""Overlay colours. H&E spans red to violet, so these hues lie between yellow and turquoise.

Colours that are displayed together differ in lightness too, so they remain distinct with colour vision deficiency.
"""

from collections.abc import Iterable
from itertools import cycle

import numpy as np

from napari_colon.core.classification import Heatmap

CLASS_COLOURS = {"benign": "#008a00", "neoplasia": "#00e5a8", "carcinoma": "#ffe600"}
READER_COLOUR = "#1b1f24"
UNCLASSIFIED_COLOUR = "#999999"
AGREEMENT_COLOURS = {"hit": "#008a00", "over": "#00e5a8", "under": "#ffe600"}
"""Pixels in both masks, in the outline alone, and in the truth alone."""
OUTLINE_COLOUR = "#00e000"
TRUTH_COLOUR = "#807000"
ANNOTATION_COLOUR = "#000000"

_PALETTE = (*CLASS_COLOURS.values(), "#003c14", "#a8a800", "#008878", "#b4ffb4", "#665200", "#00c850", "#000000")


def assign_class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Return a colour for each class. The bundled classes have fixed colours, in any order and letter case.

    >>> assign_class_colours(["stroma", "Benign"])
    {'stroma': '#00e5a8', 'Benign': '#008a00'}
    """
    fixed_colours = {name: CLASS_COLOURS.get(name.casefold()) for name in classes}
    unused_colours = cycle(colour for colour in _PALETTE if colour not in fixed_colours.values())
    return {name: colour or next(unused_colours) for name, colour in fixed_colours.items()}


def convert_to_rgba(colour: str, opacity: float = 1.0) -> np.ndarray:
    """Convert a "#rrggbb" colour to four uint8 values."""
    return np.array([*bytes.fromhex(colour[1:]), round(255 * opacity)], dtype=np.uint8)


def render_heatmap(heatmap: Heatmap, label: str | None = None) -> np.ndarray:
    """Return one uint8 RGBA pixel per block, transparent where the block's probabilities are NaN.

    A block has the colour of `label`, by default of its most probable class. Its alpha is that class's probability.
    """
    probabilities = np.nan_to_num(heatmap.probabilities)
    if label is None:
        class_indices = probabilities.argmax(axis=-1)
    else:
        class_indices = np.full(probabilities.shape[:2], heatmap.classes.index(label))
    image = np.array([convert_to_rgba(colour) for colour in assign_class_colours(heatmap.classes).values()])[
        class_indices
    ]
    image[..., 3] = np.rint(255 * np.take_along_axis(probabilities, class_indices[..., None], axis=-1)[..., 0])
    return image


def compute_agreement_codes(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return 0 outside both masks, else 1, 2 or 3 in the order of `AGREEMENT_COLOURS`.

    >>> compute_agreement_codes(np.array([0, 7, 7, 0]), np.array([0, 1, 0, 1])).tolist()
    [0, 1, 2, 3]
    """
    mask_bits, truth_bits = (mask != 0).view(np.uint8), (truth != 0).view(np.uint8)
    return (mask_bits * np.uint8(2)) ^ (truth_bits * np.uint8(3))


def render_agreement(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Render `compute_agreement_codes` as a uint8 RGBA image."""
    return np.array([convert_to_rgba("#000000", 0), *map(convert_to_rgba, AGREEMENT_COLOURS.values())])[
        compute_agreement_codes(mask, truth)
    ]
