"""Gets results from a short-lived child that runs Numba's compiler, and keeps them on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpupool import _core
from gpupool.numba_cuda._process import Child

if sys.platform != "win32":
    import fcntl

LIMIT_BYTES = 256 * 2**20
_DIGEST_BYTES = hashlib.sha256().digest_size


@functools.cache
def _toolchain() -> str:
    """Return text that changes whenever Python, a library of the child's or the child's own code is replaced."""
    specs = map(importlib.util.find_spec, ("numba", "numba_cuda", "llvmlite", "numpy"))
    files = [Path(spec.origin) for spec in specs if spec is not None and spec.origin is not None]
    files += sorted(Path(__file__).parent.glob("_child/*.py"))
    return repr((sys.version, _core.version, [(str(file), file.stat().st_mtime_ns) for file in files]))


def _key_of(request: bytes) -> str:
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return hashlib.sha256(ascii((_toolchain(), settings)).encode() + request).hexdigest()


@contextlib.contextmanager
def _turn(directory: Path, key: str) -> Iterator[None]:
    """Keep other processes from working on the same key, so that a pool's workers compile a kernel only once."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # without the lock, each does the work itself
                file = stack.enter_context(open(directory / "lock", "ab"))
                fcntl.lockf(file, fcntl.LOCK_EX, 1, int(key[:7], 16))
        yield


def _read(path: Path) -> bytes | None:
    """Return an entry, unless it is missing or damaged."""
    try:
        data = path.read_bytes()
        os.utime(path)
    except OSError:
        return None
    digest, value = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    return value if hashlib.sha256(value).digest() == digest else None


def _write(path: Path, value: bytes) -> None:
    """Store an entry if possible, and remove the least recently used ones that are past the limit."""
    with contextlib.suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".bin", delete=False) as file:
            file.write(hashlib.sha256(value).digest() + value)
        os.replace(file.name, path)
        entries = [(entry.stat(), entry) for entry in path.parent.glob("*.bin")]
        total = 0
        for status, entry in sorted(entries, key=lambda pair: pair[0].st_mtime_ns, reverse=True):
            total += status.st_size
            if total > LIMIT_BYTES:
                entry.unlink(missing_ok=True)


def _ask_child(request: bytes) -> tuple[Any, bool]:
    child = Child(simulates=False)
    try:
        result, may_be_cached = child.ask(request)
    finally:
        child.stop()
    return result, may_be_cached


def find_or_make(*request: object) -> Any:
    """Return the child's result for a request, which is the name of a task and then its arguments."""
    message = pickle.dumps(request)
    if not (root := _core.cache_directory()):
        return _ask_child(message)[0]
    directory, key = Path(os.fsdecode(root), "numba"), _key_of(message)
    with contextlib.suppress(OSError):
        directory.mkdir(mode=0o700, exist_ok=True)
    with _turn(directory, key):
        if (entry := _read(directory / f"{key}.bin")) is not None:
            return pickle.loads(entry)
        result, may_be_cached = _ask_child(message)
        if may_be_cached:
            _write(directory / f"{key}.bin", pickle.dumps(result))
        return result
