"""The log file, which holds the records and tracebacks of the logger `napari_colon`.

Modules log through `logging.getLogger(__name__)`, and never pass notes or pixels. The root logger is not configured.
"""

import logging
import re
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from napari_colon import __version__
from napari_colon.core.errors import InputError
from napari_colon.io.directories import get_data_directory

PACKAGE_LOGGER = logging.getLogger("napari_colon")
_MAX_LOG_BYTES = 1_000_000
_BACKUP_COUNT = 3
_MAX_LINE_LENGTH = 400
_ARRAY_VALUES = re.compile(r"\[[\[\s]*(?:(?:[-+]?\d[\d.e+-]*|nan|True|False|\.\.\.)[\s,\[\]]+){5,}")


def get_log_path() -> Path:
    """Return the path of the log file, which exists once a record has been written."""
    return get_data_directory() / "logs" / "napari-colon.log"


def start_logging() -> Path:
    """Write the package's records of level WARNING and above to the log file, and return its path. Idempotent."""
    stop_logging()
    handler = _LogFileHandler(
        get_log_path(),
        maxBytes=_MAX_LOG_BYTES,
        backupCount=_BACKUP_COUNT,
        encoding="utf-8",
        errors="backslashreplace",
        delay=True,
    )
    handler.setLevel(logging.WARNING)
    handler.setFormatter(_RedactingFormatter(f"%(asctime)s {__version__} %(levelname)s %(name)s: %(message)s"))
    PACKAGE_LOGGER.addHandler(handler)
    return get_log_path()


def stop_logging() -> None:
    """Detach the handler that `start_logging` attached."""
    for handler in list(PACKAGE_LOGGER.handlers):
        if isinstance(handler, _LogFileHandler):
            PACKAGE_LOGGER.removeHandler(handler)
            handler.close()


def format_user_error(error: BaseException) -> str | None:
    """Return a one-line message for an error that the user can remedy, or None for a programming error."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {error.strerror or error}. Check its path, permissions and free space."
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or process fewer slides at a time."
    return None


def format_internal_error(error: BaseException) -> str:
    """Return a one-line message for a programming error. It does not name the log file."""
    detail = " ".join(_redact_text(str(error)).split())[:160]
    return f"Internal error in napari-colon ({type(error).__name__}{f': {detail}' if detail else ''})."


def log_error(error: BaseException, operation: str) -> str:
    """Log the traceback of `error`, which made `operation` fail, and return the one line to show to the user."""
    PACKAGE_LOGGER.error("%s failed", operation, exc_info=error)
    return format_user_error(error) or f"{format_internal_error(error)} Please report it with {get_log_path()}."


def _redact_text(text: str) -> str:
    """Remove array values from `text` and truncate its lines, since an exception's message may quote its input."""
    return "\n".join(line[:_MAX_LINE_LENGTH] for line in _ARRAY_VALUES.sub("[values omitted] ", text).splitlines())


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _redact_text(super().format(record))


class _LogFileHandler(RotatingFileHandler):
    """Keeps the file closed between records: on Windows, a file that another process has open cannot be rotated."""

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        stream, self.stream = self.stream, None  # type: ignore[assignment]
        try:
            if stream:
                stream.close()
        except OSError:
            self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """Drop the record: a full or read-only log directory must not add to the user's error message."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True)
        return super()._open()
