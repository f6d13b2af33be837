"""The synthetic slides under File > Open Sample."""

import filecmp
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from napari_colon.gui.plugin.reader_writer import read_slide
from napari_colon.io.atomic import write_user_file
from napari_colon.io.directories import get_data_directory

_PACKAGE = Path(__file__).parents[2]


def install_sample(key: str) -> Path:
    """Copy the samples to the user's data directory, where reviews can be written. Return the path of `key`."""
    wheel_directory, checkout_directory = _PACKAGE / "sample_data", _PACKAGE.parents[1] / "sample_data"
    directory = get_data_directory() / "samples"
    for source in (wheel_directory if wheel_directory.is_dir() else checkout_directory).glob("synthetic_*"):
        destination = directory / source.name
        if source.is_file() and not (destination.is_file() and filecmp.cmp(source, destination, shallow=False)):
            with write_user_file(destination) as temporary_path:
                shutil.copyfile(source, temporary_path)
    return directory / f"synthetic_{key}.tif"


def _read_sample(key: str) -> list[Any]:
    return read_slide(str(install_sample(key)))


read_benign_sample = partial(_read_sample, "benign")
read_neoplasia_sample = partial(_read_sample, "neoplasia")
read_carcinoma_sample = partial(_read_sample, "carcinoma")
read_many_bands_sample = partial(_read_sample, "many_bands")
