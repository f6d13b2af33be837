import json
import shutil
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from napari_colon.cli import main
from napari_colon.core.optics import true_colour
from napari_colon.core.synthetic import Geometry, generate


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def results(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    @property
    def error_line(self):
        """The single line on standard error of a run that rejected its input."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Run(main(list(map(str, arguments))), *capsys.readouterr())


@pytest.fixture(scope="session")
def _fields(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fields")
    for seed, label in enumerate(["benign", "neoplasia", "carcinoma"], 1):
        biopsy = generate(label, seed, Geometry((160, 192), np.linspace(420, 700, 8), 1.5, 8))
        Image.fromarray(true_colour(biopsy.slide)).save(directory / f"field{seed}.png")
    return directory


@pytest.fixture
def slide_directory(_fields, tmp_path):
    """`slides/` with three synthetic fields of 160 x 192, `field1.png` to `field3.png`."""
    return shutil.copytree(_fields, tmp_path / "slides")
