"""The user's data, cache and settings directories. Callers create them on first write."""

import os
from pathlib import Path

from platformdirs import PlatformDirs

HOME_VARIABLE = "NAPARI_COLON_HOME"
"""The environment variable that, if set, gives the parent of all three directories."""

_PLATFORM_DIRECTORIES = PlatformDirs("napari-colon", appauthor=False)


def get_data_directory() -> Path:
    """Return the directory for persistent data, such as the reviews of read-only slides."""
    return _resolve_directory("data", _PLATFORM_DIRECTORIES.user_data_path)


def get_cache_directory() -> Path:
    """Return the directory for data that can be recomputed."""
    return _resolve_directory("cache", _PLATFORM_DIRECTORIES.user_cache_path)


def get_settings_directory() -> Path:
    """Return the directory for the user's preferences."""
    return _resolve_directory("settings", _PLATFORM_DIRECTORIES.user_config_path)


def _resolve_directory(name: str, standard: Path) -> Path:
    home = os.environ.get(HOME_VARIABLE)
    return Path(home).expanduser().absolute() / name if home else standard
