"""Writes a smaller Python case from a larger one. driver/python_reduction.cpp decides which edits to try.

An edit is JSON with at most one of these members. With none, the case is only restated.
- `calls`: the indices of the calls to keep.
- `part`: the name of a submodule or a function, which becomes the model, with the arguments that it got.
- `drop`: the numbers of statements. `unwrap`: the number of one, and that of the block which replaces it.
"""

from __future__ import annotations

import types
from pathlib import Path
from typing import Any

import torch
from torch_source import syntax
from torch_source.case_file import RecordedCall, write_case
from torch_source.objects import Restater
from wire import Json

from .python_case import PythonCase
from .statements import Body, is_of_torch, main_function


def parts_of(model: Any) -> dict[str, Any]:
    """The modules and functions that the model may call directly."""
    parts: dict[str, Any] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, (torch.nn.ModuleList, torch.nn.ModuleDict)):
            for key, child in value.named_children():
                add(f"{name}.{key}", child)
        elif isinstance(value, torch.nn.Module) and value is not model:
            parts[name] = value

    owner = getattr(model, "__self__", model)
    for name, child in owner.named_children() if isinstance(owner, torch.nn.Module) else ():
        add(name, child)
    if function := main_function(model):
        for name in function.__code__.co_names:
            value = function.__globals__.get(name)
            add(name, value)
            if isinstance(value, types.FunctionType) and value is not function and not is_of_torch(value):
                parts[name] = value
    return parts


def outline(case: PythonCase) -> Json:
    """What the edits of this case can name."""
    try:
        statements = Body(case.model).outline()
    except syntax.NoSourceError:
        statements = []
    return {"calls": len(case.calls()), "parts": list(parts_of(case.model)), "statements": statements}


def calls_of_part(case: PythonCase, name: str) -> list[RecordedCall]:
    part, calls = parts_of(case.model)[name], []

    def note(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        calls.append(RecordedCall.of(part, args, kwargs))

    def spy(*args: Any, **kwargs: Any) -> Any:
        note(args, kwargs)
        return part(*args, **kwargs)

    if isinstance(part, torch.nn.Module):
        part.register_forward_pre_hook(lambda _, args, kwargs: note(args, kwargs), with_kwargs=True, prepend=True)
    elif caller := main_function(case.model):
        caller.__globals__[name] = spy
    case.run_in_eager()
    return calls


def own_calls(case: PythonCase, kept: list[int] | None) -> list[RecordedCall]:
    calls = []
    for index, call in enumerate(case.calls()):
        if kept is None or index in kept:
            with case.around(index):
                calls.append(RecordedCall.of(case.model, *call))
    return calls


def write_edited(case: PythonCase, edit: Json, file: Path) -> None:
    """A model is restated before the case runs, which may change it."""
    restater = Restater(file.parent)
    backward = any(map(case.asks_for_backward, case.calls()))
    if "drop" in edit or "unwrap" in edit:
        body = Body(case.model)
        calls = body.record(case, body.define(restater, edit.get("drop", []), edit.get("unwrap", [])))
    elif "part" in edit:
        restater.define_model(parts_of(case.model)[edit["part"]])
        calls = calls_of_part(case, edit["part"])
    else:
        calls = own_calls(case, edit.get("calls"))
        restater.define_model(case.model)
    if not calls:
        raise ValueError("the edit leaves no call")
    write_case(file, restater, calls, case.options, backward)
