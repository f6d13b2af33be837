"""The docked panel: the three steps of a review, and tabs for the other tools."""

from napari_colon.gui.panel.panel import Panel

__all__ = ["Panel"]
