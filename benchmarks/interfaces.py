"""Each step of a review through Python, the command line and the panel, on a mosaic of real fields and on ten times it.

Python and the panel keep the results of earlier steps. Each command starts a process, and repeats the steps it needs.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import tifffile

import napari_colon
from benchmarks.command_line import time_command
from benchmarks.event_loop import EventLoopTimer, open_reading_window
from benchmarks.timing import SHARED_DATA, Row
from napari_colon.application.exports import save_case_report, save_mask
from napari_colon.io.export import export_labels
from napari_colon.io.masks import read_mask
from napari_colon.io.reviews import read_review
from napari_colon.report.case import write_case_report
from training import data
from training.composition import build_mosaic

_PIXEL_SIZE_UM = 0.75
_SMALL_GRID, _LARGE_GRID = (3, 3), (9, 10)
"""The rows and columns of fields: 1.8 and 18 million pixels."""
_REPEAT_COUNT = 3

type StepDurations = Iterator[tuple[str, float]]


class InputPaths(NamedTuple):
    slide: Path
    truth: Path


def write_inputs(directory: Path, grid: tuple[int, int], seed: int) -> InputPaths:
    """Write a slide and its mask. Each `seed` selects other fields, so that no cached result applies."""
    fields = data.load_fields()
    indices = np.random.default_rng(seed).permutation(len(fields))[: np.prod(grid)]
    layers = [np.dstack([fields[index].image, np.uint8(255) * fields[index].mask]) for index in indices]
    mosaic = data.scale_image(build_mosaic(layers, grid[1]), data.FIELD_UM / _PIXEL_SIZE_UM)
    paths = InputPaths(directory / f"slide-{grid[0]}-{seed}.tif", directory / f"truth-{grid[0]}-{seed}.png")
    tifffile.imwrite(paths.slide, mosaic[..., :3], resolution=(1e4 / _PIXEL_SIZE_UM,) * 2, resolutionunit="centimeter")
    cv2.imwrite(str(paths.truth), np.uint8(255) * (mosaic[..., 3] > 127))
    return paths


def _run_python_steps(paths: InputPaths) -> Iterator[str]:
    """Yield the name of each step after running it."""
    slide = napari_colon.open_slide(paths.slide)
    yield "open"
    classification = napari_colon.classify(slide)
    yield "classify"
    glands = napari_colon.segment(slide)
    yield "outline"
    truth = read_mask(paths.truth)
    napari_colon.overlap(glands, truth)
    napari_colon.score_objects(glands, truth, slide.pixel_size_um)
    yield "score"
    export_labels(glands, paths.slide.with_suffix(".geojson"))
    yield "export GeoJSON"
    review = read_review(paths.slide)
    review.set_classification(classification)
    review.set_outline(glands)
    for suffix in "html", "pdf":
        write_case_report(review, paths.slide.with_suffix(f".{suffix}"))
        yield f"{suffix.upper()} report"


def time_python(paths: InputPaths) -> StepDurations:
    start_time = time.perf_counter()
    for step in _run_python_steps(paths):
        yield step, time.perf_counter() - start_time
        start_time = time.perf_counter()


def time_command_line(paths: InputPaths) -> StepDurations:
    output_directory = paths.slide.with_suffix("")
    commands = {
        "open": ("info", paths.slide),
        "classify": ("classify", paths.slide),
        "outline": ("segment", paths.slide, "--out", output_directory),
        "score": ("score", output_directory / f"{paths.slide.stem}.mask.png", paths.truth),
        "HTML report": ("report", paths.slide, "--out", output_directory / "case.html"),
        "PDF report": ("report", paths.slide, "--out", output_directory / "case.pdf"),
    }
    for step, arguments in commands.items():
        yield step, time_command(*arguments, repeats=0).seconds


def time_panel(timer: EventLoopTimer, panel, paths: InputPaths) -> StepDurations:
    session = panel.workspace.session

    def write_outline(path: Path) -> None:
        save_mask(session.review.region.outline, session.review.region.window, session.slide, path)

    def write_report(path: Path) -> None:
        save_case_report(session.review, path)

    actions = {
        "open": partial(panel.open_paths, [paths.slide]),
        "classify": panel.classify_step.run_button.click,
        "outline": panel.outline_step.run_button.click,
        "score": partial(panel.workspace.application.truth.import_truth, paths.truth),
        "export GeoJSON": partial(session.write_file, paths.slide.with_suffix(".geojson"), write_outline),
        "HTML report": partial(session.write_file, paths.slide.with_suffix(".html"), write_report),
        "PDF report": partial(session.write_file, paths.slide.with_suffix(".pdf"), write_report),
    }
    for step, action in actions.items():
        yield step, timer.time_action(action).total_s
    session.autosave.flush_reviews()


def _measure_interface(name: str, time_steps: Callable[[InputPaths], StepDurations]) -> Iterator[Row]:
    durations = defaultdict(list)
    for grid in _SMALL_GRID, _LARGE_GRID:
        for seed in range(_REPEAT_COUNT):
            with TemporaryDirectory() as directory:
                for step, duration in time_steps(write_inputs(Path(directory), grid, seed)):
                    durations[step].append(duration)
    for step, values in durations.items():
        small, large = map(statistics.median, (values[:_REPEAT_COUNT], values[_REPEAT_COUNT:]))
        yield Row(f"{name}: {step}, 10 mm²", large, peer="a tenth of the pixels", peer_seconds=small, at_most_times=12)


def run_benchmarks() -> Iterator[Row]:
    if not SHARED_DATA.is_dir():
        return
    yield from _measure_interface("Python", time_python)
    yield from _measure_interface("command line", time_command_line)
    timer = EventLoopTimer()
    panel = open_reading_window(timer)
    yield from _measure_interface("panel", partial(time_panel, timer, panel))
    panel.workspace.viewer.close()
