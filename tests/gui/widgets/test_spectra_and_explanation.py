import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from napari_colon.core.classification import Classification, Heatmap
from napari_colon.core.optics import transmittance
from napari_colon.core.slide import Slide


@pytest.fixture
def show_tab(panel, opened_workspace, wait_until_idle):
    def show_widget(title):
        panel.tabs.setCurrentIndex([panel.tabs.tabText(i) for i in range(panel.tabs.count())].index(title))
        wait_until_idle()
        return panel.tabs.currentWidget().widget()

    return show_widget


@pytest.fixture
def classified_workspace(opened_workspace, wait_until_idle):
    """The open slide with a known heatmap, whose last block is glass, and one gland across the two upper blocks."""
    blocks = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [np.nan, np.nan]]])
    classes = ("<b>x</b>", "$a_b_c$")
    outline = np.zeros((512, 512), np.int32)
    outline[100:200, 156:356] = 7
    opened_workspace.session.review.set_classification(
        Classification("m", dict(zip(classes, (0.6, 0.4), strict=True)), Heatmap(classes, blocks, 256))
    )
    opened_workspace.session.review.set_outline(outline)
    wait_until_idle()
    return opened_workspace


def test_spectra_plot_follows_mouse(show_tab, opened_workspace, simulator, wait_until_idle):
    spectra, positions = show_tab("Spectra"), []
    opened_workspace.mouse_events.hovered.connect(lambda row, column: positions.append((round(row), round(column))))
    expected = transmittance(opened_workspace.session.slide)
    for position in (120, 300), (400, 40):
        simulator.move_mouse(position)
        wait_until_idle()
        wavelengths, values = spectra.plot.cursor_line.get_data()
        np.testing.assert_allclose(values, expected[:, *positions[-1]], atol=1e-5)
    np.testing.assert_array_equal(wavelengths, opened_workspace.session.slide.wavelengths_nm)

    x, y = spectra.plot.axes.transData.transform((601, 0.5))
    QTest.mouseClick(spectra.plot, Qt.MouseButton.LeftButton, pos=QPoint(round(x), round(spectra.plot.height() - y)))
    assert opened_workspace.session.slide.wavelengths_nm[opened_workspace.slide_layers.band] == 600
    assert opened_workspace.viewer.layers["Bands"].visible
    assert "600 nm" in spectra.hint.text()

    for data in np.full((3, 40, 40), 200, np.uint8), np.ones((1, 40, 40)):
        opened_workspace.session.show_slide(Slide(data))
        wait_until_idle()
        simulator.move_mouse((10 * len(data), 20))
        wait_until_idle()
        assert list(spectra.plot.cursor_line.get_ydata()) == [1] * len(data)


def test_spectra_plot_shows_unredacted_areas(show_tab, classified_workspace, wait_until_idle):
    spectra = show_tab("Spectra")
    truth = np.zeros((512, 512), np.uint8)
    truth[:100, :100] = 1
    classified_workspace.session.review.set_truth(truth)
    wait_until_idle()
    means = [line.get_ydata() for line in spectra.plot.axes.lines[2:]]
    key = spectra.legend.text().replace("&nbsp;", " ")
    assert len(means) == 4
    np.testing.assert_allclose(
        means[0], transmittance(classified_workspace.session.slide)[:, :100, :100].mean(axis=(1, 2)), atol=1e-4
    )
    assert "Ground truth: 4,900 µm²" in key
    assert "&lt;b&gt;x" in key

    classified_workspace.session.set_reader(blind=True)
    wait_until_idle()
    assert len(spectra.plot.axes.lines[2:]) == 1
    assert "Outline" not in spectra.legend.text()


def test_click_explains_block_or_gland(show_tab, classified_workspace, simulator, wait_until_idle):
    explanation = show_tab("Why")
    simulator.click_canvas((150, 300))
    assert list(explanation.probabilities.values()) == [0.3, 0.7]
    assert explanation.plot.isVisible()
    assert explanation.marker.layer.data[0, 0].tolist() == [-0.5, 255.5]

    explanation.subject.value = "Gland"
    wait_until_idle()
    assert explanation.title.text().startswith("Gland 7")
    assert list(explanation.probabilities.values()) == pytest.approx([0.6, 0.4], abs=0.01)

    explanation.subject.value = "Block"
    simulator.click_canvas((400, 400))
    assert not explanation.probabilities
    assert "glass" in explanation.note.text()

    simulator.click_canvas((50, 50))
    classified_workspace.session.set_reader(blind=True)
    wait_until_idle()
    assert not explanation.plot.isVisible()
    assert "Blind" in explanation.note.text()
    show_tab("Spectra")
    assert "Selection" not in classified_workspace.viewer.layers
