"""The worker of the PyTorch targets: runs Python cases and reports what each call did, as docs/protocol.md says."""

from __future__ import annotations

from itertools import repeat
from typing import BinaryIO

from torch_support.cases import load, observe_calls, state_of
from torch_support.dynamo import fallback, reset_compiler, within_budget
from torch_support.probe import probing
from torch_support.startup import serve
from torch_support.values import encode
from wire import Json, send


def answer(request: Json, out: BinaryIO, compiles: bool) -> None:
    if compiles:
        reset_compiler()
    with probing(request):
        case = load(request["source"], path=request.get("file"))
        calls = observe_calls(case, compiles)
        for observed, last in within_budget(calls, request["options"]) if compiles else zip(calls, repeat(False)):
            if request.get("omit_state") and (state := state_of(case.model)):
                observed[-len(state) :] = [tensor.new_empty(0) for tensor in state]
            values, payload = encode(observed)
            reason = fallback() if compiles and request["options"].get("export") != "true" else ""
            send(
                out,
                {"status": "ok", "values": values, "compiled": not reason, "message": reason, "last": last},
                payload,
            )


if __name__ == "__main__":
    serve(answer)
