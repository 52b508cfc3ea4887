"""Builds the C++ kernels of many cases with one run of the C++ compiler, most of whose time goes to the same headers.

Each kernel keeps its text. Inductor's own loader builds the whole, so the flags, the precompiled header and the
conversion of arguments are those of a kernel that is built alone.
"""

from __future__ import annotations

import dataclasses
import importlib
import re
import threading
from collections.abc import Callable
from typing import Any

from torch_support.turns import give_way


@dataclasses.dataclass(eq=False)
class Kernel:
    argument_types: list[str]
    source: str
    settings: str  # Those that decide the flags. Only kernels that agree in them are built together.
    function: Callable[[int, int], None] | None = None
    number: int = 0  # By which `function` knows it.
    error: Exception | None = None

    def is_pending(self) -> bool:
        return self.function is None and self.error is None


def joined(kernels: list[Kernel]) -> str:
    """Inductor's binding calls `kernel`, which here picks one by its number and takes a tuple by its address."""
    texts, branches = [], []
    for number, kernel in enumerate(kernels):
        name = f"kernel_{number}"
        texts.append(f'#define kernel {name}\n#line 1 "{name}"\n{kernel.source}\n#undef kernel\n')
        types = (kind.replace("const ", "") for kind in kernel.argument_types)
        arguments = ", ".join(f"parse_arg<{kind}>(given, {position})" for position, kind in enumerate(types))
        branches.append(f"case {number}: return {name}({arguments});")
    choice = f"[](int64_t which, PyObject* given) {{ switch (which) {{ {' '.join(branches)} }} }}"
    return "".join(texts) + f'#line 1 "binding"\n#define kernel(number, address) {choice}(number, (PyObject*)address)\n'


def build(kernels: list[Kernel], announce: Callable[[], None]) -> None:
    """If the build fails it is split, until the error belongs to one kernel."""
    loader = importlib.import_module("torch._inductor.codecache").CppPythonBindingsCodeCache
    announce()
    try:
        function = loader.load_pybinding(["int64_t", "uintptr_t"], joined(kernels))
    except Exception as error:
        if len(kernels) == 1:
            kernels[0].error = error
            return
        named = {int(number) for number in re.findall(r"kernel_(\d+):\d+:\d+: error", str(error))}
        first = named if 0 < len(named) < len(kernels) else range(len(kernels) // 2)
        for side in (True, False):
            build([kernel for number, kernel in enumerate(kernels) if (number in first) == side], announce)
    else:
        for number, kernel in enumerate(kernels):
            kernel.function, kernel.number = function, number


class Kernels:
    """Stands in for Inductor's loader. A kernel is built only when it is called, and the other cases have caught up."""

    def __init__(self, announce_build: Callable[[], None]) -> None:
        self.announce_build = announce_build
        self.all: list[Kernel] = []
        self.own = threading.local()

    def begin_case(self, options: dict[str, str]) -> None:
        self.own.settings = options.get("inductor.cpp.simdlen", "")
        self.own.kernels = []

    def end_case(self) -> None:
        """A kernel that was never called must still compile."""
        for kernel in self.own.kernels:
            self.ready(kernel)

    def ready(self, kernel: Kernel) -> Callable[[int, int], None]:
        if kernel.is_pending():
            give_way()
        if kernel.is_pending():
            build([k for k in self.all if k.is_pending() and k.settings == kernel.settings], self.announce_build)
        if kernel.function is None:
            raise RuntimeError("the kernel does not build") from kernel.error
        return kernel.function

    def load(self, argument_types: list[str], source: str) -> Callable[..., None]:
        kernel = Kernel(argument_types, source, self.own.settings)
        self.all.append(kernel)
        self.own.kernels.append(kernel)

        def call(*arguments: Any) -> None:
            if len(arguments) != len(argument_types):
                raise RuntimeError(f"requires {len(argument_types)} args")
            self.ready(kernel)(kernel.number, id(arguments))

        return call
