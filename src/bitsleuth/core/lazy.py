"""A package's public names, each imported when it is first used."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any


def lazy_names(package: str, **names_by_module: Sequence[str]) -> Callable[[str], Any]:
    """Return the package's `__getattr__`."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
