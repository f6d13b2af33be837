"""Install the package outside the checkout, as users do, and use it: `python -m tools.check_package`."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.uv import ROOT, get_executable, run_uv

COHORT = ROOT.parent / "shared" / "data" / "ebhi-seg" / "cohort.csv"
LIST_BINDINGS = (
    "from importlib.util import find_spec; print(*filter(find_spec, ['PyQt5', 'PyQt6', 'PySide2', 'PySide6']))"
)


def check_installation(requirement: str, environment: Path, field: dict[str, str]) -> None:
    def read_output(name: str, *arguments: str | Path) -> str:
        process = subprocess.run(
            [get_executable(environment, name), *arguments], cwd=environment, stdout=subprocess.PIPE, encoding="utf-8"
        )
        check_condition(process.returncode == 0, f"{name} {arguments[0]} failed. {process.stdout}")
        return process.stdout

    def check_condition(condition: bool, message: str) -> None:
        if not condition:
            sys.exit(f"{requirement}: {message}")

    run_uv("venv", environment)
    run_uv("pip", "install", "--python", environment, requirement)
    bindings = read_output("python", "-c", LIST_BINDINGS).strip()
    check_condition(not bindings, f"the base requirements bring a Qt binding: {bindings}")
    read_output("npe2", "validate", "napari-colon")

    slide, truth = COHORT.parent / field["path"], COHORT.parent / field["mask"]
    label = json.loads(read_output("napari-colon", "classify", slide, "--json"))["label"]
    check_condition(label == field["label"], f"a field of {field['label']} was called {label}")
    mask = json.loads(read_output("napari-colon", "segment", slide, "--out", "out", "--json"))["files"]["mask"]
    dsc = json.loads(read_output("napari-colon", "score", mask, truth, "--json"))["dsc"]
    check_condition(dsc > 0.9, f"the outline has a DSC of only {dsc}")
    for report in ("case.html", "case.pdf"):
        read_output("napari-colon", "report", slide, "--out", report)
    print(f"{requirement}: valid manifest, no Qt binding, {label}, DSC {dsc:.3f}", flush=True)


def main() -> None:
    if not COHORT.exists():
        sys.exit("This check needs the real data in ../shared/data.")
    with COHORT.open(encoding="utf-8") as table:
        field = next(row for row in csv.DictReader(table) if row["diagnosis"] == "Normal")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["NAPARI_COLON_HOME"] = str(Path(temporary_directory, "home"))
        run_uv(
            "build", "--out-dir", temporary_directory
        )  # The wheel is built from the source archive, which checks that too.
        check_installation(
            str(next(Path(temporary_directory).glob("*.whl"))), Path(temporary_directory, "from-wheel"), field
        )
        check_installation(f"napari-colon @ git+{ROOT.as_uri()}", Path(temporary_directory, "from-git"), field)


if __name__ == "__main__":
    main()
