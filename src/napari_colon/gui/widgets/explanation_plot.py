"""The figure of the Why tab."""

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_colon.gui.support.plots import BACKGROUND_COLOUR, FOREGROUND_COLOUR
from napari_colon.report import formatting
from napari_colon.report.colours import assign_class_colours

if TYPE_CHECKING:
    from napari_colon.core.methods.feature_statistics import FeatureRange

_FEATURE_HEIGHT = 1.9
"""In rows of one probability."""


def create_explanation_figure(probabilities: Mapping[str, float], features: Sequence[FeatureRange]) -> Figure:
    """A bar for each class, then each feature's value as a stroke across the classes' ranges."""
    colours = assign_class_colours(probabilities)
    row_count = len(probabilities) + _FEATURE_HEIGHT * len(features) + 0.3 * bool(features)
    figure = Figure((3.36, 0.2 * row_count + 0.12), facecolor=BACKGROUND_COLOUR)
    axes = figure.add_axes((0.03, 0, 0.94, 1), xlim=(0, 1), ylim=(row_count + 0.3, -0.3))
    axes.set_axis_off()
    for row, (name, probability) in enumerate(probabilities.items()):
        axes.barh(row + 0.5, 0.48 * probability, 0.7, left=0.38, color=colours[name])
        _draw_labels(
            axes, row + 0.5, name if len(name) <= 18 else name[:17] + "…", formatting.format_probability(probability)
        )
    for index, feature in enumerate(features):
        _draw_feature(axes, len(probabilities) + 0.3 + _FEATURE_HEIGHT * index, feature, colours)
    return figure


def _draw_feature(axes: Axes, top: float, feature: FeatureRange, colours: Mapping[str, str]) -> None:
    _draw_labels(axes, top + 0.5, shorten(feature.name.replace("_", " "), 42, placeholder="…"), f"{feature.value:.3g}")
    ranges = np.array(list(feature.ranges.values()))
    minimum, maximum = min(ranges.min(), feature.value), max(ranges.max(), feature.value)
    positions, value = (
        0.01 + 0.98 * (np.asarray(values) - minimum) / (maximum - minimum or 1) for values in (ranges, feature.value)
    )
    step = 0.75 / len(ranges)
    heights = top + 0.95 + step * (np.arange(len(ranges)) + 0.5)
    widths = np.maximum(positions[:, 2] - positions[:, 0], 0.006)
    axes.barh(heights, widths, 0.8 * step, left=positions[:, 0], color=[colours[name] for name in feature.ranges])
    axes.plot([value, value], [top + 0.92, top + 1.75], color="white", linewidth=1.8)


def _draw_labels(axes: Axes, height: float, left: str, right: str) -> None:
    for position, text, side in (0, left, "left"), (1, right, "right"):
        axes.text(position, height, text, color=FOREGROUND_COLOUR, fontsize=8, ha=side, va="center", parse_math=False)
