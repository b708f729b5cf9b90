"""Packages that only some calls need."""

import importlib
from typing import Any

# By module: the package, and the extra of ours that brings it.
_SOURCES = {
    "tensorflow": ("tensorflow", "tensorflow"),
    "keras": ("keras", "tensorflow"),
    "ml_dtypes": ("ml_dtypes", "torch"),  # TensorFlow and JAX bring it themselves
    "torch": ("torch", "torch"),
    "pyarrow": ("pyarrow", "pandas"),
    "pandas": ("pandas", "pandas"),
}


def need(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        package, extra = _SOURCES[module]
        raise ModuleNotFoundError(
            f"{purpose} needs {package}, which is not installed.\n"
            f"Install tfshards, or its reader alone, with the [{extra}] extra. "
            f"Or run `pip install {package}`.",
            name=module,
        ) from None
