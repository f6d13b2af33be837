"""Failures of single items of a batch, in a form that a worker process can return."""

from pathlib import PurePath
from traceback import format_exception
from typing import NamedTuple

from napari_colon.application.log import PACKAGE_LOGGER, format_internal_error, format_user_error, get_log_path
from napari_colon.cli.console import format_scene_name, print_error


class Failure(NamedTuple):
    message: str
    traceback: str = ""
    is_internal: bool = False
    """Whether the cause is a programming error, and not the input."""

    @classmethod
    def from_error(cls, error: Exception) -> Failure:
        message = format_user_error(error)
        return cls(message or format_internal_error(error), "".join(format_exception(error)), not message)

    def report_error(self, path: str, scene: int | None = None) -> str:
        """Log the traceback, then print and return one line that starts with `path` as entered."""
        prefix, _, rest = self.message.partition(": ")
        has_path_prefix = rest and PurePath(prefix).name == PurePath(path).name
        line = f"{format_scene_name(path, scene)}: {rest if has_path_prefix else self.message}"
        PACKAGE_LOGGER.error("%s\n%s", line, self.traceback)
        if self.is_internal:
            line += f" Please report it with {get_log_path()}."
        print_error(line)
        return line
