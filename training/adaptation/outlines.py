"""The Dice of `segment` on held-out patients, before and after adapting the outlines."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from napari_colon import overlap, segment
from napari_colon.core.adaptation.outlines import sample_outline_pixels
from napari_colon.core.progress import ignore_progress
from napari_colon.core.slide import Slide
from napari_colon.core.validation.outlines import fit_validated_outlines
from training import data
from training.adaptation.laboratory import thicken_field
from training.validation.cases import get_fields

_PATIENT_COUNT = 28
_EROSION_PX = 3


def report_outlines(split: str) -> Iterator[str]:
    """One field of each patient is used. Each half of them is tested with the correction from the other half."""
    candidates = get_fields(split)
    order = np.random.default_rng(0).permutation(len(candidates))
    fields = list({candidates[index].patient: candidates[index] for index in order}.values())[:_PATIENT_COUNT]
    slides = [Slide(np.moveaxis(thicken_field(field), -1, 0), pixel_size_um=data.FIELD_UM) for field in fields]
    masks = [field.mask for field in fields]
    eroded = [ndimage.binary_erosion(mask, iterations=_EROSION_PX, border_value=1) for mask in masks]
    bundled_outlines = [segment(slide) for slide in slides]
    yield f"| ground truth, {len(fields) // 2} masks | mark everything | bundled | adapted |\n|---|---|---|---|"
    for name, truths in ("the data set's", masks), (f"drawn {_EROSION_PX * data.FIELD_UM} µm tighter", eroded):
        samples = [sample_outline_pixels(*pair, ignore_progress) for pair in zip(slides, truths, strict=True)]
        halves = samples[1::2], samples[::2]
        corrections = [fit_validated_outlines(half, range(len(half)), None)[0] for half in halves]
        scores = []
        for index, (slide, truth) in enumerate(zip(slides, truths, strict=True)):
            adapted = segment(slide, model=SimpleNamespace(outline_correction=corrections[index % 2]))
            scores.append(
                [overlap(mask, truth).dsc for mask in (np.ones_like(truth), bundled_outlines[index], adapted)]
            )
        yield f"| {name} | {' | '.join(f'{score:.3f}' for score in np.mean(scores, axis=0))} |"
