import numpy as np

from napari_colon.core.slide import Slide


def test_recent_slides_are_unique_and_newest_first(application, session, slide_directory, wait_until_idle):
    for index in 0, 1, 0:
        session.open_slide(slide_directory / f"{index}.png")
        wait_until_idle()
    assert list(application.navigation.list_recent_slides().values()) == ["0.png  (slides)", "1.png  (slides)"]


def test_blind_mode_omits_directory_of_recent_slides(application, session, review):
    session.set_reader(blind=True)
    assert list(application.navigation.list_recent_slides().values()) == ["0.png"]


def test_next_fragment_wraps_around(application, session, wait_until_idle):
    pixels = np.full((3, 100, 300), 245, np.uint8)
    for left in 20, 200:
        pixels[:, 20:80, left : left + 60] = np.array([150, 70, 160])[:, None, None]
    session.show_slide(Slide(pixels))
    windows = []
    application.navigation.display_requested.connect(windows.append)
    for _ in range(3):
        wait_until_idle()
        application.navigation.move_to_fragment(1)
    wait_until_idle()
    assert [round(window.left, -1) for window in windows] == [20, 200, 20]
