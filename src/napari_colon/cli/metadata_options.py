"""Options that override a slide's metadata. A command receives them as one parameter, `metadata`."""

import math
from collections.abc import Callable
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import BadParameter, Option

from napari_colon.core.wavelengths import parse_wavelengths

if TYPE_CHECKING:
    from napari_colon.core.slide import Slide

_file_option = partial(Option, metavar="FILE", exists=True, resolve_path=True)


def validate_pixel_size(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise BadParameter("give a positive number of µm, such as 0.5.")
    return value


def _validate_wavelengths(text: str | None) -> str | None:
    if text is not None:
        parse_wavelengths(text)
    return text


class MetadataOverrides(NamedTuple):
    """User-supplied values that take precedence over the metadata in a slide's file."""

    pixel_size_um: Annotated[
        float | None,
        Option("--pixel-size", metavar="UM", callback=validate_pixel_size, help="The side of a pixel, in µm."),
    ] = None
    wavelengths: Annotated[
        str | None,
        Option(metavar="NM", callback=_validate_wavelengths, help="A range, as 500-650, or one value per band."),
    ] = None
    band_axis: Annotated[
        int | None, Option(metavar="AXIS", min=0, max=2, help="Which axis of the stored array holds the bands.")
    ] = None
    dark: Annotated[Path | None, _file_option(help="A dark reference.")] = None
    white: Annotated[Path | None, _file_option(help="A white reference.")] = None
    scene: Annotated[
        int | None, Option(metavar="INDEX", min=0, help="Only this scene, from 0, of a file with several.")
    ] = None
    focal_plane: Annotated[
        int | None, Option(metavar="INDEX", min=0, help="This focal plane, from 0, in place of the sharpest.")
    ] = None

    def select_scenes(self, path: str | Path) -> list[int | None]:
        """Return the indices of the scenes of `path` to process, or `[None]` for the only scene of a file."""
        from napari_colon.io.slides import list_scenes

        scene_count = len(list_scenes(path))
        if scene_count == 1 and not self.scene:
            return [None]
        return list(range(scene_count)) if self.scene is None else [self.scene]

    def build_keywords(self, path: str | Path) -> dict[str, Any]:
        """Return the keywords of `open_slide(path)`. A wavelength range is expanded to that slide's band count."""
        from napari_colon.io.slides import open_slide

        keywords = self._asdict()
        if (text := keywords.pop("wavelengths")) is not None:
            band_count = open_slide(path, scene=self.scene, focal_plane=0, band_axis=self.band_axis).bands
            keywords["wavelengths_nm"] = parse_wavelengths(text, band_count)
        return keywords

    def open_slide(self, path: str | Path) -> Slide:
        from napari_colon.io.slides import open_slide

        return open_slide(path, **self.build_keywords(path))


def add_metadata_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the fields of `MetadataOverrides` to Typer as options, and pass them to `command` as `metadata`."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        metadata = MetadataOverrides(*(arguments.pop(name) for name in MetadataOverrides._fields))
        command(metadata=metadata, **arguments)

    parameters = [parameter for parameter in signature(command).parameters.values() if parameter.name != "metadata"]
    run_command.__signature__ = Signature([*parameters, *signature(MetadataOverrides).parameters.values()])  # type: ignore[attr-defined]
    return run_command
