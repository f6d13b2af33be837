"""The table of tabs, and the worklist's dock. A tab's module is imported on a worker thread when it is first shown."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QDockWidget, QScrollArea, QWidget

from napari_colon.application.jobs import JobScope
from napari_colon.gui.support.event_loop import bind_job_lifetime
from napari_colon.gui.widgets.worklist.worklist_widget import WorklistWidget
from napari_colon.gui.workspace import Workspace

type WidgetFactory = Callable[[Workspace], QWidget]

_WORKLIST_DOCK = "Worklist"


def _load_glands_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.gland_table import GlandTable

    return lambda workspace: GlandTable(workspace.session, workspace.viewport, workspace.mouse_events)


def _load_spectra_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.spectra import SpectraWidget

    return lambda workspace: SpectraWidget(workspace.session, workspace.slide_layers, workspace.mouse_events)


def _load_explanation_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.explanation import ExplanationWidget

    return lambda workspace: ExplanationWidget(
        workspace.session, workspace.viewer, workspace.application.models, workspace.viewport, workspace.mouse_events
    )


def _load_readers_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.readers import ReadersWidget

    return lambda workspace: ReadersWidget(
        workspace.session, workspace.application.models, workspace.application.worklist, workspace.consensus_layers
    )


def _load_train_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.train.scribble_controls import ScribbleControls
    from napari_colon.gui.widgets.train.train_widget import TrainWidget
    from napari_colon.gui.widgets.train.training_results import TrainingResultsWidget

    def create_widget(workspace: Workspace) -> QWidget:
        session, application = workspace.session, workspace.application
        controls = ScribbleControls(session, application.scribbles, application.tools, workspace.scribble_editor)
        results = TrainingResultsWidget(session, application.training, application.models)
        return TrainWidget(session, application.training, application.worklist, workspace.viewport, controls, results)

    return create_widget


def _load_tissue_tab() -> WidgetFactory:
    from napari_colon.gui.widgets.tissue_widget import TissueWidget

    def create_widget(workspace: Workspace) -> QWidget:
        application = workspace.application
        return TissueWidget(
            workspace.session, application.tissue, application.history, application.tools, workspace.tissue_editor
        )

    return create_widget


TABS: dict[str, tuple[Callable[[], WidgetFactory], str]] = {
    "Glands": (_load_glands_tab, "Each outlined gland's area, shape and class."),
    "Spectra": (_load_spectra_tab, "The spectrum under the cursor, and of each mask and class."),
    "Why": (_load_explanation_tab, "Why a tile or gland got its class."),
    "Readers": (_load_readers_tab, "Your name, blind mode and second opinions."),
    "Train": (_load_train_tab, "Train a model on your own slides."),
    "Tissue": (_load_tissue_tab, "The tissue that Classify reads. Correct it with a brush."),
}
"""The loader and the tooltip of each tab, by title."""


class LazyTab(QScrollArea):
    def __init__(self, load_factory: Callable[[], WidgetFactory], workspace: Workspace) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self._load_factory = load_factory
        self._workspace = workspace
        self._job = bind_job_lifetime(workspace.jobs.create_handle("Loading", JobScope.SESSION), self)

    def showEvent(self, event: Any) -> None:
        if self.widget() is None:
            self._job.submit_task(lambda _: self._load_factory(), self._on_factory_loaded)
        super().showEvent(event)

    def _on_factory_loaded(self, create_widget: WidgetFactory) -> None:
        self.setWidget(create_widget(self._workspace))


def show_worklist(workspace: Workspace, panel_dock: QWidget | None) -> None:
    """Show the worklist as a tab: beside the panel in the reading layout, otherwise beside napari's layer list."""
    window = workspace.window
    docks = {dock.objectName(): dock for dock in window.findChildren(QDockWidget)}
    dock = docks.get(_WORKLIST_DOCK)
    if dock is None or _WORKLIST_DOCK not in workspace.viewer.window.dock_widgets:
        widget = WorklistWidget(workspace.session, workspace.application.worklist)
        shares_panel = workspace.window_layout.is_reading_layout and isinstance(panel_dock, QDockWidget)
        dock = workspace.viewer.window.add_dock_widget(
            widget, name=_WORKLIST_DOCK, area="right" if shares_panel else "left", add_vertical_stretch=False
        )
        window.tabifyDockWidget(panel_dock if shares_panel else docks["layer list"], dock)
        if not shares_panel:
            dock.visibilityChanged.connect(docks["layer controls"].setHidden)
    dock.show()
    dock.raise_()
