"""Restates live objects as Python source that builds them again.

Like pickle it names what can be imported, and takes other objects apart with `__reduce_ex__`. A function or class that
cannot be imported, as in a script, is copied as source, along with what it uses from outside.
"""

from __future__ import annotations

import ast
import collections
import copyreg
import enum
import math
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils import parametrize

from . import syntax
from .names import Names, is_importable
from .tensors import dense_source, end_of, is_lasting, is_plain, memory_of

LINE_WIDTH = 100
LEFT_BY_COMPILE = ("_compiled_call_impl", "_is_torch_compile")
NEW_OBJECT = vars(copyreg)["__newobj__"]
BRACKETS: dict[type, tuple[str, str]] = {tuple: ("(", ")"), list: ("[", "]"), set: ("{", "}")}
COMPILE_DECORATOR = re.compile(r"((functools\.)?partial\()?(torch\.)?compile\b")
RESTORE = '''\
def restore(target, state):
    """Gives an object its attributes. Of a class it first makes one, without running the class's own __init__."""
    made = target.__new__(target) if isinstance(target, type) else target
    if isinstance(made, torch.nn.Module):
        torch.nn.Module.__init__(made)
    made.__setstate__(state) if hasattr(made, "__setstate__") else vars(made).update(state)
    return made'''


def bracketed(opening: str, items: Iterable[str], closing: str) -> str:
    listed = list(items)
    line = f"{opening}{', '.join(listed)}{',' if opening == '(' and len(listed) == 1 else ''}{closing}"
    if len(line) <= LINE_WIDTH and "\n" not in line:
        return line
    return "\n".join([opening, *("    " + item.replace("\n", "\n    ") + "," for item in listed), closing])


def uncompiled(value: Any) -> Any:
    """What was given to `torch.compile`. The case compiles it as a part of its model."""
    if isinstance(value, torch.nn.Module):
        return value._modules.get("_orig_mod", value)
    if isinstance(value, types.FunctionType) and not getattr(value, "_torchdynamo_disable", False):
        inner = getattr(value, "_torchdynamo_orig_callable", value)
        return value if inner is value else uncompiled(inner)
    return value


