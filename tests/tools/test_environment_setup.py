import sys
from types import SimpleNamespace

import pytest

from tools import system, uv


@pytest.fixture
def bare_linux(monkeypatch):
    """A Debian with no Xvfb and no libEGL. Commands are recorded, not run."""
    machine = SimpleNamespace(commands=[], status=0, user=0, programs={"apt-get", "sudo", "xauth"})
    monkeypatch.setattr(system.sys, "platform", "linux")
    monkeypatch.setattr(system.os, "geteuid", lambda: machine.user, raising=False)
    monkeypatch.setattr(system.shutil, "which", lambda name: name in machine.programs)
    monkeypatch.setattr(system, "_can_load", lambda library: library != "libEGL.so.1")
    monkeypatch.setattr(system.subprocess, "call", lambda line, **_: machine.commands.append(line) or machine.status)
    return machine


@pytest.mark.parametrize(("virtual_screen", "packages"), [(False, "libegl1"), (True, "libegl1 xvfb")])
def test_setup_installs_only_missing_packages(bare_linux, virtual_screen, packages):
    system.install_system_libraries(virtual_screen)
    assert " ".join(bare_linux.commands[-1]) == f"apt-get install -y --no-install-recommends {packages}"


@pytest.mark.parametrize("programs", [{"apt-get", "xauth"}, {"apt-get", "xauth", "sudo"}])
def test_setup_prints_install_command_without_privileges(bare_linux, programs):
    bare_linux.user, bare_linux.status, bare_linux.programs = 1000, 1, programs
    with pytest.raises(SystemExit, match="sudo apt-get install -y --no-install-recommends libegl1 xvfb"):
        system.install_system_libraries(virtual_screen=True)


def test_setup_lists_missing_libraries_without_apt(bare_linux):
    bare_linux.programs = set()
    with pytest.raises(SystemExit, match=r"libEGL\.so\.1 xvfb-run xauth"):
        system.install_system_libraries(virtual_screen=True)


def test_sync_environment_exits_when_uv_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(uv, "ROOT", tmp_path)
    monkeypatch.setattr(uv.shutil, "which", lambda name: sys.executable)  # Python rejects uv's arguments.
    with pytest.raises(SystemExit, match="Setup failed"):
        uv.sync_environment("run")
