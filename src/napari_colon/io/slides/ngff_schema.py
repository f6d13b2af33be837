"""The parts of OME-Zarr (NGFF) metadata that the reader uses, and their validation."""

from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field, TypeAdapter, ValidationError


class _Transformation(TypedDict):
    scale: NotRequired[Annotated[list[float], Field(min_length=2)]]


class _Dataset(TypedDict):
    path: str
    coordinateTransformations: NotRequired[list[_Transformation] | None]


class _Axis(TypedDict):
    name: str
    unit: NotRequired[str | None]


class _Multiscale(TypedDict):
    datasets: Annotated[list[_Dataset], Field(min_length=1)]
    axes: NotRequired[Annotated[list[_Axis | str], Field(min_length=2)] | str]
    coordinateTransformations: NotRequired[list[_Transformation] | None]


class _Omero(TypedDict):
    channels: NotRequired[list[dict[str, Any]]]


class _GroupMetadata(TypedDict):
    multiscales: NotRequired[list[_Multiscale] | None]
    omero: NotRequired[_Omero]


_ADAPTER = TypeAdapter(_GroupMetadata)


def validate_metadata(metadata: object) -> None:
    """Raise `ValueError`, naming the first invalid key, if the reader cannot index `metadata`."""
    try:
        _ADAPTER.validate_python(metadata, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
