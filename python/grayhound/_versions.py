"""The check of an array library's version."""

import re
from types import ModuleType


def require_version(module: ModuleType, name: str, least: tuple[int, int]) -> None:
    if tuple(int(part) for part in re.findall(r"\d+", module.__version__)[:2]) < least:
        raise ImportError(
            f"grayhound: {name} must be {least[0]}.{least[1]} or later, not {module.__version__}; "
            "upgrade it, or pass a NumPy array"
        )
