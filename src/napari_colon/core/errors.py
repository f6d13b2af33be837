"""The exception type for errors that are shown to the user."""


class InputError(ValueError):
    """Invalid input. The message is one line that names the file (if any), the cause and the remedy."""


class AmbiguousClassesError(InputError):
    """An annotation file mixes `classes`, and the caller must select those that are glands."""

    classes: tuple[str, ...] = ()


def check_shape(name: str, shape: tuple[int, ...], expected_name: str, expected_shape: tuple[int, ...]) -> None:
    """Raise `InputError` if `shape` is not `expected_shape`. The message calls them `name` and `expected_name`."""
    if shape != expected_shape:
        actual, expected = (" x ".join(map(str, sizes)) for sizes in (shape, expected_shape))
        raise InputError(f"{name} is {actual} pixels but {expected_name} is {expected}: use a mask of the same slide.")
