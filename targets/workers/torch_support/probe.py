"""Experiments in a PyTorch worker: another back end, steps of the compiler skipped, and a record of what it did.

docs/protocol.md describes the options. Steps are skipped at the points where PyTorch asks its own bisector.
"""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from wire import Json

KINDS = {
    "decomposition": "decomposition",
    "pre_grad_passes": "pre-grad pass",
    "joint_graph_passes": "joint-graph pass",
    "post_grad_passes": "post-grad pass",
    "lowerings": "lowering",
}


def step_name(subsystem: str, described: str) -> str:
    """One name for every application of a step, in any graph."""
    if subsystem == "lowerings":  # Described by the node's name, such as `add_3`.
        return re.sub(r"_\d+$", "", described)
    op = re.search(r"op='(.*?)'", described)
    return op.group(1) if op else f"{subsystem}.{described}"


class Probe:
    def __init__(self, options: dict[str, str]) -> None:
        self.folder = Path(options["probe"]) if options["probe"] else None
        self.skipped = options.get("skip", "").split(",")

    def record(self, file: str, text: str) -> None:
        """At once, since the compiler may be about to die."""
        if self.folder:
            with open(self.folder / file, "a", encoding="utf-8") as out:
                out.write(text + "\n")

    def skips(self, backend: str, subsystem: str, describe: Callable[[], str] | None = None) -> bool:
        if subsystem not in KINDS or describe is None:
            return False
        name = step_name(subsystem, describe())
        self.record("steps", f"{KINDS[subsystem]} {name}")
        return name in self.skipped

    def patches(self) -> Iterator[Any]:
        def module(name: str) -> Any:
            with contextlib.suppress(ImportError):
                return importlib.import_module(name)

        lowering = module("torch._inductor.graph").GraphLowering
        if hasattr(lowering, "save_output_code"):
            yield mock.patch.object(lowering, "save_output_code", lambda code: self.record("output_code.py", code))
        if bisector := module("torch._inductor.compiler_bisector"):
            yield mock.patch.object(bisector.CompilerBisector, "disable_subsystem", self.skips)
            # This also keeps Inductor from its caches, where a graph would lie that was compiled with other steps.
            yield mock.patch.object(bisector.CompilerBisector, "bisection_enabled", True)


def compile_with(backend: str) -> Callable[..., Any]:
    """torch.compile, without what only Inductor takes."""
    original = torch.compile
    return lambda model, **given: original(model, **{**given, "backend": backend, "mode": None, "options": None})


@contextlib.contextmanager
def probing(request: Json) -> Iterator[None]:
    options = {} if request["baseline"] else request["options"]
    with contextlib.ExitStack() as stack:
        if "backend" in options:
            stack.enter_context(mock.patch.object(torch, "compile", compile_with(options["backend"])))
        if options.get("probe") or "skip" in options:
            for patch in Probe(options).patches():
                stack.enter_context(patch)
        yield
