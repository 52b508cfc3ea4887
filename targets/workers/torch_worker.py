"""The worker of the PyTorch targets: runs Python cases and reports what each call did.

It speaks the protocol of docs/protocol.md, needs only PyTorch, and runs on every release from 2.0 on.
The one argument is a Python expression for the back end, or empty to run without torch.compile.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import linecache
import logging
import os
import re
import struct
import sys
import traceback
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import torch
from wire import Json, UsageError, greet, open_channel, requests, send

CASE_FILE = "shapefuzz_case.py"
DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
SCALARS = {bool: ("bool", "<?"), int: ("i64", "<q"), float: ("f64", "<d")}


def encode(values: list[Any]) -> tuple[list[Json], bytes]:
    entries: list[Json] = []
    payload = bytearray()
    storages: dict[int, int] = {}
    for value in values:
        start = len(payload)
        entry: Json
        if isinstance(value, torch.Tensor):
            dense = value.detach().cpu().contiguous()
            payload += ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())
            storage = storages.setdefault(value.untyped_storage().data_ptr(), len(storages))
            entry = {"dtype": DTYPES[value.dtype], "shape": list(value.shape), "storage": storage}
        elif type(value) in SCALARS:
            dtype, layout = SCALARS[type(value)]
            payload += struct.pack(layout, value)
            entry = {"dtype": dtype}
        else:
            raise TypeError(f"the model returned a {type(value).__name__}")
        entries.append({**entry, "data": [start, len(payload)]})
    return entries, bytes(payload)


def root_cause(error: BaseException) -> BaseException:
    """The error under the wrappers that each layer of torch.compile adds."""
    while type(error).__module__.startswith("torch."):
        inner = getattr(error, "inner_exception", None) or error.__cause__
        if inner is None and type(error).__name__ in (
            "TorchRuntimeError",
            "InternalTorchDynamoError",
            "LoweringException",
        ):
            inner = error.__context__
        if inner is None:
            break
        error = inner
    # Dynamo's wrapper for an op that fails on fake tensors is a plain RuntimeError.
    return root_cause(error.__cause__) if error.__cause__ and "FakeTensor" in str(error) else error


def place_of(cause: BaseException, text: str) -> str:
    """Where the error was raised, in words that stay the same while the case shrinks."""
    frames = traceback.extract_tb(cause.__traceback__)
    if not frames:
        return ""
    file = re.sub(r"^[a-z0-9]{32,}\.py$", "generated code", os.path.basename(frames[-1].filename))
    # Errors from the C++ of different ops share their last Python frame, so the op tells them apart.
    op = re.search(
        r"(?:running|tensors:) call_(?:function|method) (?:<(?:built-in )?(?:function|method) )?([\w.]+)", text
    )
    return f"{file}:{frames[-1].name}" + (f" on {op.group(1)}" if op else "")


def describe(error: BaseException) -> Json:
    cause = root_cause(error)
    message = str(cause).strip()
    compiler_error = re.search(r"\berror: (.*)", message) if type(cause).__name__ == "CppCompileError" else None
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    lines = re.findall(rf'File "{re.escape(CASE_FILE)}", line (\d+)', text)
    return {
        "status": "usage" if isinstance(error, UsageError) else "error",
        "type": type(cause).__name__,
        "message": compiler_error.group(1) if compiler_error else message.partition("\n")[0],
        "where": place_of(cause, text),
        "traceback": text,
        "line": int(lines[-1]) if lines else 0,
    }


@contextlib.contextmanager
def restoring_config(options: dict[str, str]) -> Iterator[None]:
    """Undoes the settings that a case's source makes, so that the next case starts clean."""
    saved = []
    for key in (key for key in options if "." in key):
        package, *path, name = key.split(".")
        holder = importlib.import_module(f"torch._{package}.config")
        try:
            for part in path:
                holder = getattr(holder, part)
            saved.append((holder, name, getattr(holder, name)))
        except AttributeError:
            raise UsageError(f"PyTorch {torch.__version__} has no setting {key}") from None
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        for holder, name, value in saved:
            setattr(holder, name, value)


def load(source: str) -> types.ModuleType:
    module = sys.modules["shapefuzz_case"] = types.ModuleType("shapefuzz_case")
    linecache.cache[CASE_FILE] = (len(source), None, source.splitlines(keepends=True), CASE_FILE)
    exec(compile(source, CASE_FILE, "exec", dont_inherit=True), module.__dict__)
    return module


def state_of(model: Any) -> list[torch.Tensor]:
    """In the order of the graph, which numbers the state w0, w1, ..."""
    if not isinstance(model, torch.nn.Module):
        return []
    named = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    return [named[f"w{index}"] for index in range(len(named))]


def gradients(outputs: list[Any], inputs: list[Any]) -> list[torch.Tensor]:
    """Runs backward as ir/gradient/gradient.h describes, and takes the gradient of each input that requires one."""
    leaves = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad and x.is_leaf]
    live = [y for y in outputs if isinstance(y, torch.Tensor) and y.requires_grad]
    if leaves and live:
        torch.autograd.backward(live, [(torch.arange(y.numel()) % 3 + 1).to(y).reshape(y.shape) for y in live])
    found = [torch.zeros_like(x) if x.grad is None else x.grad for x in leaves]
    for x in leaves:
        x.grad = None
    return found


def reset_compiler() -> None:
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()


def has_compiled() -> bool:
    return bool(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def answer(request: Json, out: BinaryIO, compiles: bool) -> None:
    # Older releases build kernels with -ffast-math, and loading one makes this thread flush subnormals from then on.
    torch.set_flush_denormal(False)
    case = load(request["source"])
    function = case.model
    if compiles:
        reset_compiler()
        function = torch.compile(case.model, **case.options)
    for arguments in case.calls():
        result = function(*arguments)
        outputs = [] if result is None else list(result) if isinstance(result, (tuple, list)) else [result]
        inputs = [*arguments, *state_of(case.model)]
        values, payload = encode([*outputs, *gradients(outputs, inputs), *inputs])
        send(out, {"status": "ok", "values": values, "compiled": not compiles or has_compiled()}, payload)


def prepare(backend: str) -> None:
    """Fails now, rather than in every case, if the back end is missing or has no working tool chain."""
    # A pool of compile workers does not survive a fork, and 2.0 ignores the variable that turns it off.
    importlib.import_module("torch._inductor.config")
    torch._inductor.config.compile_threads = 1
    lookup = importlib.import_module("torch._dynamo.backends.registry").lookup_backend
    try:
        resolved = lookup(eval(backend))
    except Exception as error:
        raise UsageError(f"cannot load the back end {backend}: {str(error).strip()}") from None
    if resolved is lookup("inductor"):
        torch.compile(lambda x: x.sin() + 1)(torch.ones(40))


def serve(answer: Callable[[Json, BinaryIO, bool], None]) -> None:
    out = open_channel()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    backend = sys.argv[1]
    try:
        if backend:
            prepare(backend)
    except UsageError as error:
        send(out, describe(error))
        return
    greet(out, f"PyTorch {torch.__version__}")
    for request, _ in requests():
        try:
            with restoring_config(request["options"]):
                answer(request, out, bool(backend) and not request["baseline"])
        except Exception as error:
            send(out, describe(error))


if __name__ == "__main__":
    serve(answer)
