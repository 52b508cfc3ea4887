"""Traces every call of a Python case, and writes the files that targets/capture/translation.h describes."""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import sys
from typing import Any

import torch
from torch.utils._pytree import tree_map
from torch_source.config import settings
from torch_source.tensors import tensors_in
from wire import Json

from .idioms import expose_indexing
from .python_case import Call, PythonCase
from .symbols import traced_builtins
from .tracer import Tracer, traced_cond
from .values import Archive

MAX_PROBES = 4
COND_HOMES = ("torch", "torch._higher_order_ops", "functorch.experimental.control_flow")


def options_of(case: PythonCase, defaults: dict[str, Any]) -> dict[str, str]:
    options = {key: value for key, value in settings().items() if value != defaults.get(key, value)}
    options.update({f"inductor.{key}": value for key, value in (case.options.get("options") or {}).items()})
    options.update(case.options)
    return {key: str(value) for key, value in options.items() if isinstance(value, (int, float, str))}


def doubled(call: Call, size: int) -> Call:
    """The call with its data repeated along every axis of length `size`."""

    def grow(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        repeats = [2 if length == size else 1 for length in value.shape]
        return value.detach().repeat(repeats).requires_grad_(value.requires_grad)

    return tree_map(grow, call[0]), tree_map(grow, call[1])


def probes(case: PythonCase, calls: list[Call], archive: Archive) -> list[Json]:
    """Replays the last call at a second value of each size that the calls do not vary."""
    sizes = [{length for tensor in tensors_in(call) for length in tensor.shape if length > 1} for call in calls]
    traces = []
    for size in sorted(set.intersection(*sizes))[:MAX_PROBES] if sizes else ():
        # If the model does not take the other size, the size stays literal.
        with contextlib.suppress(Exception), case.around(len(calls) - 1):
            traces.append(Tracer(archive, keeps_data=False).trace(case, doubled(calls[-1], size)))
    return traces


def capture(path: str, folder: str, probe: bool) -> None:
    """Patches PyTorch for good, so it needs a process of its own."""
    defaults = settings()
    for home in map(sys.modules.get, COND_HOMES):
        if callable(getattr(home, "cond", None)):
            vars(home)["cond"] = traced_cond  # The real one calls torch.compile.
    case = PythonCase.load(path)
    options = options_of(case, defaults)
    calls = case.calls()
    expose_indexing()
    vars(builtins).update(traced_builtins())
    archive = Archive()
    traces = []
    for index, call in enumerate(calls):
        with case.around(index):
            traces.append(Tracer(archive, keeps_data=True).trace(case, call))
    archive.save(os.path.join(folder, "trace.safetensors"))
    document = {"options": options, "calls": traces, "probes": probes(case, calls, archive) if probe else []}
    with open(os.path.join(folder, "trace.json"), "w") as file:
        json.dump(document, file)
