"""The one namespace of a written case: fresh names, and the imports that give what can be imported."""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import keyword
import os
import re
import sys
from typing import Any

# What a case defines, and what the code around it in a repro does.
RESERVED = {"model", "calls", "options", "around", "backward", "backend", "index", "stack", "load", "restore"}
RESERVED |= {"observe", "tree_flatten", "exit_with_status"}
COMMON_MODULES = {"contextlib", "faulthandler", "importlib", "os", "pathlib", "runpy", "sys", "torch", "traceback"}


@functools.cache
def is_importable(module: str) -> bool:
    """By another process. A script and a case file are not."""
    package = module.partition(".")[0]
    if package.startswith("__") or module not in sys.modules:
        return False
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return any(finder.find_spec(package, None) is not None for finder in finders)


def public_homes(module: str) -> list[str]:
    """`torch`, `torch.nn` and so on for `torch.nn.modules.linear`."""
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


class Names:
    def __init__(self) -> None:
        self.taken = {*RESERVED, *dir(builtins), *keyword.kwlist, *COMMON_MODULES}
        self.imports = {"torch"}
        self.folders: list[str] = []

    def fresh(self, hint: str) -> str:
        stem = re.sub(r"\W+", "_", hint).strip("_")
        stem = stem if stem.isidentifier() else f"item{stem}"
        name, count = stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name

    def module(self, name: str) -> str:
        package = name.partition(".")[0]
        if package in self.taken - COMMON_MODULES - self.packages():
            self.imports.add("importlib")
            return f'importlib.import_module("{name}")'
        self.imports.add(name)
        self.taken.add(package)
        spec = importlib.machinery.PathFinder.find_spec(package)
        for place in (spec.submodule_search_locations or [spec.origin or ""]) if spec else ():
            folder = os.path.dirname(os.path.abspath(place))
            if not folder.startswith((sys.prefix, sys.base_prefix)) and folder not in self.folders:
                self.folders.append(folder)
        return name

    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.imports}

    def reference(self, value: Any) -> str | None:
        """The shortest name under which `value` can be imported."""
        module = getattr(value, "__module__", None)
        if not isinstance(module, str) or not is_importable(module):
            return None
        for home in public_homes(module):
            for name in (getattr(value, "__qualname__", ""), getattr(value, "__name__", "")):
                found = sys.modules.get(home)
                for part in str(name).split("."):
                    found = vars(found).get(part) if hasattr(found, "__dict__") else None
                    found = getattr(found, "__func__", found)
                if found is value:
                    return name if home == "builtins" else f"{self.module(home)}.{name}"
        return None

    def header(self) -> str:
        lines = [f"import {name}" for name in sorted(self.imports - {"sys"} if self.folders else self.imports)]
        if self.folders:
            lines[:0] = ["import sys", "", f"sys.path[:0] = {self.folders!r}", ""]
        return "\n".join(lines)
