"""The worker for users' Python cases and `.pt2` exports: runs or traces each in a process of its own.

The fork keeps whatever a case sets or patches from the next case. This process itself runs no case, since OpenMP's
threads would not survive a fork. Its argument is that of torch_worker.py.
"""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch_capture.edits import outline, write_edited
from torch_capture.python_case import PythonCase
from torch_capture.traces import capture
from torch_support.cases import load
from torch_support.dynamo import has_compiled, reset_compiler
from torch_support.errors import describe
from torch_support.startup import after_fork, serve
from torch_support.values import DTYPES, encode
from wire import Json, fork, send, shell_status

# The exit status of a child that sent all its replies. Not 0, which a case that ends the process itself would give.
ANSWERED = 97


def comparable(value: Any) -> Any:
    """The same numbers in a form that the protocol has."""
    if not isinstance(value, torch.Tensor):
        return next(kind(value) for kind in (bool, int, float) if isinstance(value, kind))
    if value.layout != torch.strided:
        value = value.to_dense()
    if value.is_complex():
        value = torch.view_as_real(value.resolve_conj())
    if value.is_quantized:
        value = value.dequantize()
    if value.dtype not in DTYPES:
        value = value.to(torch.float32 if value.is_floating_point() else torch.int64)
    return value.resolve_neg()


def report(out: BinaryIO, values: list[Any], **header: Any) -> None:
    entries, payload = encode([comparable(value) for value in values])
    send(out, {"status": "ok", "values": entries, **header}, payload)


def used_compiler() -> bool:
    """False if the model silently ran in eager. Dynamo leaves data-dependent shapes to eager by design, though."""
    counters = torch._dynamo.utils.counters
    if torch._dynamo.config.suppress_errors and counters["frames"]["ok"] < counters["frames"]["total"]:
        return False
    by_design = re.compile("data.dependent|dynamic.?(output.?)?shape|nonzero", re.IGNORECASE)
    return has_compiled() or any(map(by_design.search, (*counters["graph_break"], *counters["unimplemented"])))


def configured(request: Json) -> PythonCase:
    """The command line's settings win over the case's, and the target picks the back end."""
    case = PythonCase.load(request["file"])
    case.options.update(load(request["source"]).options)
    case.options.pop("backend", None)
    return case


def run(request: Json, out: BinaryIO, backend: str) -> None:
    case = configured(request)
    calls = case.calls()
    function = case.model
    if backend:
        reset_compiler()
        # What one case compiled must not decide the verdict of the next. The folder goes with this worker's TMPDIR.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp()
        # Past its limit on recompiles Dynamo silently runs eager, which would look like a pass.
        torch._dynamo.config.cache_size_limit = max(torch._dynamo.config.cache_size_limit, len(calls))
        function = torch.compile(function, **{**case.options, "backend": eval(backend)})
    report(out, [len(calls)])  # Any error up to here, such as a bad option, is the case's own.
    for index, call in enumerate(calls):
        random_state = torch.get_rng_state()
        observed = case.observe(function, index, call)
        report(
            out,
            [value for _, value in observed],
            labels=[label for label, _ in observed],
            compiled=not backend or used_compiler(),
            random=not torch.equal(random_state, torch.get_rng_state()),
        )


def edit(case: PythonCase, change: Json, file: Path) -> None:
    if "outline" in change:
        file.write_text(json.dumps(outline(case)))
    else:
        write_edited(case, change, file)


def answer(request: Json, out: BinaryIO, compiles: bool) -> None:
    if child := fork():
        if (status := shell_status(child)) != ANSWERED:
            os._exit(status)
        report(out, [])  # Only now is it sure that the case will not die of a heap that it has corrupted.
        return
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        after_fork()
        if request["edit"]:
            edit(configured(request), json.loads(request["edit"]), Path(request["trace"]))
            report(out, [0])
        elif request["trace"]:
            capture(request["file"], request["trace"], request["probe"])
            report(out, [0])
        else:
            run(request, out, sys.argv[1] if compiles else "")
    except BaseException as error:
        send(out, describe(error))
    finally:
        os._exit(ANSWERED)


if __name__ == "__main__":
    serve(answer)
