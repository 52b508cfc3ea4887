"""The framing of the protocol in docs/protocol.md, for the workers that are written in Python."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

Json = dict[str, Any]

PROTOCOL = 1


class UsageError(Exception):
    """The request is at fault, not the compiler."""


class Declined(Exception):
    """This release of the compiler lacks what the case asks for."""


def open_channel() -> BinaryIO:
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the compiler prints must not reach the protocol.
    faulthandler.enable()
    return out


def send(out: BinaryIO, header: Json, payload: bytes = b"") -> None:
    out.write(json.dumps({**header, "bytes": len(payload)}).encode() + b"\n" + payload)
    out.flush()


def greet(out: BinaryIO, compiler: str) -> None:
    send(out, {"protocol": PROTOCOL, "version": f"{compiler}, Python {sys.version.split()[0]}"})


def requests() -> Iterator[tuple[Json, bytes]]:
    for line in sys.stdin.buffer:
        header = json.loads(line)
        yield header, sys.stdin.buffer.read(header["bytes"])
