"""Custom kernels in CUDA source, PTX or a cubin."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._core import CUBIN, CUDA_SOURCE, NO_KERNEL, PTX, Kernel
from gpupool._device import Device
from gpupool._errors import UnsupportedError
from gpupool._pointer import MemoryPointer, bytes_from

if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpupool._core import _Shape

__all__ = ["RawKernel", "RawModule"]


def read_template(name: str) -> str:
    """Return the CUDA source of a file in the package's `_templates` folder."""
    with open(os.path.join(os.path.dirname(__file__), "_templates", name)) as file:
        return file.read()


# The C API's name for each of CuPy's attributes of a kernel.
_ATTRIBUTES = {
    "max_threads_per_block": "max_block_threads",
    "max_dynamic_shared_size_bytes": "max_dynamic_shared_bytes",
    "shared_size_bytes": "static_shared_bytes",
    "const_size_bytes": "constant_bytes",
    "local_size_bytes": "local_bytes",
    "num_regs": "registers",
}


def _attribute(name: str) -> property:
    if name in _ATTRIBUTES:
        return property(lambda kernel: kernel._load().attribute(_ATTRIBUTES[name]))
    return property(lambda kernel: kernel.attributes[name])


def _without_zeros(extent: tuple[Any, ...]) -> tuple[Any, ...]:
    """Count a length of 0 as 1, as CuPy does: some programs write 0 for an axis that they do not use."""
    return tuple(length or 1 for length in extent)


def _converted(argument: object) -> object:
    if isinstance(argument, MemoryPointer):
        return argument._rest()
    if isinstance(argument, np.ndarray) and argument.size == 1:  # CuPy passes it by value
        return argument.flat[0]
    found = bytes_from(argument)
    return argument if found is None else found


class RawKernel:
    """A `__global__` function in CUDA source, as in CuPy. It is compiled at its first launch, or by `compile`.

    `name` may be any expression that names one function, such as ``ns::scale<float>``.
    """

    def __init__(
        self,
        code: str,
        name: str,
        options: Iterable[str] = (),
        backend: str = "nvrtc",
        *,
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        jitify: bool = False,
    ) -> None:
        if backend not in ("nvrtc", "nvcc"):  # NVRTC serves for both
            raise ValueError(f"backend must be 'nvrtc' or 'nvcc', not {backend!r}")
        if enable_cooperative_groups:
            raise UnsupportedError(
                "enable_cooperative_groups: there are no cooperative launches; use a kernel for each phase"
            )
        if not isinstance(code, str) or not isinstance(name, str):
            raise TypeError("RawKernel takes the source and the name as str; for a cubin, use RawKernel.from_cubin")
        self.options = tuple(options)
        if isinstance(options, str) or not all(isinstance(option, str) for option in self.options):
            raise TypeError(f"options is a sequence of str, such as ('-DN=4',), not {options!r}")
        if any("\0" in text for text in (name, *self.options)):
            raise ValueError("a kernel's name and options cannot hold a NUL character")
        self.name, self.code, self.backend = name, code, backend
        self._format = CUDA_SOURCE
        self._code = code.encode()
        self._kernel: Kernel | None = None

    @classmethod
    def from_ptx(cls, ptx: str | bytes, name: str) -> RawKernel:
        """Return the kernel whose symbol is `name`. Only the sizes of its arguments can be checked."""
        return cls._precompiled(PTX, ptx.encode() if isinstance(ptx, str) else ptx, name)

    @classmethod
    def from_cubin(cls, cubin: bytes, name: str) -> RawKernel:
        """Return the kernel whose symbol is `name`. Only the sizes of its arguments can be checked."""
        return cls._precompiled(CUBIN, cubin, name)

    @classmethod
    def _precompiled(cls, code_format: int, image: bytes, name: str) -> RawKernel:
        kernel = cls("", name)
        kernel._format, kernel._code = code_format, bytes(memoryview(image))
        return kernel

    def compile(self, log_stream: object = None) -> None:
        """Compile and load the kernel now. Raises CompileError, with the compiler's log."""
        self._load()

    def _load(self) -> Kernel:
        if self._kernel is None:
            options = self.options
            if "cupy/complex.cuh" in self.code:  # on a GPU it includes libcu++, which refuses anything before C++17
                options = tuple(option for option in options if not option.endswith(("-std=c++11", "-std=c++14")))
            self._kernel = Kernel(self._format, self._code, self.name, options)
        return self._kernel

    def __call__(
        self, grid: _Shape, block: _Shape, args: Iterable[object], *, shared_mem: int = 0, stream: object = None
    ) -> None:
        """Launch the kernel, with `shared_mem` bytes of dynamic shared memory per block. Does not wait."""
        kernel, args = self._kernel or self._load(), tuple(args)
        if type(grid) is tuple and 0 in grid:
            grid = _without_zeros(grid)
        if type(block) is tuple and 0 in block:
            block = _without_zeros(block)
        try:
            kernel.launch(grid, block, args, shared_mem)
        except TypeError:
            # Few launches have arguments that need converting, so the others are spared the search for them.
            converted = tuple(map(_converted, args))
            if all(map(operator.is_, converted, args)):
                raise
            kernel.launch(grid, block, converted, shared_mem)

    @property
    def attributes(self) -> dict[str, int]:
        """What the compiled kernel needs and allows, on the current device. Each is also an attribute of its own."""
        kernel = self._load()
        return {name: kernel.attribute(figure) for name, figure in _ATTRIBUTES.items()} | {
            "binary_version": int(Device().compute_capability),
            "ptx_version": int(Device().compute_capability),
            "cache_mode_ca": 0,
            "preferred_shared_memory_carveout": -1,  # the driver chooses
        }

    max_threads_per_block = _attribute("max_threads_per_block")
    shared_size_bytes = _attribute("shared_size_bytes")
    const_size_bytes = _attribute("const_size_bytes")
    local_size_bytes = _attribute("local_size_bytes")
    num_regs = _attribute("num_regs")
    binary_version = _attribute("binary_version")
    ptx_version = _attribute("ptx_version")
    cache_mode_ca = _attribute("cache_mode_ca")
    preferred_shared_memory_carveout = _attribute("preferred_shared_memory_carveout")

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        """The most that a launch may ask for. That is all that the device has, so setting it only checks the value."""
        return self.attributes["max_dynamic_shared_size_bytes"]

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size: int) -> None:
        if not 0 <= size <= (most := self.max_dynamic_shared_size_bytes):
            raise ValueError(f"{self.name} can have up to {most} bytes of dynamic shared memory, not {size}")

    @property
    def kernel(self) -> RawKernel:
        """The kernel itself, compiled. CuPy has a second class for that."""
        self._load()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernel": None}

    def __repr__(self) -> str:
        return f"<gpupool.RawKernel {self.name!r}>"


