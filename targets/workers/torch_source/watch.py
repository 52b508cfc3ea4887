"""Inside a user's script: saves what each compiled region is called with, for `shapefuzz capture`.

It judges nothing, and runs none of the script's code again. A region's folder has `case.py`, and `region.json` with
the `target` that replays it, when it was last `called`, and any `error` that kept it from being saved.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import config
from .case_file import RecordedCall, write_backend, write_case
from .objects import Restater, uncompiled
from .tensors import leaves, tensors_in

# So many different calls are saved before they run, in case that they kill the process.
CALLS_SAVED_AHEAD = 8
MAX_CALLS = 64


def graphs_compiled() -> int:
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def signature(model: Any, arguments: Any) -> str:
    """What guards look at."""
    described = [
        (name, (x.shape, x.dtype, x.requires_grad, x.layout == torch.strided and x.stride()))
        if isinstance(x, torch.Tensor)
        else (name, x)
        for name, x in leaves(arguments)
    ]
    return repr((described, config.contexts(), getattr(model, "training", None)))


def target_for(backend: Any, folder: Path) -> str:
    function = importlib.import_module("torch._dynamo.backends.registry").lookup_backend(backend)
    if isinstance(backend, str) and getattr(function, "__module__", "").startswith(("torch.", "functools")):
        return {"inductor": "inductor", "aot_eager": "aot_eager", "eager": "dynamo"}.get(backend, f"torch:{backend}")
    write_backend(folder / "backend.py", function)
    return ""


class Region:
    """What one `torch.compile` was given, and those of its calls that differ from the ones before."""

    def __init__(self, root: Path, model: Any, options: dict[str, Any]) -> None:
        self.root = root
        self.model = model
        self.backend = options.get("backend") or "inductor"
        self.options = {key: value for key, value in options.items() if key != "backend"}
        self.calls: list[RecordedCall] = []
        self.signatures: set[str] = set()
        self.latest: RecordedCall | None = None  # Unless it is among `calls`.
        self.unsaved = self.backward = False
        self.pid = os.getpid()
        self.status: dict[str, Any] = {"name": getattr(model, "__qualname__", type(model).__name__), "error": ""}

    @property
    def folder(self) -> Path:
        return self.root / f"{os.getpid()}-{id(self)}"

    def before(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.status["called"] = time.time()
        self.latest = RecordedCall.of(self.model, args, kwargs)
        self.graphs = graphs_compiled()
        if len(self.signatures) < CALLS_SAVED_AHEAD and signature(self.model, (args, kwargs)) not in self.signatures:
            self.signatures.add(signature(self.model, (args, kwargs)))
            self.keep_latest()
            self.save()

    def after(self, result: Any) -> None:
        if graphs_compiled() != self.graphs and len(self.calls) < MAX_CALLS:
            self.keep_latest()
        for output in () if self.backward else tensors_in(result):
            if output.grad_fn is not None:
                output.register_hook(lambda _: self.guarded(self.note_backward))

    def note_backward(self) -> None:
        if not self.backward:
            self.backward = True
            self.save()

    def keep_latest(self) -> None:
        if self.latest is not None:
            self.calls.append(self.latest)
            self.latest, self.unsaved = None, True

    def finish(self) -> None:
        """The last call may be what ended the script."""
        if "called" in self.status and os.getpid() == self.pid:
            self.keep_latest()
            self.save() if self.unsaved else self.save_status()

    def save(self) -> None:
        self.unsaved = False
        self.status["target"] = target_for(self.backend, self.folder)
        restater = Restater(self.folder)
        restater.define_model(self.model)
        write_case(self.folder / "case.py", restater, self.calls, self.options, self.backward)
        self.save_status()
        source = "".join(file.read_text(encoding="utf-8") for file in self.folder.glob("*.py"))
        for file in self.folder.glob("tensors/*"):
            if file.stem not in source:
                file.unlink()

    def save_status(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "region.json").write_text(json.dumps({**self.status, "python": sys.executable}))

    def guarded(self, step: Callable[..., None], *arguments: Any) -> None:
        """Trouble of ours must not change what the script does."""
        try:
            step(*arguments)
        except Exception as error:
            self.status["error"] = f"{type(error).__name__}: {error}"
            with contextlib.suppress(OSError):
                self.save_status()

    def watching(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        is_tracing = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._dynamo.is_compiling

        @functools.wraps(compiled)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if is_tracing():  # It is a part of another region.
                return compiled(*args, **kwargs)
            self.guarded(self.before, args, kwargs)
            try:
                result = compiled(*args, **kwargs)
            except BaseException:
                self.guarded(self.finish)  # The script may go on, or leave without running its exit handlers.
                raise
            self.guarded(self.after, result)
            return result

        atexit.register(self.guarded, self.finish)
        return watched


def install(root: Path) -> None:
    plain = torch.compile

    @functools.wraps(plain)
    def watching_compile(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(watching_compile, **options)
        compiled = plain(model, **options)
        is_module_method = getattr(model, "__name__", "") == "_call_impl"  # As `Module.compile` passes.
        is_internal = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.") and not is_module_method
        if compiled is model or is_internal or isinstance(model, type):
            return compiled
        region = Region(root, model.__self__ if is_module_method else uncompiled(model), options)
        if not isinstance(compiled, torch.nn.Module):
            return region.watching(compiled)
        vars(compiled)["forward"] = region.watching(compiled.forward)
        return compiled

    torch.compile = watching_compile
