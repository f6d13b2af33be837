"""Check style, types and the direction of imports: `python -m tools.lint`."""

import subprocess
import sys

from tools.uv import BINDINGS, ROOT, get_executable, sync_environment

CODE = [".", "run", "test"]  # ruff finds only files that end in .py by itself.
CHECKS = [["ruff", "check", *CODE], ["ruff", "format", "--check", *CODE], ["mypy"], ["lint-imports"]]

if __name__ == "__main__":
    environment = sync_environment("lint", f"--extra={BINDINGS[0]}", "--extra=cluster", "--group=lint")
    statuses = [
        subprocess.call([get_executable(environment, name), *arguments], cwd=ROOT) for name, *arguments in CHECKS
    ]
    sys.exit(any(statuses))
