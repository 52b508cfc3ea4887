"""Dynamo's state between cases, and whether it compiled a case or silently left it to eager."""

from __future__ import annotations

import importlib
import re
import uuid
from collections.abc import Iterator
from typing import Any

import torch
from wire import UsageError

from torch_support.cases import CASE_FILE

Observed = list[Any]

# Our entry among Dynamo's counters, so that it is cleared and set aside with them.
SKIPPED = "shapefuzz_skipped"


def reset_compiler() -> None:
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    # A graph cached by an earlier case could stand in for the first call that a stale-cache bug needs. Under a new tag
    # a case finds only its own graphs, and still shares the built kernels.
    config = getattr(getattr(torch, "compiler", None), "config", None)
    if config and hasattr(config, "cache_key_tag"):
        config.cache_key_tag = uuid.uuid4().hex


def has_compiled() -> bool:
    return bool(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def within_budget(calls: Iterator[Observed], options: dict[str, str]) -> Iterator[tuple[Observed, bool]]:
    """The calls up to the one that uses up `max_compiles`, each with whether it is that one."""
    budget = options.get("max_compiles", "0")
    if not budget.isdecimal():
        raise UsageError(f"`max_compiles` must be a whole number, not `{budget}`")
    totals = set()
    for observed in calls:
        totals.add(torch._dynamo.utils.counters["stats"]["unique_graphs"])
        spent = len(totals - {0}) == int(budget) > 0
        yield observed, spent
        if spent:
            return


def count_skipped_frames() -> None:
    """Dynamo keeps no record that tells a frame which it gave up on from one which had nothing to compile."""
    translator = importlib.import_module("torch._dynamo.symbolic_convert").InstructionTranslator
    errors = torch._dynamo.exc
    trace = translator.run

    def run(self: Any) -> Any:
        try:
            return trace(self)
        except (errors.SkipFrame, errors.Unsupported, getattr(errors, "UserError", errors.Unsupported)):
            if self.f_code.co_filename.endswith(CASE_FILE) and not self.current_instruction.opname.startswith("RETURN"):
                torch._dynamo.utils.counters[SKIPPED]["frames"] += 1
            raise

    translator.run = run


def fallback() -> str:
    """Why some of the calls so far ran in eager, or empty. A graph break leaves one op to eager by design."""
    counters = torch._dynamo.utils.counters
    if any(re.search("(recompile|cache.size).limit", reason) for reason in counters["unimplemented"]):
        return "Dynamo reached its limit on recompiles"
    if counters[SKIPPED]:
        return "Dynamo skipped a frame"
    if torch._dynamo.config.suppress_errors and counters["frames"]["ok"] < counters["frames"]["total"]:
        return "Dynamo suppressed an error"
    return "" if has_compiled() else "Dynamo compiled no graph"
