"""The plots of an evaluation, for the Train panel and the report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from napari_colon.core.validation.evaluation import BandSearch, Evaluation
from napari_colon.report.colours import CLASS_COLOURS, UNCLASSIFIED_COLOUR, assign_class_colours

_LINE_COLOUR = CLASS_COLOURS["benign"]
_MAX_TICK_LABELS = 30


def create_figures(evaluation: Evaluation) -> dict[str, Figure]:
    """Return each plot that applies to the method, by title."""
    plots = {
        "Confusion matrix": _plot_confusion_matrix,
        "ROC curves": _plot_roc_curves,
        "Slide accuracy by threshold": _plot_threshold_accuracy,
    }
    if evaluation.block_accuracy is not None:
        plots["Block accuracy by slide"] = _plot_block_accuracy
    if search := evaluation.bands:
        plots["Accuracy by band"] = lambda axes, evaluation: _plot_band_accuracy(axes, evaluation, search)
    if evaluation.groups:
        plots["Feature groups"] = _plot_group_accuracy
    figures_by_title = {title: Figure((4.6, 3.4), layout="constrained", facecolor="white") for title in plots}
    for title, plot in plots.items():
        axes = figures_by_title[title].add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        plot(axes, evaluation)
    return figures_by_title


def _format_label(text: str) -> str:
    """Shorten user text for an axis, and escape what Matplotlib treats as mathtext or as a hidden legend entry."""
    return (text if len(text) <= 18 else f"{text[:8]}…{text[-9:]}").replace("$", r"\$").lstrip("_")


def _format_percent_axis(axes: Axes, label: str, chance: float | None = None) -> None:
    axes.set(ylim=(-0.02, 1.03), ylabel=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if chance:
        axes.axhline(chance, color=UNCLASSIFIED_COLOUR, linestyle=":", label="chance")
    axes.legend(fontsize="small", frameon=True, edgecolor="none")


def _plot_confusion_matrix(axes: Axes, evaluation: Evaluation) -> None:
    counts = evaluation.confusion
    names = [_format_label(name) for name in evaluation.classes]
    fractions = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(
            column,
            row,
            str(count),
            ha="center",
            va="center",
            color="white" if fractions[row, column] > 0.55 else "black",
        )
    axes.set_xticks(range(len(names) + 1), [*names, "no answer"], rotation=25, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted class", ylabel="True class")


def _plot_roc_curves(axes: Axes, evaluation: Evaluation) -> None:
    colours = assign_class_colours(evaluation.classes)
    axes.plot([0, 1], [0, 1], color=UNCLASSIFIED_COLOUR, linestyle=":")
    for name, curve in evaluation.curves.items():
        label = f"{_format_label(name)}: AUC {curve.auc:.2f}, AUCH {curve.auch:.2f}"
        axes.plot(curve.fpr, curve.tpr, color=colours[name], linewidth=2, label=label)
    axes.set_xlabel("1 - specificity")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _format_percent_axis(axes, "Sensitivity")


def _plot_threshold_accuracy(axes: Axes, evaluation: Evaluation) -> None:
    thresholds = np.arange(30, 101) / 100
    scores = [evaluation.compute_accuracies(threshold) for threshold in thresholds]
    axes.plot(thresholds, [score["answered"] for score in scores], color=UNCLASSIFIED_COLOUR, label="answered")
    axes.plot(thresholds, [score["accuracy"] for score in scores], color=_LINE_COLOUR, linewidth=2, label="right")
    axes.axvline(evaluation.threshold, color="black", linewidth=0.8, label="threshold in use")
    axes.set_xlabel("Threshold")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    _format_percent_axis(axes, "Slides")


def _plot_block_accuracy(axes: Axes, evaluation: Evaluation) -> None:
    slides = sorted(
        (prediction.entry.label, -(prediction.block_accuracy or 0), prediction.entry.path.stem)
        for prediction in evaluation.predictions
    )
    for name, colour in assign_class_colours(evaluation.classes).items():
        indices = [index for index, slide in enumerate(slides) if slide[0] == name]
        heights = [-slides[index][1] for index in indices]
        axes.stairs(
            heights, np.arange(indices[0], indices[-1] + 2) - 0.5, fill=True, color=colour, label=_format_label(name)
        )
    if len(slides) <= _MAX_TICK_LABELS:
        axes.set_xticks(
            range(len(slides)), [_format_label(slide[2]) for slide in slides], rotation=90, fontsize="x-small"
        )
    axes.set_xlabel("Slide")
    _format_percent_axis(axes, "Blocks right")


def _plot_band_accuracy(axes: Axes, evaluation: Evaluation, search: BandSearch) -> None:
    axes.plot(range(1, len(search.names) + 1), search.accuracies, ".-", color=_LINE_COLOUR)
    best_label = f"best: {search.names[search.best - 1]}"
    axes.plot(search.best, search.accuracies[search.best - 1], "o", color="black", label=best_label)
    axes.set_xlabel("Band")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _format_percent_axis(axes, "Balanced accuracy by block", 1 / len(evaluation.classes))


def _plot_group_accuracy(axes: Axes, evaluation: Evaluation) -> None:
    bars = axes.bar(
        list(evaluation.groups),
        [scores["balanced_accuracy"] for scores in evaluation.groups.values()],
        color=_LINE_COLOUR,
    )
    axes.bar_label(bars, fmt="{:.0%}", label_type="center", color="white")
    axes.set_xlabel("Offset 1, 2, 4, 8, and all four")
    _format_percent_axis(axes, "Balanced accuracy", 1 / len(evaluation.classes))
