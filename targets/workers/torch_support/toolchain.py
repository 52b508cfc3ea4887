"""Keeps Inductor's precompiled headers and instruction set probes from one run to the next.

They take longer to build than ten cases, and hold no code of any case. Inductor still works out each file's name, from
the compiler, its flags and the headers, and still tries to load each probe. A file enters the store only once it is
whole, since Inductor trusts any that it finds, and workers are killed at any moment.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

UNUSED_SECONDS = 3 * 24 * 3600


def open_store() -> Path:
    """The folder of this build of PyTorch. Those that no run has used for days go, since a header takes 150 MB."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "shapefuzz", "inductor")
    build = f"{torch.__file__} {torch.__version__} {os.path.getmtime(torch._C.__file__)}"
    store = root / hashlib.sha256(build.encode()).hexdigest()[:16]
    with contextlib.suppress(OSError):
        store.mkdir(parents=True, exist_ok=True)
        os.utime(store)
        for other in root.iterdir():
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other)
    return store


def lend(store: Path, pattern: str, folder: Path) -> None:
    for kept in store.glob(pattern):
        link = folder / kept.relative_to(store)
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(kept)


def keep(file: Path, kept: Path) -> None:
    with contextlib.suppress(OSError):  # Without a store, each run builds its own.
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            Path(shutil.copy(file, kept.with_suffix(f".{os.getpid()}"))).replace(kept)


def probe_instruction_sets(codecache: Any, store: Path) -> None:
    own = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    with tempfile.TemporaryDirectory() as folder:
        lend(store, "*/*.so", Path(folder))
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        codecache.pick_vec_isa()
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = own
        for probe in Path(folder).glob("*/*.so"):
            keep(probe, store / probe.relative_to(folder))


def reuse_toolchain() -> None:
    codecache: Any = importlib.import_module("torch._inductor.codecache")
    if hasattr(codecache.cache_dir, "cache_info"):  # The oldest releases fix their cache folder on its first use.
        return
    store = open_store()
    probe_instruction_sets(codecache, store)
    if not hasattr(codecache, "_HEADER_DIR"):
        return
    lend(store, "*.gch", Path(codecache._HEADER_DIR))
    precompile = codecache._precompile_header

    def precompile_and_keep(*arguments: Any, **keywords: Any) -> str:
        header: str = precompile(*arguments, **keywords)
        keep(Path(header + ".gch"), store / (Path(header).name + ".gch"))
        return header

    codecache._precompile_header = precompile_and_keep
