"""Arrays from and to files, buffers and text. NumPy reads and writes them on the host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import base_repr, binary_repr

from gpupool._common import on_host
from gpupool._core import ndarray
from gpupool._creation import asarray, asnumpy

if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpupool._core import _Operand

__all__ = [
    "array2string", "array_repr", "array_str", "base_repr", "binary_repr", "format_float_positional",
    "format_float_scientific", "frombuffer", "fromfile", "fromiter", "fromstring", "genfromtxt", "load", "loadtxt",
    "save", "savetxt", "savez", "savez_compressed",
]  # fmt: skip


def frombuffer(buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0) -> ndarray:
    """Return a copy of a buffer's bytes, as an array."""
    return asarray(np.frombuffer(buffer, dtype, count, offset))


def fromfile(*args: Any, **kwargs: Any) -> ndarray:
    """Return the numbers in a binary or text file, as numpy.fromfile reads them."""
    return asarray(np.fromfile(*args, **kwargs))


def fromiter(*args: Any, **kwargs: Any) -> ndarray:
    """Return an iterable's numbers, as numpy.fromiter reads them."""
    return asarray(np.fromiter(*args, **kwargs))


def fromstring(*args: Any, **kwargs: Any) -> ndarray:
    """Return the numbers in a string, as numpy.fromstring reads them."""
    return asarray(np.fromstring(*args, **kwargs))


def loadtxt(*args: Any, **kwargs: Any) -> ndarray:
    """Return the rows of a text file, as numpy.loadtxt reads them."""
    return asarray(np.loadtxt(*args, **kwargs))


def genfromtxt(*args: Any, **kwargs: Any) -> ndarray:
    """Return the rows of a text file that may have gaps, as numpy.genfromtxt reads them."""
    return asarray(np.genfromtxt(*args, **kwargs))


class NpzFile(Mapping[str, ndarray]):
    """The arrays of a .npz file. Each is uploaded when it is looked up."""

    def __init__(self, archive: np.lib.npyio.NpzFile[Any]) -> None:
        self.npz_file, self.files = archive, archive.files

    def __getitem__(self, name: str) -> ndarray:
        return asarray(self.npz_file[name])

    def __contains__(self, name: object) -> bool:
        return name in self.npz_file

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __enter__(self) -> NpzFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.npz_file.close()


def load(file: Any, mmap_mode: Any = None, allow_pickle: bool | None = None) -> Any:
    """Return the array in a .npy file, or the arrays in a .npz file."""
    found = np.load(file, mmap_mode, bool(allow_pickle))
    if isinstance(found, np.lib.npyio.NpzFile):
        return NpzFile(found)
    return asarray(found) if isinstance(found, np.ndarray) else found


def save(file: Any, arr: _Operand, allow_pickle: bool | None = None) -> None:
    """Write a .npy file."""
    np.save(file, asnumpy(arr), allow_pickle is not False)


def savez(file: Any, *args: Any, **kwds: Any) -> None:
    """Write several arrays to a .npz file."""
    np.savez(file, *map(on_host, args), **{name: on_host(value) for name, value in kwds.items()})


def savez_compressed(file: Any, *args: Any, **kwds: Any) -> None:
    """Write several arrays to a compressed .npz file."""
    np.savez_compressed(file, *map(on_host, args), **{name: on_host(value) for name, value in kwds.items()})


def savetxt(fname: Any, X: _Operand, *args: Any, **kwargs: Any) -> None:
    """Write a text file."""
    np.savetxt(fname, asnumpy(X), *args, **kwargs)


def array2string(a: _Operand, *args: Any, **kwargs: Any) -> str:
    """Return the array as numpy.array2string writes it."""
    return np.array2string(asnumpy(a), *args, **kwargs)


def array_repr(arr: _Operand, *args: Any, **kwargs: Any) -> str:
    """Return the array as numpy.array_repr writes it."""
    return np.array_repr(asnumpy(arr), *args, **kwargs)


def array_str(a: _Operand, *args: Any, **kwargs: Any) -> str:
    """Return the array as numpy.array_str writes it."""
    return np.array_str(asnumpy(a), *args, **kwargs)


def _number(x: Any) -> Any:
    return x.get()[()] if isinstance(x, ndarray) else x


def format_float_positional(x: Any, *args: Any, **kwargs: Any) -> str:
    """Return a number as numpy.format_float_positional writes it."""
    return np.format_float_positional(_number(x), *args, **kwargs)


def format_float_scientific(x: Any, *args: Any, **kwargs: Any) -> str:
    """Return a number as numpy.format_float_scientific writes it."""
    return np.format_float_scientific(_number(x), *args, **kwargs)
