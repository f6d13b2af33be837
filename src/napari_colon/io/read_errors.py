"""Translation of the exceptions that an unreadable file causes into `InputError`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb

from napari_colon.core.errors import InputError

_ALWAYS_DEFECTS = (NameError, ImportError)
_DEFECTS_OUTSIDE_DECODERS = (AttributeError, TypeError, LookupError, AssertionError, ZeroDivisionError, RuntimeError)
_GEOJSON_READER = "napari_colon.io.annotations.geojson"
_JSON_TYPES = (dict, list, str, int, float, type(None))


@contextmanager
def translate_read_errors(path: Path, file_kind: str = "slide") -> Iterator[None]:
    """Raise `InputError` about `path` if the block fails because of the file. Programming errors propagate."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename or path}: there is no such file. Check the name and the directory."
        ) from error
    except PermissionError as error:
        raise InputError(f"{error.filename or path}: you may not read it. Ask its owner for access.") from error
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in memory, or is damaged. Export a smaller part of it.") from error
    except Exception as error:
        if _is_programming_error(error):
            raise
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{path}: this {file_kind} is damaged or of another format ({cause}). Export it again."
        ) from error


def _is_programming_error(error: Exception) -> bool:
    """Classify `error` by its type and the frame that raised it: decoders raise any type on corrupt bytes."""
    if isinstance(error, _ALWAYS_DEFECTS):
        return True
    *_, (frame, _) = walk_tb(error.__traceback__)
    module, filename = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
    if isinstance(error, RecursionError):  # a document that is nested too deeply
        return False
    if module == _GEOJSON_READER and _is_json_type_mismatch(error):
        return False
    package = module.partition(".")[0]
    is_decoder = package != "napari_colon" and (
        package in sys.stdlib_module_names or "site-packages" in filename or not filename.endswith(".py")
    )
    return not is_decoder and isinstance(error, _DEFECTS_OUTSIDE_DECODERS)


def _is_json_type_mismatch(error: Exception) -> bool:
    """Return whether `error` results from calling a method on, or joining, JSON values of another type."""
    if isinstance(error, AttributeError):
        return error.name is not None and isinstance(error.obj, _JSON_TYPES)
    return isinstance(error, TypeError) and str(error).startswith("sequence item")


def require_length(path: Path, expected_size: int) -> None:
    """Raise `InputError` if the file is shorter than `expected_size` bytes, the size that its header describes."""
    size = path.stat().st_size
    if size < expected_size:
        raise InputError(
            f"{path}: the file is truncated: it has {size} bytes but its header describes {expected_size}. "
            "Copy it again."
        )
