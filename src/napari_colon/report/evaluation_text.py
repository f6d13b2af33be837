"""Formatting of evaluations for a terminal."""

from collections.abc import Iterator, Sequence

from napari_colon.core.validation.evaluation import Evaluation


def format_evaluations(evaluations: Sequence[Evaluation]) -> Iterator[str]:
    for evaluation in evaluations:
        yield f"{evaluation.method}: {evaluation.headline}"
        yield (
            f"  accuracy {evaluation.accuracy:.1%} (the commonest class alone: {evaluation.baseline['accuracy']:.1%}); "
            f"answered {evaluation.compute_accuracies(evaluation.threshold)['answered']:.0%}; "
            f"balanced with no threshold {evaluation.compute_accuracies(0)['balanced_accuracy']:.1%}"
            + ("" if evaluation.block_accuracy is None else f"; blocks right {evaluation.block_accuracy:.1%}")
        )
        for name, scores in evaluation.by_class.items():
            yield f"  {name}: {_format_scores(scores)}"
        if evaluation.bands:
            yield f"  best of the bands: {evaluation.bands.names[evaluation.bands.best - 1]}"
        if evaluation.groups:
            by_group = {name: row["balanced_accuracy"] for name, row in evaluation.groups.items()}
            yield f"  balanced by group: {_format_scores(by_group)}"
    outlines = next((evaluation.outlines for evaluation in evaluations if evaluation.outlines), {})
    if outlines:
        yield "Outlines against the masks (FPR and FNR are shares of the union):"
    for contour, by_class in outlines.items():
        yield from (f"  {contour}, {name}: {_format_scores(scores)}" for name, scores in by_class.items())


def _format_scores(scores: dict[str, float]) -> str:
    names = (name.upper() if len(name) <= 4 else name.replace("f_", "F-") for name in scores)
    return ", ".join(f"{name} {value:.1%}" for name, value in zip(names, scores.values(), strict=True))
