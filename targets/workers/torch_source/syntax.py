"""Finds the source of functions and classes, and the names in it that come from outside."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
import types
from collections.abc import Iterator
from typing import Any

Function = ast.FunctionDef | ast.Lambda
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)


class NoSourceError(Exception):
    pass


def nodes_of(file: str) -> Iterator[ast.AST]:
    return ast.walk(ast.parse("".join(linecache.getlines(file))))


def parameters(function: Function) -> list[ast.arg]:
    listed = function.args
    return [*listed.posonlyargs, *listed.args, *listed.kwonlyargs, *filter(None, (listed.vararg, listed.kwarg))]


def function_node(code: types.CodeType) -> Function:
    def matches(node: ast.AST) -> bool:
        if isinstance(node, ast.FunctionDef):
            return node.name == code.co_name and code.co_firstlineno in (
                node.lineno,
                *(x.lineno for x in node.decorator_list),
            )
        return isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and node.lineno == code.co_firstlineno

    def likeness(node: Function) -> int:
        """Tells apart the lambdas of one line."""
        words = {getattr(part, key, None) for part in ast.walk(node) for key in ("id", "attr", "arg")}
        words |= {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
        return -len(words ^ {*code.co_names, *code.co_varnames, *code.co_freevars, *code.co_consts})

    found = [node for node in nodes_of(code.co_filename) if isinstance(node, Function) and matches(node)]
    if not found:
        raise NoSourceError(f"the source of `{code.co_name}` is not in {code.co_filename}")
    return max(found, key=likeness)


def methods_of(kind: type) -> list[types.FunctionType]:
    """Those that its own source defines."""
    members = [getattr(member, "__func__", getattr(member, "fget", member)) for member in vars(kind).values()]
    functions = [inspect.unwrap(member) for member in members if isinstance(member, types.FunctionType)]
    return [function for function in functions if function.__qualname__.startswith(f"{kind.__qualname__}.")]


def class_node(kind: type) -> ast.ClassDef:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    lines = [method.__code__.co_firstlineno for method in methods_of(kind)]
    found = [node for node in nodes_of(file) if isinstance(node, ast.ClassDef) and node.name == kind.__name__]
    if not found:
        raise NoSourceError(f"the source of the class `{kind.__qualname__}` cannot be found")
    return max(found, key=lambda node: sum(node.lineno <= line <= (node.end_lineno or 0) for line in lines))


def within_scope(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, SCOPES):
            yield from within_scope(child)


def bound_names(scope: ast.AST) -> set[str]:
    bound: set[str] = set()
    declared: set[str] = set()
    for node in within_scope(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler)) and node.name:
            bound.add(node.name)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            declared.update(node.names)
    return bound - declared


def free_names(node: ast.AST, bound: frozenset[str] = frozenset()) -> Iterator[ast.Name]:
    """The uses of names that no function or comprehension within `node` binds."""
    if isinstance(node, ast.Name) and node.id not in bound:
        yield node
    if isinstance(node, SCOPES) and not isinstance(node, ast.ClassDef):
        bound |= bound_names(node)
    for child in ast.iter_child_nodes(node):
        yield from free_names(child, bound)


def read_on_definition(node: ast.AST) -> Iterator[ast.Name]:
    """The names that must be bound before the statement runs, unlike those in the bodies of its functions."""
    if isinstance(node, ast.Name):
        yield node
    for field, value in ast.iter_fields(node):
        if field != "body" or not isinstance(node, Function):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from read_on_definition(child)


def cells_of(function: types.FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
