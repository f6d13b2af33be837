"""Conversion between a `ReviewState` and its stored fields, driven by `schema.FIELDS`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from napari_colon.core.review import ReviewState, WorkingRegion
from napari_colon.core.slide import Window
from napari_colon.io.reviews import schema
from napari_colon.io.reviews.codecs import CodecContext, iterate_strings
from napari_colon.io.reviews.schema import REGION_PREFIX, StoredField


@dataclass(frozen=True, eq=False)
class SerialisedField:
    """One field as a Python value and as stored. `json` is None if it was erased; `value` also if it is unknown."""

    value: Any
    json: Any
    members: Mapping[str, bytes]
    """The archive members that `json` refers to."""
    modified_ms: int = 0
    """Milliseconds since 1970. A merge takes the state with the higher value."""


class _ParsedName(NamedTuple):
    field: StoredField | None
    region_id: str
    item_keys: tuple[str, ...]


def split_state(state: ReviewState) -> dict[str, Any]:
    """Return the values in `state` that differ from their defaults, by stored name."""
    default_state, default_region = ReviewState(), WorkingRegion(Window(0, 0, 0, 0))
    values: dict[str, Any] = {}
    for field in schema.FIELDS:
        if not field.key.startswith(REGION_PREFIX):
            values.update(_iterate_values(field, field.key, state, default_state))
    window_counts: Counter[Window] = Counter()
    for region in state.regions:
        window_counts[region.window] += 1
        region_id = ",".join(map(str, (*region.window, window_counts[region.window])))
        for field in schema.FIELDS:
            if field.key.startswith(REGION_PREFIX):
                values.update(_iterate_values(field, field.key.replace("*", region_id, 1), region, default_region))
    return values


def join_fields(fields: Mapping[str, SerialisedField]) -> ReviewState:
    """Return the state that `fields` hold: the inverse of `split_state`."""
    state = ReviewState()
    regions: dict[str, WorkingRegion] = {}
    for name, serialised in fields.items():
        field, region_id, item_keys = _parse_name(name)
        if field is None or serialised.value is None:
            continue
        if region_id:
            region = regions.get(region_id) or WorkingRegion(_parse_window(region_id))
            regions[region_id] = _set_field(region, field, item_keys, serialised.value)
        else:
            state = _set_field(state, field, item_keys, serialised.value)
    return replace(state, regions=tuple(regions.values()))


def encode_field(name: str, value: Any) -> SerialisedField:
    field, context = _parse_name(name).field, CodecContext()
    json = None if field is None or value is None else field.codec.encode(value, context)
    return SerialisedField(value, json, context.members)


def decode_field(name: str, json: Any, modified_ms: int, members: Mapping[str, bytes]) -> dict[str, SerialisedField]:
    """Return the field `name`, by name. `members` holds every archive member.

    If a known field has unknown keys, a verbatim copy is returned too, under a name that no edit overwrites.
    """
    field, region_id, _ = _parse_name(name)
    context = CodecContext({string: members[string] for string in iterate_strings(json) if string in members})
    verbatim = SerialisedField(None, json, context.members, int(modified_ms))
    if field is None or json is None:
        return {name: verbatim}
    context.region_shape = _parse_window(region_id)[2:] if region_id else None
    value = field.codec.decode(json, context)
    if not context.unknown_keys:
        return {name: replace(verbatim, value=value)}
    known_field = replace(encode_field(name, value), modified_ms=verbatim.modified_ms)
    return {name: known_field, f"unknown/{modified_ms}/{name}": verbatim}


def is_known_field(name: str) -> bool:
    return _parse_name(name).field is not None


def format_labels(names: Iterable[str]) -> str:
    """Return the distinct labels of the fields in `names`, separated by commas."""
    labels = (field.label.format(*item_keys) for field, _, item_keys in map(_parse_name, names) if field)
    return ", ".join(dict.fromkeys(labels))


def _iterate_values(field: StoredField, name: str, owner: Any, default_owner: Any) -> Iterator[tuple[str, Any]]:
    path, wildcard, item_path = field.attribute.partition(".*")
    value = _get_attribute(owner, path)
    if wildcard:
        items = value.items()
        if item_path.startswith(".*"):
            items = [(f"{key}/{item_id}", item) for key, group in items for item_id, item in group.items()]
            item_path = item_path.removeprefix(".*")
        default = _get_attribute(field.default_item, item_path)
        for item_key, item in items:
            if not _is_default(item_value := _get_attribute(item, item_path), default):
                yield name.partition("*")[0] + item_key, item_value
    elif not _is_default(value, _get_attribute(default_owner, path)):
        dependent_values = [getattr(owner, attribute) for attribute in field.dependent_attributes]
        yield name, (value, *dependent_values) if dependent_values else value


def _is_default(value: Any, default: Any) -> bool:
    if value is None or default is None:
        return value is None
    return not len(value) if isinstance(default, Sized) and not len(default) else bool(value == default)


def _get_attribute(owner: Any, path: str) -> Any:
    for attribute in filter(None, path.split(".")):
        owner = getattr(owner, attribute)
    return owner


def _set_field(owner: Any, field: StoredField, item_keys: tuple[str, ...], value: Any) -> Any:
    if field.dependent_attributes:
        value, *dependent_values = value
        owner = replace(owner, **dict(zip(field.dependent_attributes, dependent_values, strict=True)))

    def replace_at_path(node: Any, path: list[str], keys: tuple[str, ...]) -> Any:
        if not path:
            return value
        if path[0] == "*":
            child = node.get(keys[0], {} if keys[1:] else field.default_item)
            return {**node, keys[0]: replace_at_path(child, path[1:], keys[1:])}
        return replace(node, **{path[0]: replace_at_path(getattr(node, path[0]), path[1:], keys)})

    return replace_at_path(owner, field.attribute.split("."), item_keys)


def _parse_name(name: str) -> _ParsedName:
    region_id = ""
    if name.startswith("regions/") and name.count("/") > 1:
        _, region_id, name = name.split("/", 2)
        name = REGION_PREFIX + name
    for field in schema.FIELDS:
        if field.key.endswith("*") and name.startswith(prefix := field.key.removesuffix("*").removesuffix("*/")):
            key_count = field.attribute.count("*")
            item_keys = tuple(name.removeprefix(prefix).rsplit("/", key_count - 1))
            return _ParsedName(field if len(item_keys) == key_count else None, region_id, item_keys)
        if name == field.key:
            return _ParsedName(field, region_id, ())
    return _ParsedName(None, region_id, ())


def _parse_window(region_id: str) -> Window:
    return Window(*map(int, region_id.split(",")[:4]))
