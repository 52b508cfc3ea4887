"""A differential fuzzer and repro minimizer for tensor compilers."""

from __future__ import annotations

import dataclasses
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from . import _native

__all__ = ["Result", "Verdict", "check"]
__version__ = _native.version

Verdict = Literal["pass", "wrong", "crash", "hang", "unsupported", "invalid", "inconclusive"]
_Calls = Iterable[tuple[Any, ...] | dict[str, Any]]

# The worker is another process, so a model reaches it as a case that unpickles it.
_PICKLED_CASE = """\
import pathlib
import sys

import torch

sys.path += {path!r}
model, _calls = torch.load(pathlib.Path(__file__).with_suffix(".pickle"), weights_only=False)


def calls():
    return _calls
"""


@dataclasses.dataclass(frozen=True)
class Result:
    """What came of checking one case."""

    verdict: Verdict
    message: str
    """One line on why the verdict is not `pass`."""
    detail: str = dataclasses.field(repr=False)
    """A traceback, or the end of the worker's log."""
    signature: str = dataclasses.field(repr=False)
    """What failures of one cause have in common."""
    baseline_fails: bool
    """It fails without the compiler too."""
    judged_by: Literal["bounds", "spread", "baseline"]
    calls: int
    elements: int
    tight_elements: int

    @property
    def failed(self) -> bool:
        """The compiler is at fault: the verdict is `wrong`, `crash` or `hang`."""
        return self.verdict in ("wrong", "crash", "hang")


def check(
    case: str | os.PathLike[str] | Callable[..., Any],
    calls: _Calls | Callable[[], _Calls] | None = None,
    *,
    target: str = "cpu",
    python: str | os.PathLike[str] = sys.executable,
    options: Mapping[str, bool | int | float | str | None] | None = None,
    timeout: float | None = None,
) -> Result:
    """Runs a case file, or a model with its `calls`, on a target and judges the results.

    Each call is a tuple of arguments or a dict of keywords. The model runs in another process, so neither it nor the
    arguments change. The keywords are the flags of `shapefuzz check`, with `timeout` in seconds.

    Raises ValueError for an unknown target or option, and RuntimeError if the target cannot run here.
    """
    if timeout is not None and not 0 < timeout < 1e9:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
    settings = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in (options or {}).items()
    }

    def check_file(path: str | os.PathLike[str]) -> Result:
        return Result(**_native.check(path, target, os.fspath(python), settings, timeout, Path(__file__).parent))

    if isinstance(case, (str, os.PathLike)):
        if calls is not None:
            raise TypeError("a case file has its own calls")
        return check_file(case)
    if not callable(case) or calls is None:
        raise TypeError("check() takes the path of a case, or a model and its calls")
    with tempfile.TemporaryDirectory(prefix="shapefuzz-") as folder:
        return check_file(_write_case(case, calls() if callable(calls) else calls, Path(folder)))


def _write_case(model: Callable[..., Any], calls: _Calls, folder: Path) -> Path:
    import cloudpickle
    import torch

    torch.save((model, list(calls)), folder / "case.pickle", pickle_module=cloudpickle)
    source = folder / "case.py"
    source.write_text(_PICKLED_CASE.format(path=[os.path.abspath(entry) for entry in sys.path]), encoding="utf-8")
    return source