class Scope:
    """Statements, and the names that they give to objects and to memory."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.known: dict[Any, tuple[str, Any]] = {}  # The object is held, so that no other gets its id.


class Restater:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names = Names()
        self.top = self.scope = Scope()
        self.unfinished: dict[int, Callable[[], str]] = {}
        self.variables: dict[tuple[int, str], str] = {}
        self.unbound: dict[str, Any] = {}  # What the bodies of copied functions use, which can be bound after them.
        self.left_out: list[str] = []

    def source(self, value: Any, hint: str) -> str:
        """An expression, which holds once the statements so far have run. `hint` names the object if it needs that."""
        value = uncompiled(value)
        if (simple := self.simple(value, hint)) is not None:
            return simple
        if known := self.top.known.get(id(value)) or self.scope.known.get(id(value)):
            return known[0]
        if id(value) in self.unfinished:
            return self.unfinished[id(value)]()
        outer = self.scope
        if is_lasting(value) or isinstance(value, (type, types.FunctionType)):
            self.scope = self.top
        try:
            return self.build(value, hint)
        except (TypeError, RuntimeError, syntax.NoSourceError) as error:
            self.left_out.append(f"{hint}: {error}")
            return "None"
        finally:
            self.unfinished.pop(id(value), None)
            self.scope = outer

    def define_model(self, model: Any) -> None:
        self.unbound["model"] = model
        self.finish()

    def finish(self) -> None:
        while self.unbound:
            self.bind(next(iter(self.unbound)))

    def bind(self, name: str) -> None:
        outer, self.scope = self.scope, self.top
        text = self.source(self.unbound[name], name)
        if name in self.unbound:  # Unless the object's own statement has taken the name.
            del self.unbound[name]
            self.top.statements.append(f"{name} = {text}")
        self.scope = outer

    def simple(self, value: Any, hint: str) -> str | None:
        """Literals, containers, and what can be imported."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, int, float, complex, str, bytes, range, type(...)):
            return repr(value)
        if kind in (torch.dtype, torch.layout, torch.memory_format, torch.Size):
            return repr(value)
        if kind in BRACKETS and (value or kind is not set):
            opening, closing = BRACKETS[kind]
            return bracketed(opening, (self.source(item, hint) for item in value), closing)
        if kind in (dict, collections.OrderedDict):
            text = bracketed("{", self.entries(value, hint), "}")
            return text if kind is dict else f"{self.names.reference(kind)}({text})"
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return f"torch.ops.{value}"
        if isinstance(value, types.ModuleType):
            return self.names.module(value.__name__) if value.__name__ in sys.modules else None
        if isinstance(value, enum.Enum):
            return f"{self.source(kind, hint)}[{value.name!r}]"
        if isinstance(value, types.MethodType):
            owner = self.source(value.__self__, hint)
            if getattr(type(value.__self__), value.__name__, None) is value.__func__:
                return f"{owner}.{value.__name__}"
            return f"{self.names.module('types')}.MethodType({self.source(value.__func__, hint)}, {owner})"
        if kind is torch.device:
            return f'torch.device("{value}")'
        return None if isinstance(value, (type, torch.nn.Module)) else self.names.reference(value)

    def entries(self, mapping: Mapping[Any, Any], hint: str) -> list[str]:
        def hint_for(key: Any) -> str:
            if not isinstance(key, str) or key in ("_modules", "_parameters", "_buffers"):
                return hint
            return key if key.isidentifier() else f"{hint}_{key}"

        return [f"{self.source(key, hint)}: {self.source(item, hint_for(key))}" for key, item in mapping.items()]

    def build(self, value: Any, hint: str) -> str:
        if isinstance(value, type):
            return self.class_source(value)
        if isinstance(value, types.FunctionType):
            return self.function_source(value, hint)
        if is_plain(value):
            return self.tensor_source(value, hint)
        return self.object_source(value, hint)

    def name_for(self, value: Any, hint: str) -> str:
        """The name that copied code already calls it by, if there is one."""
        for name, waiting in self.unbound.items():
            if uncompiled(waiting) is value and self.scope is self.top:
                del self.unbound[name]
                return self.remember(value, name)
        return self.remember(value, self.names.fresh(hint))

    def remember(self, value: Any, name: str) -> str:
        self.scope.known[id(value)] = (name, value)
        return name

    def define(self, value: Any, hint: str, text: str) -> str:
        name = self.name_for(value, hint)
        self.scope.statements.append(f"{name} = {text}")
        return name

    def tensor_source(self, tensor: torch.Tensor, hint: str) -> str:
        memory = memory_of(tensor) if tensor.numel() else None
        stored = tensor.untyped_storage().nbytes() // tensor.element_size()
        base = self.top.known.get(memory) or self.scope.known.get(memory)
        is_whole = base is None and (memory is None or (tensor.is_contiguous() and tensor.numel() == stored))
        if is_whole:
            text = dense_source(tensor, self.folder)
        else:
            whole = tensor.detach().as_strided((max(stored, end_of(tensor)),), (1,), 0)
            text = base[0] + ".detach()" * base[1].requires_grad if base else dense_source(whole, self.folder)
            text += f".as_strided({list(tensor.shape)}, {list(tensor.stride())}, {tensor.storage_offset()})"
        if isinstance(tensor, torch.nn.Parameter):
            text = f"torch.nn.Parameter({text}{'' if tensor.requires_grad else ', requires_grad=False'})"
        elif tensor.requires_grad:
            text += ".requires_grad_()"
        name = self.define(tensor, hint, text)
        if memory is not None:
            self.scope.known.setdefault(memory, (name, tensor))
        if marks := {key: mark for key, mark in vars(tensor).items() if "dynamic" in key or "unbacked" in key}:
            self.scope.statements.append(f"vars({name}).update({self.source(marks, hint)})")  # Of `mark_dynamic`.
        return name

    def object_source(self, value: Any, hint: str) -> str:
        kind = type(value)
        maker, arguments, state, items, entries = take_apart(value)
        is_blank = maker is NEW_OBJECT and len(arguments) == 1
        if maker is NEW_OBJECT:
            kind = arguments[0]
            made = f"{self.source(kind, hint)}.__new__("
        else:
            made = f"{self.source(maker, hint)}("
        made = bracketed(made, (self.source(argument, hint) for argument in arguments), ")")
        self.unfinished[id(value)] = lambda: self.define(value, hint, made)  # For a part that refers back to it.

        state, slots = state if isinstance(state, tuple) and not hasattr(kind, "__setstate__") else (state, {})
        attributes = None if state is None else self.source(state, hint)
        if id(value) in self.scope.known:
            name = self.scope.known[id(value)][0]
            self.scope.statements.append(f"restore({name}, {attributes})")
        elif attributes is not None:
            name = self.define(value, hint, f"restore({self.source(kind, hint) if is_blank else made}, {attributes})")
        else:
            name = self.define(value, hint, made)

        steps = [f"object.__setattr__({name}, {key!r}, {self.source(item, key)})" for key, item in slots.items()]
        steps += [f"{name}.append({self.source(item, hint)})" for item in items or ()]
        steps += [f"{name}[{self.source(key, hint)}] = {self.source(item, hint)}" for key, item in entries or ()]
        if isinstance(value, torch.nn.Module) and parametrize.is_parametrized(value):
            steps += [f"torch.nn.utils.parametrize._inject_new_class({name})"]
            steps += [f"torch.nn.utils.parametrize._inject_property({name}, {key!r})" for key in value.parametrizations]
        self.scope.statements += steps
        return name

    def function_source(self, function: types.FunctionType, hint: str) -> str:
        if getattr(function, "_torchdynamo_disable", False):
            inner = self.source(vars(function)["_torchdynamo_orig_callable"], hint)
            return self.define(function, hint, f"{self.names.module('torch._dynamo')}.disable({inner})")
        node = syntax.function_node(function.__code__)
        name = self.name_for(function, hint if isinstance(node, ast.Lambda) else node.name)
        # Defaults were evaluated in a scope that is gone. Decorators are not part of this function, but wrap it.
        node.args.defaults = [syntax.expression(self.source(value, name)) for value in function.__defaults__ or ()]
        keywords = {key: self.source(value, key) for key, value in (function.__kwdefaults__ or {}).items()}
        node.args.kw_defaults = [
            syntax.expression(keywords[key.arg]) if key.arg in keywords else None for key in node.args.kwonlyargs
        ]
        if isinstance(node, ast.FunctionDef):
            node.name, node.decorator_list = name, []
        body = node.body if isinstance(node.body, list) else [node.body]
        uses = [use for part in body for use in syntax.free_names(part, frozenset(syntax.bound_names(node)))]
        self.link(node, uses, function.__globals__, syntax.cells_of(function))
        self.scope.statements.append(("" if isinstance(node, ast.FunctionDef) else f"{name} = ") + ast.unparse(node))
        return name

    def class_source(self, kind: type) -> str:
        if (name := self.names.reference(kind)) is not None:
            self.remember(kind, name)
        elif issubclass(kind, tuple) and not hasattr(kind, "__orig_bases__") and "_fields" in vars(kind):
            maker = f"{self.names.module('collections')}.namedtuple"
            name = self.define(kind, kind.__name__, f"{maker}({kind.__name__!r}, {vars(kind)['_fields']})")
        else:
            name = self.copy_class(kind)
        for key, member in vars(kind).items():  # What the script has patched.
            own = getattr(member, "__qualname__", "").startswith(f"{kind.__qualname__}.")
            if isinstance(member, types.FunctionType) and not own and not is_importable(member.__module__ or ""):
                self.scope.statements.append(f"{name}.{key} = {self.source(member, key)}")
        return name

    def copy_class(self, kind: type) -> str:
        node = syntax.class_node(kind)
        node.name = self.name_for(kind, kind.__name__)
        keeps_bases = "__orig_bases__" in vars(kind)  # As of a NamedTuple, which is a function.
        if not keeps_bases:
            node.bases = []
        cells = {key: cell for method in syntax.methods_of(kind) for key, cell in syntax.cells_of(method).items()}
        members = syntax.bound_names(node)
        own = [part for part in syntax.within_scope(node) if isinstance(part, ast.Name) and part.id in members]
        uses = [use for use in syntax.free_names(node) if use not in own]
        self.link(node, uses, vars(sys.modules[kind.__module__]), cells)
        if not keeps_bases:
            node.bases = [syntax.expression(self.source(base, "Base")) for base in kind.__bases__ if base is not object]
        self.scope.statements.append(ast.unparse(node))
        return node.name

    def link(self, node: ast.AST, uses: list[ast.Name], home: Mapping[str, Any], cells: Mapping[str, Any]) -> None:
        """Makes `uses`, which are free in `node`, name the same objects in the case as they do in their `home`."""
        for part in ast.walk(node):
            if isinstance(part, ast.FunctionDef):
                part.decorator_list = [x for x in part.decorator_list if not COMPILE_DECORATOR.match(ast.unparse(x))]
                part.returns = None
            elif isinstance(part, ast.arg):
                part.annotation = None
        remaining, early = set(map(id, ast.walk(node))), set(map(id, syntax.read_on_definition(node)))
        renamed = {}
        for use in uses:
            if id(use) in remaining and (use.id in cells or use.id in home) and use.id != "__class__":
                value = cells[use.id].cell_contents if use.id in cells else home[use.id]
                key = id(cells.get(use.id, home)), use.id
                use.id = renamed[key[1]] = self.variable(key, value, now=id(use) in early)
        for part in ast.walk(node):
            if isinstance(part, (ast.Global, ast.Nonlocal)) and renamed.keys() >= set(part.names):
                part.__class__, part.names = ast.Global, [renamed[name] for name in part.names]

    def variable(self, key: tuple[int, str], value: Any, now: bool) -> str:
        if isinstance(value, types.ModuleType) and value.__name__ == key[1]:
            return self.names.module(key[1])
        if (known := self.top.known.get(id(uncompiled(value)))) and known[0] == key[1]:
            return known[0]
        if key not in self.variables:
            self.variables[key] = self.names.fresh(key[1])
            self.unbound[self.variables[key]] = value
        name = self.variables[key]
        if (now or isinstance(value, types.ModuleType)) and name in self.unbound:
            self.bind(name)
        return name


def take_apart(value: Any) -> tuple[Any, ...]:
    """As `__reduce_ex__` does, less the attributes of a module that `Module.__init__` gives it anyway."""
    if not isinstance(value, torch.nn.Module):
        parts = value.__reduce_ex__(4)
        if isinstance(parts, str) or isinstance(value, torch.Tensor):
            raise TypeError(f"a {type(value).__name__} of this kind cannot be written as source")
        return (*parts, None, None, None)[:5]
    kind = parametrize.type_before_parametrizations(value)
    state = kind.__getstate__(value) if hasattr(kind, "__getstate__") else vars(value)
    blank = vars(torch.nn.Module())

    def is_set(key: str, item: Any) -> bool:
        return key not in LEFT_BY_COMPILE and (key not in blank or item != blank[key])

    return NEW_OBJECT, (kind,), {key: item for key, item in state.items() if is_set(key, item)}, None, None
