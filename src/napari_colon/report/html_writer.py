"""Self-contained HTML pages. Templates extend `page.html`, and every value in them is escaped."""

from base64 import b64encode
from datetime import date
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from napari_colon import __version__
from napari_colon.core.classification import RESEARCH_USE_NOTICE
from napari_colon.io.atomic import write_user_file
from napari_colon.report.formatting import format_percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_html(template: str, path: Path, **values: Any) -> None:
    """Render `template` from `templates/` with `values`, and write it to `path`."""
    page = _get_environment().get_template(template).render({"today": date.today(), **values})
    with write_user_file(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def encode_data_uri(image: bytes | Figure) -> str:
    """Encode JPEG bytes or a matplotlib figure as a data URI."""
    if isinstance(image, bytes):
        return "data:image/jpeg;base64," + b64encode(image).decode()
    png = BytesIO()
    image.savefig(png, format="png", dpi=150)
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()


def _escape_css(text: str) -> str:
    """Escape `text` for a CSS string, in which HTML entities are not decoded."""
    return "".join(f"\\{ord(character):x} " for character in text)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=encode_data_uri, percent=format_percent, css_escaped=_escape_css)
    environment.globals.update(version=__version__, research_use=RESEARCH_USE_NOTICE)
    return environment
