"""Checks that an output path does not overwrite an input or another output."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from napari_colon.core.errors import InputError
from napari_colon.io.slides import list_slide_files


def check_no_collision(output_paths: Iterable[Path | None], input_paths: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` if two of `output_paths` coincide, or one is a file of `input_paths`. None is ignored."""
    outputs = [path for path in output_paths if path]
    for first, second in combinations(outputs, 2):
        # Case is ignored, as it is by the default file systems of Windows and macOS.
        first_key, second_key = (Path(str(path.resolve()).casefold()) for path in (first, second))
        if first_key.is_relative_to(second_key) or second_key.is_relative_to(first_key):
            raise InputError(f"{second}: it collides with the output {first}. Give each output its own path.")
    check_inputs_preserved(outputs, input_paths)


def check_inputs_preserved(output_paths: Iterable[Path], input_paths: Iterable[Path | None]) -> None:
    """Raise `InputError` if one of `output_paths` is one of `input_paths`, or a component file of such a slide."""
    existing = [path for path in output_paths if path.is_file()]
    if not existing:
        return
    for input_path in filter(None, input_paths):
        files = [input_path]
        with suppress(InputError):  # A missing or unreadable input is reported when it is opened.
            files += list_slide_files(input_path)
        for file in filter(Path.is_file, files):
            if matches := [path for path in existing if path.samefile(file)]:
                raise InputError(f"{matches[0]}: writing it would overwrite the input {input_path}. Give another path.")
