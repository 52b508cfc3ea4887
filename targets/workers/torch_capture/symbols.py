"""Python numbers that remember where they came from.

They are real ints and floats, so all code takes them. What the trace cannot follow, such as `range(n)` or `n ** 2`,
gives a plain number. The trace then differs from that of a call with another `n`, which is how the loss is noticed.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from typing import Any, Protocol

import torch

REAL_OPERATORS = ("add", "sub", "mul", "truediv")


class Origin(Protocol):
    def compute(self, name: str, operands: tuple[Any, ...], value: float) -> Any: ...


class Symbol:
    origin: Origin
    id: int

    def __neg__(self) -> Any:
        return traced("mul", operator.mul, self, -1)

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self


class Real(Symbol, float):
    pass


class Size(Symbol, int):
    pass


def traced(name: str, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if not isinstance(left, (int, float)) or not isinstance(right, (int, float)):
        return NotImplemented
    plain = [float(x) if isinstance(x, float) else int(x) for x in (left, right)]
    value = function(*plain)
    if isinstance(value, float) and name not in REAL_OPERATORS:
        return value
    symbols = [x for x in (left, right) if isinstance(x, Symbol)]
    operands = tuple(x if isinstance(x, Symbol) else number for x, number in zip((left, right), plain, strict=True))
    return symbols[0].origin.compute(name, operands, value)


def add_operator(name: str) -> None:
    function = getattr(operator, name)
    setattr(Symbol, f"__{name}__", lambda self, other: traced(name, function, self, other))
    setattr(Symbol, f"__r{name}__", lambda self, other: traced(name, function, other, self))


for operator_name in (*REAL_OPERATORS, "floordiv", "mod"):
    add_operator(operator_name)


def traced_builtins() -> dict[str, Any]:
    """Stand-ins for `len`, `min` and `max`, which would otherwise freeze a size or pick a branch."""
    plain_len = builtins.len

    def extremum(plain: Callable[..., Any]) -> Callable[..., Any]:
        def choose(*args: Any, **kwargs: Any) -> Any:
            kinds = set(map(type, args))
            if plain_len(args) == 2 and not kwargs and Size in kinds and kinds <= {Size, int}:
                return traced(plain.__name__, plain, *args)
            return plain(*args, **kwargs)

        return choose

    def length(value: Any) -> Any:
        return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() > 0 else plain_len(value)

    return {"len": length, "min": extremum(builtins.min), "max": extremum(builtins.max)}
