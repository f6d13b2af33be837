import pytest


@pytest.fixture
def tissue_widget(panel, opened_workspace, wait_until_idle):
    panel.tabs.setCurrentIndex([panel.tabs.tabText(index) for index in range(panel.tabs.count())].index("Tissue"))
    wait_until_idle()
    return panel.tabs.currentWidget().widget()


def test_remove_tool_makes_an_undoable_correction(tissue_widget, viewer, workspace, simulator):
    layer, review = viewer.layers["Tissue"], workspace.session.review
    assert layer.data[100, 60:200].all()
    simulator.click_button(tissue_widget.tools["tissue.erase"])
    simulator.drag_mouse((100, 60), (100, 130), (100, 200))
    assert not workspace.application.tissue.mask[100, 60:200].any()
    simulator.click_button(tissue_widget.undo_button)
    assert layer.data[100, 60:200].all() and review.work.tissue_correction is None


def test_leaving_the_tab_hides_the_layer_and_releases_the_tool(tissue_widget, panel, viewer, workspace, simulator):
    simulator.click_button(tissue_widget.tools["tissue.paint"])
    panel.tabs.setCurrentIndex(0)
    assert not viewer.layers["Tissue"].visible and workspace.application.tools.active_tool is None


def test_blind_mode_removes_the_layer(tissue_widget, viewer, workspace, wait_until_idle):
    workspace.session.set_reader(blind=True)
    wait_until_idle()
    assert "Tissue" not in viewer.layers and not tissue_widget.tools["tissue.paint"].isEnabled()
