"""Records calls, and writes them with their model as the Python case that docs/python.md describes."""

from __future__ import annotations

import dataclasses
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import config
from .objects import RESTORE, Restater, Scope, bracketed
from .tensors import LOADER, snapshot


@dataclasses.dataclass
class RecordedCall:
    """The arguments by position or keyword, as they were before the call, and the modes that it ran in."""

    arguments: dict[int | str, Any]
    contexts: tuple[str, ...]
    training: bool | None = None

    @staticmethod
    def of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> RecordedCall:
        arguments: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        return RecordedCall(snapshot(arguments), config.contexts(), getattr(model, "training", None))


def calls_source(restater: Restater, calls: list[RecordedCall]) -> str:
    statements, listed = [], []
    for call in calls:
        scope = restater.scope = Scope()
        items = {
            key: restater.source(value, key if isinstance(key, str) else "x") for key, value in call.arguments.items()
        }
        statements += scope.statements
        if all(isinstance(key, int) for key in items):
            listed.append(bracketed("(", items.values(), ")"))
        else:
            listed.append(bracketed("{", (f"{key!r}: {text}" for key, text in items.items()), "}"))
    restater.scope = restater.top
    return "def calls():\n" + textwrap.indent("\n".join([*statements, bracketed("return [", listed, "]")]), "    ")


def around_source(restater: Restater, calls: list[RecordedCall]) -> str:
    lines = []
    for context in dict.fromkeys(context for call in calls for context in call.contexts):
        inside = [index for index, call in enumerate(calls) if context in call.contexts]
        entry = f"stack.enter_context({context})"
        lines += [entry] if len(inside) == len(calls) else [f"if index in {inside}:", f"    {entry}"]
    if len({call.training for call in calls}) > 1:
        lines.append(f"model.train(index in {[index for index, call in enumerate(calls) if call.training]})")
    if not lines:
        return ""
    lines = [f"stack = {restater.names.module('contextlib')}.ExitStack()", *lines, "return stack"]
    return "def around(index):\n" + textwrap.indent("\n".join(lines), "    ")


def write_source(restater: Restater, file: Path, last: list[str]) -> None:
    """The file appears whole or not at all, since the process may die at any moment."""
    restater.finish()
    spaced = [f"\n{text}\n" if re.match("def |class |@", text) else text for text in (*restater.top.statements, *last)]
    body = re.sub("\n{3,}", "\n\n", "\n".join(spaced)).strip()
    helpers = [text for use, text in (('load("', LOADER), ("restore(", RESTORE)) if use in body]
    if LOADER in helpers:
        restater.names.module("pathlib")
    notes = "".join(f"# None stands in for {' '.join(note.split())}\n" for note in restater.left_out)
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    partial.write_text("\n\n".join([notes + restater.names.header(), *helpers, body]) + "\n", encoding="utf-8")
    partial.rename(file)


def write_case(
    file: Path, restater: Restater, calls: list[RecordedCall], options: Mapping[str, Any], backward: bool
) -> None:
    """`restater` has defined `model`."""
    settings = config.global_modes()
    for (module, name), value in config.changed_settings().items():
        settings.append(f"{restater.names.module(module)}.{name} = {restater.source(value, name)}")
    restater.top.statements[:0] = settings
    last = [f"options = {restater.source(dict(options), 'option')}", f"backward = {backward}"]
    write_source(restater, file, [*last, calls_source(restater, calls), around_source(restater, calls)])


def write_backend(file: Path, backend: Any) -> None:
    restater = Restater(file.parent)
    write_source(restater, file, [f"backend = {restater.source(backend, 'compiler')}"])
