"""The laboratory's diagnosis list: `diagnoses.toml` in the settings directory."""

import tomllib
from pathlib import Path

from napari_colon.core.errors import InputError
from napari_colon.core.review import DEFAULT_DIAGNOSES, Diagnosis, DiagnosisList
from napari_colon.io.atomic import write_user_file
from napari_colon.io.directories import get_settings_directory

_NO_CLASS = "none"
_HEADER = f"""\
# One line for each diagnosis: "name" = "model class". The first nine lines have keys, in this order.
# The class is used for agreement and training; "{_NO_CLASS}" excludes a slide from both.
# The bundled model's classes are benign, neoplasia and carcinoma.
"""
_REMEDY = 'Write each line as "diagnosis" = "class", or delete the file to restore the default list.'


def get_diagnoses_path() -> Path:
    return get_settings_directory() / "diagnoses.toml"


def load_diagnoses() -> DiagnosisList:
    """Return the laboratory's list, or the default one if there is no file. Raise `InputError` for an invalid file."""
    path = get_diagnoses_path()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return DEFAULT_DIAGNOSES
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}). Check its permissions.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: it is not valid TOML: {error}. {_REMEDY}") from error
    diagnoses: dict[str, Diagnosis] = {}
    for key, value in table.items():
        name = " ".join(key.split())
        if not name or not isinstance(value, str):
            raise InputError(f"{path}: the entry {key!r} = {value!r} is not a diagnosis and a class. {_REMEDY}")
        if name.casefold() in diagnoses:
            raise InputError(f"{path}: the diagnosis {name!r} is listed twice. Remove one of the lines.")
        model_class = " ".join(value.split())
        diagnoses[name.casefold()] = Diagnosis(name, None if model_class.casefold() in ("", _NO_CLASS) else model_class)
    if not diagnoses:
        raise InputError(f"{path}: it lists no diagnosis. {_REMEDY}")
    return DiagnosisList(tuple(diagnoses.values()))


def ensure_diagnoses_file() -> Path:
    """Return the path of the list for editing, after writing the default list if the file does not exist."""
    path = get_diagnoses_path()
    if not path.exists():
        lines = [f'"{name}" = "{model_class or _NO_CLASS}"\n' for name, model_class in DEFAULT_DIAGNOSES.diagnoses]
        with write_user_file(path) as temporary_path:
            temporary_path.write_text(_HEADER + "".join(lines), encoding="utf-8")
    return path
