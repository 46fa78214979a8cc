"""Custom kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpupool._core import Kernel

if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpupool._core import _Shape

# gpupool_code_format
_SOURCE, _PTX, _CUBIN = range(3)


class RawKernel:
    """A `__global__` function in CUDA source, as in CuPy. It is compiled at its first launch, or by `compile`.

    `name` may be any expression that names one function, such as ``ns::scale<float>``.
    """

    def __init__(self, code: str, name: str, options: Iterable[str] = ()) -> None:
        if not isinstance(code, str) or not isinstance(name, str):
            raise TypeError("RawKernel takes the source and the name as str; for a cubin, use RawKernel.from_cubin")
        self.options = tuple(options)
        if isinstance(options, str) or not all(isinstance(option, str) for option in self.options):
            raise TypeError(f"options is a sequence of str, such as ('-DN=4',), not {options!r}")
        if any("\0" in text for text in (name, *self.options)):
            raise ValueError("a kernel's name and options cannot hold a NUL character")
        self.name = name
        self._format = _SOURCE
        self._code = code.encode()
        self._kernel: Kernel | None = None

    @classmethod
    def from_ptx(cls, ptx: str | bytes, name: str) -> RawKernel:
        """Return the kernel whose symbol is `name`. Only the sizes of its arguments can be checked."""
        return cls._precompiled(_PTX, ptx.encode() if isinstance(ptx, str) else ptx, name)

    @classmethod
    def from_cubin(cls, cubin: bytes, name: str) -> RawKernel:
        """Return the kernel whose symbol is `name`. Only the sizes of its arguments can be checked."""
        return cls._precompiled(_CUBIN, cubin, name)

    @classmethod
    def _precompiled(cls, code_format: int, image: bytes, name: str) -> RawKernel:
        kernel = cls("", name)
        kernel._format, kernel._code = code_format, bytes(memoryview(image))
        return kernel

    def compile(self) -> None:
        """Compile and load it now. Raises CompileError, with the compiler's log."""
        self._load()

    def _load(self) -> Kernel:
        if self._kernel is None:
            self._kernel = Kernel(self._format, self._code, self.name, self.options)
        return self._kernel

    def __call__(self, grid: _Shape, block: _Shape, args: Iterable[object], *, shared_mem: int = 0) -> None:
        """Launch it, with `shared_mem` bytes of dynamic shared memory per block. Does not wait."""
        (self._kernel or self._load()).launch(grid, block, tuple(args), shared_mem)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernel": None}

    def __repr__(self) -> str:
        return f"<gpupool.RawKernel {self.name!r}>"


RawKernel.__module__ = "gpupool"
