"""The values that persist between runs."""

from qtpy.QtCore import QSettings

from napari_colon.io.directories import get_settings_directory


class Preferences:
    """The `PreferenceStore` in the user's `panel.ini`."""

    def __init__(self) -> None:
        self._settings = QSettings(str(get_settings_directory() / "panel.ini"), QSettings.Format.IniFormat)

    def get_text(self, name: str) -> str:
        return self._settings.value(name, "", type=str)

    def set_value(self, name: str, value: object) -> None:
        self._settings.setValue(name, str(value or ""))
        self._settings.sync()
