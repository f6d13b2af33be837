from dataclasses import fields, is_dataclass

import numpy as np


def flatten(value):
    """Return `value` as nested dictionaries, lists and arrays that retain type names."""
    if is_dataclass(value):
        return {"type": type(value).__name__} | {
            field.name: flatten(getattr(value, field.name)) for field in fields(value)
        }
    if isinstance(value, dict):
        return {key: flatten(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [type(value).__name__, *map(flatten, value)]
    return [value.dtype.str, value.shape, value] if isinstance(value, np.ndarray) else value


def assert_state_equal(actual, expected):
    np.testing.assert_equal(flatten(actual), flatten(expected))
