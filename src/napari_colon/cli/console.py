"""Results go to standard output; progress and errors go to standard error."""

import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer import Exit

from napari_colon.core.progress import Progress

EXIT_INTERNAL_ERROR = 1
EXIT_BAD_INPUT = 2
_PROGRESS_INTERVAL_S = 5
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def print_result(line: str) -> None:
    """Print a result as one line, whatever characters a file's name holds."""
    print(_sanitise_line(line), flush=True)


def print_json(result: Any) -> None:
    """Print a result as one line of strict JSON, with null for NaN."""
    print(json.dumps(convert_to_json_types(result), allow_nan=False), flush=True)


def print_error(line: str) -> None:
    print(_sanitise_line(line), file=sys.stderr, flush=True)


def format_scene_name(path: str, scene: int | None) -> str:
    """Return `path`, followed by `scene` unless that is None, as it is for a file with one scene."""
    return path if scene is None else f"{path} (scene {scene})"


def exit_if_any_failed(results: list[dict[str, Any]]) -> None:
    if failed_paths := {result["path"] for result in results if "error" in result}:
        print_error(f"{len(failed_paths)} of {len({result['path'] for result in results})} files failed.")
        raise Exit(EXIT_BAD_INPUT)


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar on a terminal, and otherwise prints a line every `_PROGRESS_INTERVAL_S`."""
    if not sys.stderr.isatty():
        yield _create_progress_logger(description)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    # Rich can keep results above the bar, but only by sending them to the bar's own stream.
    with Bar(console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(description), total=1)
        yield lambda fraction_complete: bar.update(task, completed=fraction_complete)


def _create_progress_logger(description: str) -> Progress:
    last_print_time = time.monotonic()

    def log_progress(fraction_complete: float) -> None:
        nonlocal last_print_time
        if time.monotonic() - last_print_time > _PROGRESS_INTERVAL_S:
            last_print_time = time.monotonic()
            print_error(f"{description}: {fraction_complete:.0%}")

    return log_progress


def _sanitise_line(line: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return line.translate(_CONTROL_CHARACTERS).encode(encoding, "backslashreplace").decode(encoding)


def convert_to_json_types(value: Any) -> Any:
    """Return `value` with arrays converted to lists, and non-finite floats to None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_types(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
