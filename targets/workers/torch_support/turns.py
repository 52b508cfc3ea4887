"""Several cases in one process, each on a thread of its own, of which only one runs at a time.

A case gives up its turn in the middle of a compiled call, with all of PyTorch's frames on its stack. Most of what those
have set belongs to the thread. The rest is put aside until the case's next turn.
"""

from __future__ import annotations

import collections
import importlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

CONFIGS = ["torch._dynamo.config", "torch._functorch.config", "torch._inductor.config", "torch.compiler.config"]
VARIABLES = {
    "torch._dynamo.pgo": ["_CODE_STATE", "_INIT_CODE_STATE"],  # The sizes seen so far, for automatic dynamic shapes.
    "torch.utils._python_dispatch": [
        "_is_in_torch_dispatch_mode",
        "_is_in_non_infra_torch_dispatch_mode",
        "_is_in_any_mode_without_ignore_compile_internals",
    ],
}


def shared_places() -> Iterator[tuple[Any, str]]:
    for config in map(importlib.import_module, CONFIGS):
        # In the newest releases these belong to the thread already.
        yield from ((entry, "user_override") for entry in config._config.values())
    for name, variables in VARIABLES.items():
        module = importlib.import_module(name)
        yield from ((module, variable) for variable in variables if hasattr(module, variable))


class SharedState:
    """What the process holds now, and a case would change."""

    def __init__(self) -> None:
        self.values = [(holder, name, getattr(holder, name)) for holder, name in shared_places()]
        self.counters = {name: counter.copy() for name, counter in torch._dynamo.utils.counters.items()}

    def restore(self) -> None:
        for holder, name, value in self.values:
            setattr(holder, name, value)
        for config in map(importlib.import_module, CONFIGS):
            vars(config)["_is_dirty"] = True  # Its hash is remembered.
        torch._dynamo.utils.counters.clear()
        torch._dynamo.utils.counters.update({name: counter.copy() for name, counter in self.counters.items()})


class Turn(threading.Thread):
    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self.work = work
        self.state = SharedState()
        self.resumed = threading.Semaphore(0)
        self.paused = threading.Semaphore(0)
        self.finished = False

    def run(self) -> None:
        self.resumed.acquire()
        try:
            self.work()
        finally:
            self.finished = True
            self.paused.release()

    def take(self) -> None:
        self.state.restore()
        self.resumed.release()
        self.paused.acquire()
        self.state = SharedState()


def give_way() -> None:
    """Returns once each of the other cases has had a turn, or at once inside a compile, which holds Dynamo's lock."""
    turn = threading.current_thread()
    if isinstance(turn, Turn) and torch._guards.CompileContext.try_get() is None:
        turn.paused.release()
        turn.resumed.acquire()


def take_turns(works: list[Callable[[], None]], announce: Callable[[int], None]) -> None:
    before = SharedState()
    queue = collections.deque(enumerate(map(Turn, works)))
    for _, turn in queue:
        turn.start()
    while queue:
        index, turn = queue.popleft()
        announce(index)
        turn.take()
        if turn.finished:
            turn.join()
        else:
            queue.append((index, turn))
    before.restore()
