"""File dialogs."""

from collections.abc import Callable, Mapping
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_colon.application.session import Session
from napari_colon.core.errors import InputError

TABLE_PATTERNS = "Tables (*.csv *.tsv *.xlsx);;All files (*)"


def get_default_directory(session: Session) -> Path:
    """Return the slide's directory, except in blind mode, because its name may be a class label."""
    slide = session.review.slide if session.review and not session.review.is_blinded else None
    return slide.path.parent if slide and slide.path and not slide.synthetic else Path.cwd()


def ask_open_path(parent: QWidget, session: Session, title: str, patterns: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(get_default_directory(session)), patterns)
    return Path(name) if name else None


def create_worklist_commands(
    parent: QWidget, session: Session, open_paths: Callable[[list[Path]], object]
) -> dict[str, Callable[[], object]]:
    """Return the menu entries that ask for a directory or a cohort table and pass it to `open_paths`."""

    def open_directory() -> None:
        if name := QFileDialog.getExistingDirectory(parent, "Open a folder"):
            open_paths([Path(name)])

    def open_table() -> None:
        if path := ask_open_path(parent, session, "Open a cohort table", TABLE_PATTERNS):
            open_paths([path])

    return {"A folder…": open_directory, "A cohort table…": open_table}


def ask_save_path(
    parent: QWidget,
    session: Session,
    title: str,
    name_suffix: str,
    formats: Mapping[str, str],
    base_path: Path | None = None,
) -> Path | None:
    """Ask for an output file. `formats` maps display names to file suffixes.

    The proposed name is the stem of `base_path`, by default the slide's, followed by `name_suffix`.
    """
    filters = {f"{name} (*{suffix})": suffix for name, suffix in formats.items()}
    base_path = base_path or get_default_directory(session) / session.slide.name
    stem = base_path.stem
    if session.review and base_path.name == session.slide.name and session.slide.scene_count > 1:
        stem += f"_scene{session.slide.scene}"
    dialog = QFileDialog(parent, title, str(base_path.parent / f"{stem}_{name_suffix}"), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(filters.values())))
    dialog.filterSelected.connect(lambda selected: dialog.setDefaultSuffix(filters[selected]))
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    if path and session.review and path == session.slide.path:
        raise InputError(f"{path.name} is the slide itself. Choose another name.")
    return path
