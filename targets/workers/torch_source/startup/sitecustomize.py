"""Python runs this before a script whose PYTHONPATH starts with this folder. It waits for the import of PyTorch."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import pathlib
import sys
from typing import Any

HERE = pathlib.Path(__file__).parent


class TorchFinder:
    """The script imports PyTorch itself, since what it sets up before that can matter."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if not isinstance(finder, TorchFinder))
        spec: Any = next(filter(None, others), None)
        if spec is not None:
            spec.loader.exec_module = functools.partial(load_and_watch, spec.loader.exec_module)
        return spec


def load_and_watch(load: Any, module: Any) -> None:
    load(module)
    sys.path.append(str(HERE.parents[1]))
    importlib.import_module("torch_source.watch").install(pathlib.Path(os.environ["SHAPEFUZZ_REGIONS"]))
    sys.path.pop()


def run_shadowed_customization() -> None:
    spec = importlib.machinery.PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != str(HERE)])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, TorchFinder())
run_shadowed_customization()