class RawModule:
    """CUDA source with several kernels, or the path of a cubin or PTX file, as in CuPy.

    Its kernels share its `__device__` and `__constant__` variables, which are this process's alone.
    """

    def __init__(
        self,
        code: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        options: Iterable[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Iterable[str] | None = None,
        jitify: bool = False,
    ) -> None:
        if (code is None) == (path is None):
            raise TypeError("RawModule takes exactly one of `code` and `path`")
        self.code, self.path, self.backend = code, path, backend
        self.options = RawKernel(
            code or "", "", options, backend, enable_cooperative_groups=enable_cooperative_groups
        ).options
        self.name_expressions = None if name_expressions is None else tuple(name_expressions)
        self._kernels: dict[str, RawKernel] = {}

    def compile(self, log_stream: object = None) -> None:
        """Compile the module now, with each name expression. Raises CompileError, with the compiler's log."""
        for name in self.name_expressions or ():
            self.get_function(name)
        self._any_kernel()

    def _any_kernel(self) -> RawKernel:
        return next(iter(self._kernels.values()), None) or self.get_function(NO_KERNEL)

    def get_function(self, name: str) -> RawKernel:
        """Return the kernel that a name, or an expression such as ``scale<float>``, stands for."""
        if name not in self._kernels:
            kernel = self._kernel(name)
            kernel.compile()
            self._kernels[name] = kernel
        return self._kernels[name]

    def _kernel(self, name: str) -> RawKernel:
        if self.code is None:
            with open(self.path or "", "rb") as file:
                image = file.read()
            return (RawKernel.from_cubin if image.startswith(b"\x7fELF") else RawKernel.from_ptx)(image, name)
        return RawKernel(self.code, name, self.options)

    def get_global(self, name: str) -> MemoryPointer:
        """Return the memory of a variable. ``ndarray(shape, dtype, pointer)`` reads and writes it."""
        return MemoryPointer(self._any_kernel()._load().variable(name))


RawKernel.__module__ = RawModule.__module__ = "gpupool"
