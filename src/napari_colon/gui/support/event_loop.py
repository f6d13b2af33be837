"""Connects the application layer to Qt's event loop and to the lifetime of Qt objects."""

import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakMethod, ref

from napari.viewer import Viewer
from psygnal import SignalInstance
from qtpy.compat import isalive
from qtpy.QtCore import QObject, Qt, QTimer, Signal

from napari_colon.application.jobs import JobHandle
from napari_colon.gui.support.napari_compat import get_main_window


class QtDispatcher(QObject):
    """The `Dispatcher` for the GUI thread."""

    _callback_posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._callback_posted.connect(self._on_callback_posted, Qt.ConnectionType.QueuedConnection)

    def post_callback(self, callback: Callable[[], object]) -> None:
        self._callback_posted.emit(callback)

    def start_timer(self, delay_ms: int, callback: Callable[[], object]) -> None:
        timer = QTimer(self, singleShot=True)
        timer.timeout.connect(timer.deleteLater)
        timer.timeout.connect(callback)
        timer.start(delay_ms)

    def _on_callback_posted(self, callback: Callable[[], object]) -> None:
        callback()


def create_deferral_timer(viewer: Viewer, callback: Callable[[], object]) -> QTimer:
    """Return a timer whose `start` calls `callback` once, in the next iteration of the event loop."""
    timer = QTimer(get_main_window(viewer), singleShot=True, interval=0)
    timer.timeout.connect(callback)
    return timer


def bind_job_lifetime(handle: JobHandle, owner: QObject) -> JobHandle:
    """Stop the callbacks of `handle` once Qt has destroyed `owner`. Return `handle`.

    A Python slot on `owner.destroyed` would crash PyQt5 if the garbage collector destroys `owner`.
    """
    owner_reference = ref(owner)
    handle.is_owner_alive = lambda: (instance := owner_reference()) is not None and isalive(instance)
    return handle


def connect_while_alive(signal: SignalInstance, method: Callable[..., object]) -> None:
    """Connect a psygnal `signal` to a QObject's `method` until Qt destroys the object, which psygnal cannot detect."""
    method_reference = WeakMethod(method)
    argument_count = len(inspect.signature(method).parameters)

    def forward_signal(*args: Any) -> None:
        bound_method: Any = method_reference()
        if bound_method is None or not isalive(bound_method.__self__):
            signal.disconnect(forward_signal)
        else:
            bound_method(*args[:argument_count])

    signal.connect(forward_signal)
