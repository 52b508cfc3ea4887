"""Records one call of a model as it runs in eager, on real tensors and without Dynamo.

A step is a call of PyTorch's as the user wrote it. Where PyTorch or an idiom implements that in Python, the step also
holds the steps inside it, for the case that no op record takes it whole.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import math
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, handle_torch_function, has_torch_function
from torch.utils._pytree import tree_map
from torch_source.config import autocast_dtype
from torch_source.tensors import leaves, tensors_in
from wire import Json

from .idioms import IDIOMS, INDEXING, op_name
from .python_case import Call, PythonCase, arguments_of
from .signatures import readings
from .values import Archive, Values

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

CASTS = {"to", "_to_copy", "type", "type_as", "bool", "byte", "char", "short", "int", "long"}
CASTS |= {"half", "bfloat16", "float", "double"}
LITERALS = {"tensor", "as_tensor", "asarray", "new_tensor"}
UNINITIALIZED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
ITEMS = {"item", "_local_scalar_dense"}
# These hand a tensor's values to Python, where the trace loses them.
ESCAPES = {"__bool__", "__int__", "__index__", "is_nonzero", "equal", "allclose"}
LOSSY_ESCAPES = {"__float__", "__array__", "numpy", "tolist"}
UNSEEN = {"backward", "grad", "register_hook", "__set__"}
MACHINERY = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


def traced_cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    if has_torch_function((pred,)):
        return handle_torch_function(traced_cond, (), pred, true_fn, false_fn, operands)
    return (true_fn if pred else false_fn)(*operands)


@functools.cache
def without_dispatch(function: Any) -> Any:
    """A copy of one of PyTorch's Python functions that runs its body rather than hand itself to the mode again."""
    names = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")
    scope = {**function.__globals__, **dict.fromkeys(names, lambda *_: False)}
    copy = types.FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def takes(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def name_of(function: Any) -> str:
    """As under `torch.ops`, such as `aten.add` or `aten.add.Tensor`."""
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return str(function)
    is_property = function.__name__ == "__get__"
    return f"aten.{getattr(function.__self__, '__name__', 'property') if is_property else function.__name__}"


def layout_of(tensor: torch.Tensor) -> Any:
    return tensor.shape, tensor.stride()


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def users_line() -> tuple[str, int, str]:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(MACHINERY):
        frame = frame.f_back
    assert frame is not None, "the worker's own script is outermost"
    return frame.f_code.co_filename, frame.f_lineno, linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()


class Tracer(Values, TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, archive: Archive, keeps_data: bool) -> None:
        Values.__init__(self, archive, keeps_data)
        TorchFunctionMode.__init__(self)
        self.entered: list[Any] = []
        self.escaped: list[int] = []
        self.sources: list[tuple[str, int, str]] = []
        self.draws = 0
        self.loss = ""

    def trace(self, case: PythonCase, call: Call) -> Json:
        modes = {"grad_enabled": torch.is_grad_enabled(), "autocast": self.operand(autocast_dtype())}
        self.backward = case.asks_for_backward(call)
        call = tree_map(self.argument, call[0]), tree_map(self.argument, call[1])
        for tensor in tensors_in(call):
            self.argument(tensor)
        given = {f"input {name}": self.find(value) for name, value in arguments_of(call)}
        with self:
            result = case.model(*call[0], **call[1])
        returned = [self.number_of(y) if isinstance(y, torch.Tensor) else self.find(y) for _, y in leaves(result)]
        labels = {
            f"output {name}": number for (name, _), number in zip(leaves(result, "result"), returned, strict=True)
        }
        given.update({f"input {name}": self.find(tensor) for named in case.state() for name, tensor in named})
        program = {
            **modes,
            "values": self.declared,
            "steps": self.steps,
            "outputs": [number for number in returned if number is not None],
            "labels": {label: number for label, number in {**labels, **given}.items() if number is not None},
            "escaped": self.escaped,
        }
        self.steps, self.tensors = [], {}  # A size that the model kept must add nothing to this trace.
        self.declared, seen, self.seen = [], self.seen, []
        return {"program": program, "seen": seen, "sources": self.sources, "loss": self.loss}

    def argument(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and self.find(value) is None:
            self.add(value, "argument")
        return self.symbol(value, "argument") if type(value) in (int, float) else value

    def __torch_function__(self, function: Any, kinds: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        name = name_of(function).split(".")[1]
        if name in ("cond", "traced_cond"):
            return self.branch(*args, **kwargs)
        if name in ("shape", "size", "sym_size", "numel", "nelement", "sym_numel", "__len__"):
            return self.measure(name, *args, **kwargs)
        if name in UNSEEN:
            self.loss = f"the trace cannot follow `{name}`"
            return function(*args, **kwargs)

        if isinstance(function, types.FunctionType) and name not in (*INDEXING, *LOSSY_ESCAPES):
            body = without_dispatch(function)
        else:
            body = IDIOMS.get(name)
        if body is not None and body not in self.entered and takes(body, args, kwargs):
            result = self.descend(function, body, args, kwargs)
            if result is not NotImplemented:
                return result
        return self.leaf(function, name, args, kwargs)

    def measure(self, name: str, input: torch.Tensor, dim: int | None = None) -> Any:
        def length(axis: int) -> Any:
            value = input.shape[axis]
            return self.compute("size", (input, int(axis) % input.dim()), value)

        if name == "__len__":
            return len(input)
        if dim is not None:
            return length(dim)
        lengths = [length(axis) for axis in range(input.dim())]
        return math.prod(lengths) if name in ("numel", "nelement", "sym_numel") else torch.Size(lengths)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[Json]]:
        outer, self.steps = self.steps, []
        try:
            with self:
                yield self.steps
        finally:
            self.steps = outer

    def descend(self, function: Any, body: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
        for tensor in tensors_in((args, kwargs)):
            self.number_of(tensor)
        first, draws = len(self.declared), self.draws
        self.entered.append(body)
        try:
            with self.collecting() as inner:
                result = body(*args, **kwargs)
        finally:
            self.entered.pop()
        results = [self.find(value) for _, value in leaves(result)]
        all_new = results and all(number is not None and number >= first for number in results)
        if all_new and draws == self.draws and kwargs.get("out") is None:
            self.steps.append({**self.step(function, args, kwargs), "results": results, "inner": inner})
        else:
            self.steps += inner
        return result

    def leaf(self, function: Any, name: str, args: Args, kwargs: Kwargs) -> Any:
        operands = tensors_in((args, kwargs))
        for tensor in operands:
            self.number_of(tensor)
        before = [(version_of(tensor), layout_of(tensor)) for tensor in operands]
        random_state = torch.get_rng_state()
        result = function(*args, **kwargs)

        written = [x for x, (version, _) in zip(operands, before, strict=True) if version_of(x) != version]
        in_place = op_name(name).endswith("_") and not op_name(name).endswith("__") and name != "requires_grad_"
        written += operands[:1] if in_place else []
        for tensor in written:
            self.note_write(tensor)
        reshaped = [x for x, (_, layout) in zip(operands, before, strict=True) if layout_of(x) != layout]
        fresh = [tensor for tensor in tensors_in(result) if self.find(tensor) is None]
        drew = kwargs.get("generator") is not None or not torch.equal(random_state, torch.get_rng_state())

        if drew or name in UNINITIALIZED:
            self.draw(fresh, written[:1])
        elif name in ITEMS:
            return self.item(function, args[0], result)
        elif name in ESCAPES or name in LOSSY_ESCAPES:
            self.escape(operands, lossy=name in LOSSY_ESCAPES)
        elif name in LITERALS and fresh:
            self.literal(result, kwargs.get("data", args[name == "new_tensor"] if args else None))
        elif name in CASTS and fresh:
            self.cast(args[0], result)
        elif reshaped:  # As by `t_()` or a resized `out`: from here on the tensor stands for a new value.
            step = self.step(function, args, kwargs)
            step.update(name=step["name"].rstrip("_"), out=[])
            self.steps.append({**step, "results": [self.add(tensor) for tensor in reshaped]})
        elif fresh or written:
            step = self.step(function, args, kwargs)
            self.steps.append({**step, "results": [self.add(y) for y in (tensors_in(result) if fresh else ())]})
        return result

    def step(self, function: Any, args: Args, kwargs: Kwargs) -> Json:
        qualified = name_of(function)
        space, name, *_ = qualified.split(".")
        is_method = getattr(function, "__qualname__", "").partition(".")[0] in ("Tensor", "TensorBase", "_TensorBase")
        learns = self.backward and any(tensor.requires_grad for tensor in tensors_in((args, kwargs)))
        self.sources.append(users_line())
        return {
            "source": len(self.sources),
            "name": op_name(name) if space == "aten" else qualified,
            "opaque": f"aten.{op_name(name)}" if name.startswith("__") else qualified,
            "spelling": "symbol" if name.startswith("__") else "method" if is_method else "function",
            "readings": [
                [{"name": item.name, "value": self.operand(item.value), "by": item.by} for item in reading]
                for reading in readings(
                    function, op_name(name) if name.startswith("__") else name, args, kwargs, is_method
                )
            ],
            "out": [self.number_of(tensor) for tensor in tensors_in(kwargs.get("out"))],
            "detached": learns and not torch.is_grad_enabled(),
        }

    def record(self, function: Any, args: Args, result: torch.Tensor | None) -> None:
        step = self.step(function, args, {})
        self.steps.append({**step, "results": [] if result is None else [self.add(result)]})

    def copy_of(self, tensor: torch.Tensor, role: str) -> torch.Tensor:
        """An input or constant with the present contents of `tensor`, which the model may go on to change."""
        copy = tensor.detach().clone()
        self.add(copy, role)
        return copy

    def draw(self, fresh: list[torch.Tensor], written: list[torch.Tensor]) -> None:
        self.draws += 1
        for tensor in fresh:
            self.record(torch.clone, (self.copy_of(tensor, "draw"),), tensor)
        for tensor in written:
            self.record(torch.Tensor.copy_, (tensor, self.copy_of(tensor, "draw")), None)

    def literal(self, result: torch.Tensor, data: Any) -> None:
        if isinstance(data, torch.Tensor):
            self.cast(data, result)
        elif self.find(data) is not None:
            step = self.step(torch.full, ((), data), {"dtype": result.dtype})
            self.steps.append({**step, "results": [self.add(result)]})
        else:
            self.escape(tensors_in(data), lossy=True)
            self.record(torch.clone, (self.copy_of(result, "literal"),), result)

    def cast(self, source: torch.Tensor, result: torch.Tensor) -> None:
        if result.dtype == source.dtype:
            self.record(torch.clone, (source,), result)
        else:
            self.record(torch.ops.aten.to.dtype, (source, result.dtype), result)

    def item(self, function: Any, tensor: torch.Tensor, value: Any) -> Any:
        self.escape([tensor], lossy=True)
        if type(value) not in (int, float):
            return value
        step = {**self.step(function, (tensor,), {}), "name": "item"}
        symbol = self.symbol(value)
        self.steps.append({**step, "results": [symbol.id]})
        return symbol

    def escape(self, tensors: list[torch.Tensor], lossy: bool) -> None:
        self.escaped += [self.number_of(tensor) for tensor in tensors]
        if lossy and any(x.is_floating_point() and self.archive.identity(x) in self.archive.computed for x in tensors):
            self.loss = "Python reads floats that the model computed"

    def branch(self, pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
        """`torch.cond`, whose branches are pure, so that both can run."""
        condition = self.operand(pred)
        regions, results = [], []
        for function, taken in ((true_fn, bool(pred)), (false_fn, not pred)):
            try:
                with self.collecting() as steps:
                    results.append(function(*operands))
            except Exception:
                if taken:
                    raise
                with self:  # The other branch cannot run on this data, so the call stays without it.
                    return (true_fn if pred else false_fn)(*operands)
            regions.append({"steps": steps, "outputs": [self.number_of(y) for y in tensors_in(results[-1])]})
        result = tree_map(lambda y: y.clone() if isinstance(y, torch.Tensor) else y, results[0 if pred else 1])
        numbers = [self.add(tensor) for tensor in tensors_in(result)]
        self.steps.append({"condition": condition, "regions": regions, "results": numbers})
        return result
