"""The table of keyboard commands. A new key is one entry; a button that uses the entry shows its key."""

from collections.abc import Iterator
from functools import partial

from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QShortcut

from napari_colon.application.diagnosis_controller import DIAGNOSIS_KEYS
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action, KeyScope, bind_shortcut
from napari_colon.gui.widgets.view_toolbar import BARE_SLIDE_KEY, MAGNIFICATIONS
from napari_colon.gui.workspace import Workspace

_PAN_OFFSETS = {"Left": (0, -0.25), "Right": (0, 0.25), "Up": (-0.25, 0), "Down": (0.25, 0)}
_ANNOTATION_KEYS = {"ruler": "M", "arrow": "W", "ellipse": "E", "rectangle": "R", "freehand": "F"}
_ROTATION_STEP_DEG = 15


def create_actions(workspace: Workspace) -> dict[str, Action]:
    application, viewport = workspace.application, workspace.viewport
    foci, tools = application.foci, application.tools
    reading, canvas = KeyScope.READING, KeyScope.CANVAS

    def segment_region() -> None:
        application.segmentation.segment_region(workspace.viewport.visible_window)

    def take_snapshot() -> None:
        application.snapshots.take_snapshot(viewport.current_viewport)

    def cancel_mode() -> None:
        if tools.active_tool:
            tools.deactivate_tool()
        elif workspace.window_layout.is_full_screen:
            workspace.window_layout.toggle_full_screen()
        else:
            application.annotations.select_annotation(None)

    return {
        "classify": Action("K", application.classification.classify_when_open),
        "outline": Action("G", partial(workspace.session.call_when_open, segment_region)),
        "paint_truth": Action("U", partial(application.tools.toggle_tool, "truth.paint")),
        "confirm": Action("J", application.diagnosis.confirm_diagnosis),
        "toggle_heatmap": Action("H", workspace.heatmap_layer.toggle_visibility),
        "next_slide": Action("PgDown", partial(application.worklist.move_by, 1)),
        "previous_slide": Action("PgUp", partial(application.worklist.move_by, -1)),
        "next_unread": Action("Shift+PgDown", application.worklist.select_next_unread),
        **{
            f"diagnosis_{index}": Action(key, partial(application.diagnosis.select_choice, index))
            for index, key in enumerate(DIAGNOSIS_KEYS)
        },
        "next_focus": Action("N", partial(foci.move_selection, 1)),
        "previous_focus": Action("P", partial(foci.move_selection, -1), reading),
        "accept_focus": Action("A", foci.accept_focus, reading),
        "reject_focus": Action("X", foci.reject_focus, reading),
        "reclassify_focus": Action("C", foci.reclassify_focus, reading),
        "focus.add": Action("D", partial(tools.toggle_tool, "focus.add"), reading),
        **{
            f"annotation.{kind}": Action(key, partial(tools.toggle_tool, f"annotation.{kind}"), reading)
            for kind, key in _ANNOTATION_KEYS.items()
        },
        "remove_annotation": Action("Delete", application.annotations.remove_selected, canvas),
        "snapshot": Action("S", take_snapshot, reading),
        "undo": Action("Control-Z", application.history.undo_edit, canvas),
        "redo": Action("Control-Shift-Z", application.history.redo_edit, canvas),
        "cancel": Action("Escape", cancel_mode, canvas),
        "fit": Action("0", viewport.fit_slide),
        **{
            f"magnification_{power}": Action(str(number), partial(viewport.set_magnification, power), reading)
            for number, power in enumerate(MAGNIFICATIONS, 1)
        },
        **{
            f"pan_{key}": Action(key, partial(viewport.pan_by, *offset), canvas) for key, offset in _PAN_OFFSETS.items()
        },
        "rotate_left": Action("Shift+Left", partial(viewport.rotate_by, -_ROTATION_STEP_DEG), canvas),
        "rotate_right": Action("Shift+Right", partial(viewport.rotate_by, _ROTATION_STEP_DEG), canvas),
        "reset_rotation": Action("Shift+Up", viewport.reset_rotation, canvas),
        "next_fragment": Action("T", partial(application.navigation.move_to_fragment, 1), reading),
        "previous_fragment": Action("Shift+T", partial(application.navigation.move_to_fragment, -1)),
        "previous_band": Action(",", partial(workspace.slide_layers.step_band, -1)),
        "next_band": Action(".", partial(workspace.slide_layers.step_band, 1)),
        "layer_docks": Action("F12", workspace.window_layout.toggle_layer_docks),
        "full_screen": Action("Shift+F", workspace.window_layout.toggle_full_screen),
    }


class KeyBindings(QObject):
    """Binds `actions` in the workspace's window, in place of any earlier instance."""

    def __init__(self, workspace: Workspace, actions: dict[str, Action]) -> None:
        for previous in workspace.findChildren(KeyBindings):
            previous._reading_shortcuts.clear()
            previous.deleteLater()
        super().__init__(workspace)
        self._workspace = workspace
        self._reading_shortcuts: list[QShortcut] = []
        viewer, session, overlay = workspace.viewer, workspace.session, workspace.overlay
        for key, callback, scope in actions.values():
            command = partial(session.run_command, callback)
            if scope is KeyScope.CANVAS:
                viewer.bind_key(key, lambda _, command=command: command(), overwrite=True)
                continue
            shortcut = bind_shortcut(workspace.window, key, command)
            if scope is KeyScope.READING:
                self._reading_shortcuts.append(shortcut)

        def show_bare_slide(_: object) -> Iterator[None]:
            overlay.set_hidden(True)
            yield  # napari resumes the generator when the key is released.
            overlay.set_hidden(False)

        viewer.bind_key(BARE_SLIDE_KEY, show_bare_slide, overwrite=True)
        connect_while_alive(workspace.application.tools.changed, self._update_shortcuts)
        self._update_shortcuts()

    def _update_shortcuts(self) -> None:
        layer = self._workspace.viewer.layers.selection.active
        is_editing = isinstance(layer, (Labels, Points, Shapes)) and not self._workspace.seed_editor.points.is_active
        for shortcut in self._reading_shortcuts:
            shortcut.setEnabled(not is_editing)
