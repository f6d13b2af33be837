"""Composable conversions between Python values and the JSON and arrays of a stored review."""

import gzip
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np


@dataclass
class CodecContext:
    """The state of one `Codec.encode` or `Codec.decode` call."""

    members: dict[str, bytes] = field(default_factory=dict)
    """The archive members that the JSON refers to, by name."""
    unknown_keys: list[str] = field(default_factory=list)
    region_shape: tuple[int, int] | None = None


class Codec(NamedTuple):
    encode: Callable[[Any, CodecContext], Any]
    decode: Callable[[Any, CodecContext], Any]


def create_sequence_codec(item_codec: Codec) -> Codec:
    """Return the codec of a tuple, stored as a JSON array."""
    return Codec(
        lambda items, context: [item_codec.encode(item, context) for item in items],
        lambda items, context: tuple(item_codec.decode(item, context) for item in items),
    )


def create_mapping_codec(value_codec: Codec) -> Codec:
    """Return the codec of a dictionary whose keys are data, such as class names."""
    return Codec(
        lambda items, context: {key: value_codec.encode(value, context) for key, value in items.items()},
        lambda items, context: {key: value_codec.decode(value, context) for key, value in items.items()},
    )


def create_record_codec(constructor: Callable[..., Any], rows: Mapping[str, tuple[str, Codec]]) -> Codec:
    """Return the codec of a record or None. `rows` maps each stored key to an attribute name and its codec.

    A missing key takes the default of `constructor`. An unknown key is appended to `CodecContext.unknown_keys`.
    """

    def encode_record(record: Any, context: CodecContext) -> Any:
        if record is None:
            return None
        return {key: codec.encode(getattr(record, attribute), context) for key, (attribute, codec) in rows.items()}

    def decode_record(json: Any, context: CodecContext) -> Any:
        if json is None:
            return None
        context.unknown_keys += [key for key in json if key not in rows]
        return constructor(
            **{attribute: codec.decode(json[key], context) for key, (attribute, codec) in rows.items() if key in json}
        )

    return Codec(encode_record, decode_record)


def iterate_strings(json: Any) -> Iterator[str]:
    """Yield every string value in `json`, at any depth."""
    if isinstance(json, str):
        yield json
    elif isinstance(json, dict | list):
        for item in json.values() if isinstance(json, dict) else json:
            yield from iterate_strings(item)


def _encode_array(array: np.ndarray, context: CodecContext) -> str:
    buffer = BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as file:
        np.save(file, array, allow_pickle=False)
    member_name = f"arrays/{hashlib.sha256(buffer.getvalue()).hexdigest()[:16]}.npy.gz"
    context.members[member_name] = buffer.getvalue()
    return member_name


def _decode_array(member_name: str, context: CodecContext) -> np.ndarray:
    with gzip.open(BytesIO(context.members[member_name])) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _decode_mask(member_name: str, context: CodecContext) -> np.ndarray:
    mask = _decode_array(member_name, context)
    if mask.shape != context.region_shape:
        raise ValueError(f"mask has shape {mask.shape}; expected the region shape {context.region_shape}")
    return mask


SCALAR = Codec(lambda value, _: value.item() if isinstance(value, np.generic) else value, lambda json, _: json)
SCALARS = create_sequence_codec(SCALAR)
ARRAY = Codec(_encode_array, _decode_array)
MASK = Codec(_encode_array, _decode_mask)
"""An array with the shape of its working region."""
POINTS = Codec(lambda points, _: points.tolist(), lambda json, _: np.array(json, float).reshape(-1, 2))
