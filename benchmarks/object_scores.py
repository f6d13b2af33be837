"""The object scores of a synthetic 4,000 x 4,000 outline, as the panel recomputes them after a stroke."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import cv2
import numpy as np

from benchmarks.timing import Row, time_calls
from napari_colon.core.object_scores import score_objects
from napari_colon.core.overlap import overlap

_SIZE_PX = 4000
_SMALL_SIZE_PX = 1265
_SPACING_PX = 160


def draw_glands(seed: int) -> np.ndarray:
    """Return a label image of 625 ellipses, whose positions and axes vary by a few pixels with `seed`."""
    generator = np.random.default_rng(seed)
    labels = np.zeros((_SIZE_PX, _SIZE_PX), np.int32)
    for label, position in enumerate(np.ndindex(_SIZE_PX // _SPACING_PX, _SIZE_PX // _SPACING_PX), start=1):
        centre = (np.array(position) + 0.5) * _SPACING_PX + generator.integers(-3, 4, 2)
        axes = generator.integers(-3, 4, 2) + np.array([70, 50])
        cv2.ellipse(labels, centre.astype(int).tolist(), axes.tolist(), label * 37, 0, 360, label, -1)
    return labels


def run_benchmarks() -> Iterator[Row]:
    outline, truth = draw_glands(0), (draw_glands(1) > 0).astype(np.uint8)
    merged, started = truth.copy(), np.zeros_like(truth)
    cv2.line(merged, (80, 80), (3920, 3920), 1, 30)
    started[:320, :320] = truth[:320, :320]
    cases = {"all painted": truth, "a stroke across 25 glands": merged, "4 glands painted": started}
    cases["one region over all glands"] = cv2.circle(np.zeros_like(truth), (2000, 2000), 1900, 1, -1)
    for description, painted in cases.items():
        timing = time_calls(partial(score_objects, outline, painted, 0.5, split_disconnected=True))
        yield Row(f"object scores, 4,000 x 4,000, 625 glands, {description}", *timing, at_most_s=0.1)
    # Ten copies, so that the small input is also read from memory and not from the CPU cache.
    small_pairs = [[image[:_SMALL_SIZE_PX, :_SMALL_SIZE_PX].copy() for image in (outline, truth)] for _ in range(10)]
    for function in overlap, score_objects:
        small_calls = cycle([partial(function, *pair) for pair in small_pairs])
        yield Row(
            f"`{function.__name__}`, 4,000 x 4,000",
            *time_calls(partial(function, outline, truth)),
            peer="a tenth of the pixels",
            peer_seconds=time_calls(lambda calls=small_calls: next(calls)(), repeats=30).seconds,
            at_most_times=12,
        )
