"""`cuda.jit`, and the object that it returns."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

from gpupool import _core
from gpupool._common import OnDevice
from gpupool._device import figures_of
from gpupool._errors import UnsupportedError
from gpupool.numba_cuda import _cache, _signatures, _simulated
from gpupool.numba_cuda._arguments import Arguments
from gpupool.numba_cuda._compiled import CompiledKernel
from gpupool.numba_cuda._recipes import Jitted, Type
from gpupool.numba_cuda._simulated import SimulatedKernel
from gpupool.numba_cuda._snapshot import Snapshot

_OPTIONS = ("debug", "fastmath", "forceinline", "inline", "launch_bounds", "lineinfo", "lto", "max_registers", "opt")
# The cache is always on. The driver chooses each kernel's carveout, for which a program can give only a hint.
_IGNORED_OPTIONS = ("cache", "shared_memory_carveout")
_REFUSED_OPTIONS = ("boundscheck", "extensions", "link")
# A block of this size fits on a GPU however many registers each thread has.
_FORALL_THREADS = 256
_MAX_BLOCK_THREADS = 1024


class LaunchShape(NamedTuple):
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int


def _extents(given: Any, name: str, limits: tuple[int, int, int]) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, given)) if isinstance(given, tuple | list) else (operator.index(given),)
    except TypeError:
        raise TypeError(f"the {name} must be an integer or a tuple of integers, not {given!r}") from None
    if not 1 <= len(extents) <= 3 or min(extents) < 1 or any(map(operator.gt, extents, limits)):
        raise ValueError(f"the {name} is {given}, but must have one to three lengths, from 1 up to {limits}")
    return extents


def _launch_shape(grid: Any, block: Any, stream: object = 0, shared_bytes: int = 0) -> LaunchShape:
    grid, block = _extents(grid, "grid", (2**31 - 1, 65535, 65535)), _extents(block, "block", (1024, 1024, 64))
    if math.prod(block) > _MAX_BLOCK_THREADS:
        raise ValueError(f"a block of {block} has more than {_MAX_BLOCK_THREADS} threads")
    return LaunchShape(grid, block, operator.index(shared_bytes or 0))


def _is_simulated() -> bool:
    return _core.backend() != "cuda" or _simulated.is_requested()


def _figure(name: str) -> Callable[..., Any]:
    """Return a method that gives one of a compiled kernel's figures."""
    return lambda self, signature=None: self._inspect(lambda kernel: kernel.attribute(name), signature)


