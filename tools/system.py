"""The Linux system libraries that Qt and OpenGL require and that wheels do not supply."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys

LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libXext.so.6": "libxext6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-glx.so.0": "libxcb-glx0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xinerama.so.0": "libxcb-xinerama0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
"""The Debian and Ubuntu package of each library; their own dependencies bring the rest."""
MESA = {"libGLX_mesa.so.0": "libglx-mesa0"}
XVFB = {"xvfb-run": "xvfb", "xauth": "xauth"}
VIRTUAL_SCREEN = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]


def install_system_libraries(virtual_screen: bool) -> None:
    """On Linux, install the missing Qt and OpenGL libraries, and Xvfb if `virtual_screen` is set."""
    if sys.platform != "linux":
        return
    libraries, programs = (LIBRARIES | MESA, XVFB) if virtual_screen else (LIBRARIES, {})
    missing = {name: package for name, package in libraries.items() if not _can_load(name)}
    missing |= {name: package for name, package in programs.items() if not shutil.which(name)}
    if missing and not shutil.which("apt-get"):
        sys.exit(f"With your system's package manager, install the packages that hold: {' '.join(missing)}")
    if missing:
        install_packages(list(missing.values()))


def install_packages(packages: list[str]) -> None:
    """Install Debian packages, or stop with the line that an administrator must run."""
    commands = [["apt-get", "update"], ["apt-get", "install", "-y", "--no-install-recommends", *packages]]
    print(f"Installing system packages: {' '.join(packages)}", file=sys.stderr, flush=True)
    # Without a terminal, sudo cannot prompt for a password.
    as_root = [] if os.geteuid() == 0 else ["sudo"] if sys.stdin.isatty() else ["sudo", "--non-interactive"]
    if not as_root or shutil.which("sudo"):
        statuses = [subprocess.call([*as_root, *command], stdout=sys.stderr) for command in commands]
        if statuses[-1] == 0:  # An update fails if any one source does, and the install may still work.
            return
    line = " && ".join(shlex.join(["sudo", *command]) for command in commands)
    sys.exit(f"They could not be installed. Have an administrator run this, then try again:\n\n    {line}\n")


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
