"""Mouse wheel events scroll the panel and never change a control's value."""

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QScrollArea, QSlider, QTabBar, QWidget


class WheelFilter(QObject):
    """Redirects the wheel events of the controls in `container` to the enclosing scroll area."""

    def __init__(self, container: QWidget) -> None:
        super().__init__(container)
        for control in container.findChildren((QComboBox, QAbstractSpinBox, QSlider, QTabBar)):
            if control.focusPolicy() == Qt.FocusPolicy.WheelFocus:
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            control.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        ancestor = watched
        while not isinstance(ancestor, QScrollArea) and not ancestor.isWindow():
            ancestor = ancestor.parentWidget()
        if isinstance(ancestor, QScrollArea):
            QApplication.sendEvent(ancestor.verticalScrollBar(), event)
        event.accept()
        return True
