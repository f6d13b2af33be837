"""Locate uv, which owns the interpreter, the environments and the dependency groups."""

import os
import platform
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

from tools.system import install_packages

ROOT = Path(__file__).resolve().parents[1]
# PyQt5 has no wheels for Linux or Windows on Arm.
BINDINGS = ["pyqt6"] if platform.machine() in ("aarch64", "ARM64") else ["pyqt5", "pyqt6"]


def get_executable(environment: Path, name: str) -> Path:
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


def sync_environment(name: str, *options: str) -> Path:
    """Synchronise `.venv-NAME` with pyproject.toml and return its path. `options` select extras and groups."""
    environment = ROOT / f".venv-{name}"
    if not environment.exists():
        print(f"Setting up {environment.name}; this can take a few minutes.", file=sys.stderr, flush=True)
    run_uv("sync", *options, UV_PROJECT_ENVIRONMENT=str(environment))
    return environment


def run_uv(*arguments: str | Path, **variables: str) -> None:
    """Run uv in the checkout, with `variables` added to its environment. Exit if it fails."""
    _run_command(shutil.which("uv") or _install_uv(), "--quiet", *arguments, **variables)


def _install_uv() -> Path:
    environment = ROOT / ".venv-uv"
    executable = get_executable(environment, "uv")
    if not executable.exists():
        if not find_spec("ensurepip"):
            install_packages(["python3-venv"])
        venv.create(environment, clear=True, symlinks=os.name != "nt", with_pip=True)
        _run_command(get_executable(environment, "python"), "-m", "pip", "install", "--quiet", "uv")
    return executable


def _run_command(*command: str | Path, **variables: str) -> None:
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr, env=os.environ | variables):
        sys.exit("Setup failed; the cause is above. Run the same command again to retry.")
