from os import PathLike
from typing import Any

version: str

def check(
    file: str | PathLike[str],
    target: str,
    python: str,
    options: dict[str, str],
    timeout: float | None,
    programs: str | PathLike[str],
    /,
) -> dict[str, Any]: ...
