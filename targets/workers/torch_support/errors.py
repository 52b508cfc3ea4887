"""An exception as the protocol reports it."""

from __future__ import annotations

import os
import re
import traceback

from wire import Declined, Json, UsageError

from torch_support.cases import CASE_FILE

STATUSES: dict[type, str] = {UsageError: "usage", Declined: "unsupported"}


def root_cause(error: BaseException) -> BaseException:
    """The error under the wrappers that each layer of torch.compile adds."""
    # A CppCompileError has g++'s diagnostics, and its cause only the command line.
    while type(error).__module__.startswith("torch.") and type(error).__name__ != "CppCompileError":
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
    if type(cause).__name__ == "FakeTensorObservedException":  # The op's own error is only quoted in it.
        compiler_error = re.search(r"\): got \w+\(['\"]([^\\]+?)(?:\\|['\"]\))", message)
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    lines = re.findall(rf'File "{re.escape(CASE_FILE)}", line (\d+)', text)
    return {
        "status": STATUSES.get(type(error), "error"),
        "type": type(cause).__name__,
        "message": compiler_error.group(1) if compiler_error else message.partition("\n")[0],
        "where": place_of(cause, text),
        "traceback": text,
        "line": int(lines[-1]) if lines else 0,
    }
