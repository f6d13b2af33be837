"""Progress reporting and cancellation of long tasks."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""A callback that receives the fraction complete, from 0 to 1. It cancels the task by raising `Cancelled`."""


class Cancelled(Exception):
    """The user cancelled the task."""


def ignore_progress(fraction_complete: float) -> None:
    """Discard `fraction_complete`. This is the default `Progress`."""


def scale_progress(progress: Progress, start: float, stop: float) -> Progress:
    """Return a `Progress` that maps 0-1 to the range from `start` to `stop` of `progress`."""
    return lambda fraction_complete: progress(start + fraction_complete * (stop - start))
