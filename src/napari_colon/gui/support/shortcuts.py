"""Commands with keyboard shortcuts."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QShortcut, QWidget


class KeyScope(Enum):
    """Where a key applies. No key applies in a text field."""

    WINDOW = auto()
    READING = auto()
    """The window, unless the active layer is being edited, because napari binds the same key for that layer."""
    CANVAS = auto()
    """napari's viewer keymap, which receives only the keys that the focused widget and the active layer ignore."""


class Action(NamedTuple):
    key: str
    """In the format of `QKeySequence`, such as "K" or "Shift+PgDown". With `KeyScope.CANVAS`, in napari's format."""
    callback: Callable[[], object]
    scope: KeyScope = KeyScope.WINDOW

    def format_label(self, text: str) -> str:
        """Return `text` followed by the key."""
        return f"{text} ({self.key.replace('PgDown', 'PgDn')})"


def bind_shortcut(window: QWidget, key: str, callback: Callable[[], object]) -> QShortcut:
    """Bind `key` throughout `window`, except in text fields. An earlier binding of `key` is replaced."""
    name = f"napari-colon {key}"
    if previous := window.findChild(QShortcut, name):
        previous.setEnabled(False)
        previous.setObjectName("")
        previous.deleteLater()
    shortcut = QShortcut(QKeySequence(key), window)
    shortcut.setObjectName(name)
    shortcut.setContext(Qt.ShortcutContext.WindowShortcut)
    shortcut.activated.connect(callback)
    return shortcut
