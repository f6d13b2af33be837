"""The registry of trainable methods. Each module of `catalogue/` defines one `METHOD`, which is discovered here."""

from importlib import import_module
from pkgutil import iter_modules

from napari_colon.core.adaptation import ADAPT_METHOD
from napari_colon.core.errors import InputError
from napari_colon.core.methods import catalogue
from napari_colon.core.methods.method import GROUPS, Method, Options

__all__ = ["DEFAULT_METHOD", "GROUPS", "METHODS", "Method", "Options", "get_method"]

DEFAULT_METHOD = "texture"

_DISCOVERED_METHODS = [
    import_module(f"{catalogue.__name__}.{module.name}").METHOD for module in iter_modules(catalogue.__path__)
]
METHODS: dict[str, Method] = {
    method.name: method for method in sorted(_DISCOVERED_METHODS, key=lambda method: method.name != DEFAULT_METHOD)
}


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join([*METHODS, ADAPT_METHOD])}.")
    return METHODS[name]
