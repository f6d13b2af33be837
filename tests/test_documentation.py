"""The manual's examples and the source's doctests are run, and its links are followed.

Python blocks, and `napari-colon COMMAND` lines in `sh` blocks, run in page order in a directory of synthetic files.
What a test cannot run, such as an install or a window, belongs in a `console` block.
"""

import doctest
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_colon.cli import COMMANDS, main
from napari_colon.core.optics import true_colour
from napari_colon.core.synthetic import ARCHITECTURES, Geometry, generate
from napari_colon.io.masks import write_mask
from napari_colon.io.tables import write_table

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
HEADLESS = [command for command in COMMANDS if command != "view"]
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def list_examples(page):
    """Each is Python source, or a command's arguments."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S):
        if language == "python":
            yield block
        elif language in ("sh", "bash"):
            lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
            for program, *arguments in filter(None, lines):
                if program in ("napari-colon", "./run") and arguments and arguments[0] in HEADLESS:
                    yield arguments


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "sample_data", directory / "sample_data")
    (directory / "slides").mkdir()
    (directory / "cubes").mkdir()
    geometry = Geometry((160, 160), np.linspace(500, 650, 16), 1.5)
    metadata = {
        "axes": "CYX",
        "wavelengths_nm": geometry.wavelengths_nm.tolist(),
        "pixel_size_um": 1.5,
        "synthetic": True,
    }
    rows = []
    for patient, label in enumerate(list(ARCHITECTURES) * 5):
        biopsy = generate(label, patient, geometry)
        path, mask = f"cubes/case-{patient}.tif", f"cubes/case-{patient}_mask.png"
        tifffile.imwrite(directory / path, biopsy.slide.data, photometric="minisblack", metadata=metadata)
        write_mask(biopsy.glands, directory / mask)
        rows.append({"path": path, "label": label, "patient": patient, "mask": mask})
        if patient < len(ARCHITECTURES):
            Image.fromarray(true_colour(biopsy.slide)).save(directory / f"slides/case-{patient}.png")
    write_table(rows, directory / "cohort.csv")
    shutil.copy(directory / "cubes/case-0.tif", directory / "biopsy.tif")
    shutil.copy(directory / "slides/case-0.png", directory / "biopsy.png")
    for name in ("truth.png", "mask.png"):
        shutil.copy(directory / "cubes/case-0_mask.png", directory / name)
    return directory


@pytest.mark.parametrize("page", [page for page in PAGES if any(list_examples(page))])
def test_examples_run(page, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))
    names = {"__name__": "example"}
    for example in list_examples(page):
        if isinstance(example, str):
            exec(compile(example, page, "exec"), names)
        else:
            assert main(example) == 0, shlex.join(example)


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_doctests(module):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted and not failed
