"""Gives the arguments of a call the names of its parameters, by PyTorch's own signatures and schemas."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, NamedTuple

import torch

# Parameters that mean nothing to the values of a result.
INCIDENTAL = {
    "device",
    "layout",
    "pin_memory",
    "non_blocking",
    "requires_grad",
    "_stacklevel",
    "cudnn_enabled",
    "cudnn_enable",
    "half_to_float",
}
NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}


class Argument(NamedTuple):
    name: str
    value: Any
    by: str  # How `torch.ops` takes it: by "position" or "keyword", or not at all since it is the "default".


Reading = list[Argument]


def optional(name: str, value: Any, default: Any) -> Argument:
    if name == "unbiased":  # The older spelling of `var` and `std`.
        return Argument("correction", int(value), "keyword")
    is_default = type(value) is type(default) and value == default
    is_default |= name == "memory_format" and value is torch.preserve_format
    return Argument(name, value, "default" if is_default else "keyword")


def by_signature(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Reading:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    reading = []
    for name, parameter in bound.signature.parameters.items():
        value = bound.arguments[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            reading += [Argument(key, item, "keyword") for key, item in value.items()]
        elif parameter.kind is parameter.VAR_POSITIONAL:
            reading += [Argument("", item, "position") for item in value]
        elif parameter.default is parameter.empty:
            reading.append(Argument(name, value, "position"))
        else:
            reading.append(optional(name, value, parameter.default))
    return reading


def fits(value: Any, name: str, kind: str) -> bool:
    """Enough of the schema's types to tell overloads apart."""
    if kind.startswith("Optional["):
        return value is None or fits(value, name, kind[len("Optional[") : -1])
    if isinstance(value, (tuple, list)):
        return kind.startswith("List[")
    if isinstance(value, torch.Tensor):
        return kind == "Tensor" or (value.dim() == 0 and kind in ("int", "float", "number"))
    if isinstance(value, str) or kind == "str":
        return isinstance(value, str) and kind in ("str", "Device")
    if isinstance(value, torch.dtype):
        return "dtype" in name
    return value is not None and (kind != "bool" or isinstance(value, bool))


def by_schema(schema: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool) -> Reading | None:
    positional = [parameter for parameter in schema.arguments if not parameter.kwarg_only]
    if is_method:
        positional.sort(key=lambda parameter: parameter.name != "self")
    last = len(positional) - 1
    only_sizes = last == int(is_method) and str(positional[last].type) == "List[int]"
    if only_sizes and len(args) > last and not isinstance(args[last], (tuple, list)):
        args = (*args[:last], args[last:])  # As in `x.view(2, 3)`.
    if len(args) > len(positional):
        return None
    given = {parameter.name: value for parameter, value in zip(positional, args, strict=False)}
    names = {parameter.name for parameter in schema.arguments}
    for key, value in kwargs.items():
        given[key if key in names else {**NUMPY_NAMES, "input": "self"}.get(key, key)] = value
    if not given.keys() <= names:
        return None

    reading = []
    for parameter in schema.arguments:
        name, kind = parameter.name, str(parameter.type)
        has_default = parameter.has_default_value() or (name not in given and kind.startswith("Optional["))
        if name not in given and has_default:
            reading.append(Argument(name, parameter.default_value, "default"))
        elif name not in given or not fits(given[name], name, kind):
            return None
        elif has_default:
            reading.append(optional(name, given[name], parameter.default_value))
        else:
            by_keyword = parameter.kwarg_only or any(argument.by != "position" for argument in reading)
            reading.append(Argument(name, given[name], "keyword" if by_keyword else "position"))
    return reading


@functools.cache
def schemas_of(packet: Any) -> list[Any]:
    return [getattr(packet, overload)._schema for overload in packet.overloads()]


def readings(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool) -> list[Reading]:
    """One for each overload that takes the arguments, or else one without names."""
    kwargs = {key: value for key, value in kwargs.items() if key not in INCIDENTAL and key != "out"}
    found: list[Reading | None]
    if isinstance(inspect.unwrap(function), types.FunctionType):
        found = [by_signature(function, args, kwargs)]
    elif isinstance(function, torch._ops.OpOverload):
        found = [by_schema(function._schema, args, kwargs, False)]
    else:
        is_packet = isinstance(function, torch._ops.OpOverloadPacket)
        packet = function if is_packet else getattr(torch.ops.aten, name, None)
        schemas = schemas_of(packet) if isinstance(packet, torch._ops.OpOverloadPacket) else []
        found = [by_schema(schema, args, kwargs, is_method) for schema in schemas]
    unnamed = [Argument("", value, "position") for value in args]
    unnamed += [Argument(key, value, "keyword") for key, value in kwargs.items()]
    named = [[item for item in reading if item.name not in INCIDENTAL] for reading in found if reading is not None]
    return named or [unnamed]
