"""`cuda.reduce`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpupool.numba_cuda._arrays import device_array, to_device
from gpupool.numba_cuda._symbols import DeviceName
from gpupool.numba_cuda.dispatcher import jit

_ELEMENTS_PER_THREAD = 16
_MAX_THREADS = 2**18
_grid: Any = DeviceName("numba.cuda", "grid")


class Reduce:
    """Reduces an array that has one axis, with an associative and commutative function of two values."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        combine = jit(functor, device=True)

        def reduce_pass(values: Any, results: Any, initial: Any, is_last: bool) -> None:
            thread = _grid(1)
            if thread < results.size:
                total = values[thread]
                for index in range(thread + results.size, values.size, results.size):
                    total = combine(total, values[index])
                results[thread] = combine(total, initial) if is_last else total

        self._pass = jit(reduce_pass)

    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: object = 0) -> Any:
        """Return the result for `init` and the first `size` elements. With `res`, put it in `res[0]` instead."""
        if arr.ndim != 1:
            raise TypeError(f"reduce takes an array with one axis, but this has shape {arr.shape}")
        values, initial = to_device(arr[:size]), arr.dtype.type(init)
        is_last = values.size == 0
        while not is_last:
            count = min(-(-values.size // _ELEMENTS_PER_THREAD), _MAX_THREADS)
            results, is_last = device_array(count, values.dtype), count == 1
            self._pass.forall(count)(values, results, initial, is_last)
            values = results
        if res is None:
            return values[0] if values.size else initial
        res[:1] = values if values.size else initial
        return None
