"""Delivery of the warnings that the package logs: to the task that caused them, or else to standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from napari_colon.application.log import PACKAGE_LOGGER
from napari_colon.cli.console import print_error
from napari_colon.io.log_context import current_slide_name

_collected_messages: ContextVar[list[str] | None] = ContextVar("collected_messages", default=None)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno != logging.WARNING:  # An error is printed by the code that handles it.
            return
        message, messages = record.getMessage(), _collected_messages.get()
        if messages is None:
            print_error(": ".join(filter(None, [current_slide_name.get(), message])))
        elif message not in messages:
            messages.append(message)


_HANDLER = _WarningHandler()


@contextmanager
def route_warnings() -> Iterator[None]:
    """Print the warnings that no task collects, each after the name of the current slide."""
    PACKAGE_LOGGER.addHandler(_HANDLER)
    try:
        yield
    finally:
        PACKAGE_LOGGER.removeHandler(_HANDLER)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives this thread's warnings, so that a worker process can return them."""
    PACKAGE_LOGGER.addHandler(_HANDLER)  # A worker does not run `route_warnings`; adding it twice has no effect.
    messages: list[str] = []
    with _collected_messages.set(messages):  # type: ignore[attr-defined]
        yield messages
