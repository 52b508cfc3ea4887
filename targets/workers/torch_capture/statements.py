"""Rewrites a model's main function with fewer statements, which are numbered in the order of their source.

What a dropped statement had assigned becomes an argument, with the value that it had.
"""

from __future__ import annotations

import ast
import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch_source import config, syntax
from torch_source.case_file import RecordedCall
from torch_source.objects import Restater
from torch_source.tensors import snapshot

from .python_case import PythonCase

BLOCKS = ("body", "orelse", "finalbody")
ON_ENTRY = 0  # In place of a line number.


def is_of_torch(function: types.FunctionType) -> bool:
    return function.__module__.startswith("torch.")


def main_function(model: Any) -> types.FunctionType | None:
    method = model.forward if isinstance(model, torch.nn.Module) else model
    function = inspect.unwrap(getattr(method, "__func__", method))
    return function if isinstance(function, types.FunctionType) and not is_of_torch(function) else None


def blocks_of(statement: ast.AST) -> list[list[ast.stmt]]:
    if not isinstance(statement, (ast.If, ast.For, ast.While, ast.With, ast.Try)):
        return []
    return [getattr(statement, field) for field in BLOCKS if hasattr(statement, field)]


def in_order(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from in_order(inner)


def size_of(block: list[ast.stmt]) -> int:
    return sum(1 for statement in block for _ in ast.walk(statement))


def reads_and_writes(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Of the statement itself, without those in its blocks."""
    nested = {id(node) for block in blocks_of(statement) for inner in block for node in ast.walk(inner)}
    names = [name for name in syntax.free_names(statement) if id(name) not in nested]
    updated = statement.target if isinstance(statement, ast.AugAssign) else None
    reads = {name.id for name in names if isinstance(name.ctx, ast.Load) or name is updated}
    writes = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return reads, writes | ({statement.name} if isinstance(statement, ast.FunctionDef) else set())


class Body:
    def __init__(self, model: Any) -> None:
        function = main_function(model)
        if function is None:
            raise syntax.NoSourceError("the model is PyTorch's own")
        self.function = function
        self.owner = model if isinstance(model, torch.nn.Module) else getattr(model, "__self__", None)
        node = syntax.function_node(function.__code__)
        self.parameters = [parameter.arg for parameter in syntax.parameters(node)]
        self.locals = syntax.bound_names(node)
        self.block: list[ast.stmt] = (
            node.body if isinstance(node.body, list) else [ast.Return(node.body, lineno=node.body.lineno)]
        )
        self.numbered = list(in_order(self.block))

    def outline(self) -> list[int]:
        """How many blocks each statement has."""
        return [sum(map(bool, blocks_of(statement))) for statement in self.numbered]

    def edited(self, block: list[ast.stmt], dropped: list[int], unwrapped: list[int]) -> list[ast.stmt]:
        """`unwrapped` is a statement and one of its blocks, which takes its place."""
        kept = []
        for statement in block:
            number = self.numbered.index(statement)
            for inner in filter(None, blocks_of(statement)):
                inner[:] = self.edited(inner, dropped, unwrapped) or [ast.Pass(lineno=statement.lineno)]
            if unwrapped[:1] == [number]:
                kept += list(filter(None, blocks_of(statement)))[unwrapped[1]]
            elif number not in dropped:
                kept.append(statement)
        return kept

    def arguments(self, block: list[ast.stmt]) -> dict[str, int]:
        """The variables that `block` reads before it assigns them, each with the line at which to take its value."""
        first_writes: dict[str, int] = {}
        for statement in self.numbered:
            first_writes = dict.fromkeys(reads_and_writes(statement)[1], statement.lineno) | first_writes
        needed: dict[str, int] = {}
        assigned: set[str] = set()
        for statement in in_order(block):
            reads, writes = reads_and_writes(statement)
            for name in sorted((reads & self.locals) - assigned):
                as_given = name in self.parameters and first_writes.get(name, statement.lineno) >= statement.lineno
                needed.setdefault(name, ON_ENTRY if as_given else statement.lineno)
            assigned |= writes
        return needed

    def unpack_owner(self, block: list[ast.stmt]) -> dict[str, Any]:
        """Turns `self.name` into a global if `self` is only read so, which leaves the rest of the object behind."""
        whole = ast.Module(block, [])
        this = self.parameters[0]
        uses = [name for name in syntax.free_names(whole) if name.id == this]
        reads = [x for x in ast.walk(whole) if isinstance(x, ast.Attribute) and x.value in uses]
        taken = self.locals | {name.id for name in syntax.free_names(whole)}
        if len(reads) < len(uses) or any(
            not isinstance(x.ctx, ast.Load) or x.attr in taken or not hasattr(self.owner, x.attr) for x in reads
        ):
            return {this: self.owner}
        attributes = {read.attr: getattr(self.owner, read.attr) for read in reads}
        for read in reads:
            vars(read)["id"], read.__class__ = read.attr, ast.Name  # type: ignore[assignment]
        return attributes

    def define(self, restater: Restater, dropped: list[int], unwrapped: list[int]) -> dict[str, int]:
        """Defines the edited function as `model`, and gives its arguments."""
        size = size_of(self.block)
        block = self.edited(self.block, dropped, unwrapped)
        cells = syntax.cells_of(self.function)
        if self.owner is not None:
            cells |= {name: types.CellType(value) for name, value in self.unpack_owner(block).items()}
            self.locals.remove(self.parameters[0])
        arguments = self.arguments(block)
        if not block or not isinstance(block[-1], ast.Return):
            unread: set[str] = set()
            for reads, writes in map(reads_and_writes, in_order(block)):
                unread = (unread - reads) | writes
            block.append(ast.parse(f"return {', '.join(sorted(unread))}").body[0])
        if size_of(block) >= size:
            raise ValueError("the edit leaves the function no smaller")
        node = ast.parse(f"def model({', '.join(arguments)}): pass").body[0]
        assert isinstance(node, ast.FunctionDef)
        node.body = block
        restater.link(node, list(syntax.free_names(node)), self.function.__globals__, cells)
        restater.finish()
        restater.top.statements.append(ast.unparse(ast.fix_missing_locations(node)))
        return arguments

    def record(self, case: PythonCase, arguments: dict[str, int]) -> list[RecordedCall]:
        """Runs the case, whose function is still the whole one. A variable that a call never reaches is None."""
        calls: list[RecordedCall] = []

        def on_call(frame: types.FrameType, event: str, argument: Any) -> Any:
            if frame.f_code is not self.function.__code__:
                return None
            waiting = dict(arguments)
            call = RecordedCall(dict.fromkeys(range(len(arguments))), config.contexts())
            calls.append(call)

            def on_line(frame: types.FrameType, event: str, argument: Any) -> Any:
                line = ON_ENTRY if event == "call" else frame.f_lineno
                due = [name for name in waiting if waiting[name] <= line and name in frame.f_locals]
                for name, value in snapshot({name: frame.f_locals[name] for name in due}).items():
                    call.arguments[list(arguments).index(name)] = value
                    del waiting[name]
                return on_line

            return on_line(frame, event, argument)

        sys.settrace(on_call)
        case.run_in_eager()
        sys.settrace(None)
        return calls