class CUDADispatcher:
    """A kernel or a device function. `kernel[grid, block](*arguments)` launches it, and compiles it if need be."""

    def __init__(self, function: FunctionType, signatures: list[Any] | None, device: bool, options: dict[str, Any]):
        functools.update_wrapper(self, function, updated=())
        self.py_func, self.targetoptions = function, {**options, "device": device}
        self._name, self._options, self._is_device = function.__name__, options, device
        self._declared = None if signatures is None or device else list(map(_signatures.parse, signatures))
        self._kernels: dict[tuple[int, tuple[Type, ...]], CompiledKernel | SimulatedKernel] = {}
        self._argument_count, self._defaults = function.__code__.co_argcount, function.__defaults__ or ()
        self._takes_any_count = bool(function.__code__.co_flags & inspect.CO_VARARGS)
        # Numba compiles a function that has signatures at once, so its global variables count as they are now.
        self._recipe: Jitted | None = None
        if signatures is not None:
            snapshot = Snapshot()
            self._recipe = Jitted(snapshot.function(function), options, snapshot.take(signatures))

    def _recipe_in(self, snapshot: Snapshot) -> Jitted:
        return self._recipe or snapshot.jitted(self, self.py_func, self._options)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("py_func", "__wrapped__")}
        return {**state, "__annotations__": {}, "_kernels": {}, "_recipe": self._recipe_in(Snapshot())}

    def __repr__(self) -> str:
        return f"<gpupool {'device function' if self._is_device else 'kernel'} {self._name}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"gpupool's Numba kernels have no attribute {name!r}; docs/numba.md lists what they have")

    def __call__(self, *arguments: object) -> NoReturn:
        if self._is_device:
            raise TypeError(f"{self._name} is a device function, so only a kernel can call it")
        raise ValueError(f"a launch needs a grid and a block: write {self._name}[blocks, threads](...)")

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError(f"a launch is written {self._name}[grid, block], with an optional stream and shared bytes")
        return functools.partial(self._launch, _launch_shape(*configuration))

    def configure(self, griddim: Any, blockdim: Any, stream: object = 0, sharedmem: int = 0) -> Callable[..., None]:
        return self[griddim, blockdim, stream, sharedmem]

    def forall(self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0) -> Callable[..., None]:
        """Return a launch of at least `ntasks` threads along one axis, in blocks of `tpb`."""
        if ntasks < 0:
            raise ValueError(f"forall cannot have {ntasks} tasks")
        if ntasks == 0:
            return lambda *arguments: None
        bounds = self._options.get("launch_bounds") or _FORALL_THREADS
        threads = tpb or min(_FORALL_THREADS, bounds[0] if isinstance(bounds, tuple) else bounds)
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def specialize(self, *arguments: object) -> CUDADispatcher:
        """Return a kernel that is compiled for these arguments' types, and takes no others."""
        given = self._arguments(arguments)
        kernel = self._kernel_for(given.device, given.types)
        special = object.__new__(CUDADispatcher)
        vars(special).update(vars(self), _recipe=self._recipe_in(Snapshot()), _declared=self._declared or [given.types])
        special._kernels = {(given.device, given.types): kernel}
        return special

    def _inspect(self, look: Callable[[CompiledKernel], object], signature: object) -> Any:
        """Look at the kernel for a signature, or at a specialized one, or else at each that has been compiled."""
        if _is_simulated():
            raise UnsupportedError(f"{self._name} runs in Numba's simulator, so it has no compiled code to inspect")
        device = _core.devices()[0]
        if signature is not None:
            return look(self._kernel_for(device, _signatures.parse(signature)))  # type: ignore[arg-type]
        wanted = self._declared or [types for number, types in self._kernels if number == device]
        kernels: list[Any] = [self._kernel_for(device, types) for types in wanted]
        if len(self._declared or ()) == 1:
            return look(kernels[0])
        return {_signatures.describe(types): look(kernel) for types, kernel in zip(wanted, kernels, strict=True)}

    def inspect_asm(self, signature: object = None) -> Any:
        """Return the PTX."""
        return self._inspect(lambda kernel: kernel.binary.ptx, signature)

    get_regs_per_thread = _figure("registers")
    get_local_mem_per_thread = _figure("local_bytes")
    get_shared_mem_per_block = _figure("static_shared_bytes")
    get_const_mem_size = _figure("constant_bytes")
    get_max_threads_per_block = _figure("max_block_threads")

    def _arguments(self, given: tuple[object, ...]) -> Arguments:
        missing = self._argument_count - len(given)
        if missing > len(self._defaults) or (missing < 0 and not self._takes_any_count):
            raise TypeError(f"{self._name} takes {self._argument_count} arguments but got {len(given)}")
        if self._takes_any_count and missing <= 0:  # Numba passes `*rest` as one tuple
            return Arguments((*given[: self._argument_count], given[self._argument_count :]))
        rest = ((),) if self._takes_any_count else ()
        return Arguments((*given, *self._defaults[-missing:], *rest) if missing else given)

    def _launch(self, shape: LaunchShape, *given: object) -> None:
        arguments = self._arguments(given)
        kernel = self._kernel_for(arguments.device, arguments.types)
        arguments.copy_back(kernel.launch(shape, arguments.values))

    def _kernel_for(self, device: int, given: tuple[Type, ...]) -> CompiledKernel | SimulatedKernel:
        if (kernel := self._kernels.get((device, given))) is None:
            types = given if self._declared is None else _signatures.choose(self._name, given, self._declared)
            with OnDevice(device):
                kernel = self._kernels.get((device, types)) or self._make_kernel(types)
            self._kernels[device, given] = self._kernels[device, types] = kernel
        return kernel

    def _make_kernel(self, types: tuple[Type, ...]) -> CompiledKernel | SimulatedKernel:
        if self._is_device:
            raise TypeError(f"{self._name} is a device function, so it cannot be launched")
        recipe = self._recipe_in(Snapshot())
        if _is_simulated():
            return SimulatedKernel(recipe, types)
        return CompiledKernel(_cache.find_or_make("compile", recipe, types, figures_of()["architecture"]), types)


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a kernel, or a device function, from a Python function. Use it with or without signatures, as in Numba."""
    for name, value in options.items():
        if name in _REFUSED_OPTIONS and value:
            raise UnsupportedError(f"gpupool's cuda.jit does not support {name}=")
        if name not in (*_OPTIONS, *_IGNORED_OPTIONS, *_REFUSED_OPTIONS):
            raise TypeError(f"cuda.jit has no option {name!r}")
    kept = {name: options[name] for name in _OPTIONS if name in options}
    # A type of Numba's can be called too, so `callable` would not tell a function from a signature.
    is_function = isinstance(func_or_sig, FunctionType) or hasattr(func_or_sig, "py_func")
    signatures = None
    if func_or_sig is not None and not is_function:
        signatures = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]

    def decorate(function: Any) -> CUDADispatcher:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise TypeError(f"cuda.jit takes a Python function, not {type(function).__name__}")
        return CUDADispatcher(function, signatures or None, device, kept)

    return decorate(func_or_sig) if is_function else decorate
