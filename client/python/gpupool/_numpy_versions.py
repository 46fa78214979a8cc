"""What newer versions of NumPy have and 1.26 lacks. gpupool's arrays follow NumPy 2's rules under any version."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

__all__ = [
    "HAS_DLPACK_1",
    "RankWarning",
    "isdtype",
    "normalize_axis_index",
    "result_type",
    "ufunc_named",
]

# Whether an array's `__dlpack__` takes `max_version` and `dl_device`.
HAS_DLPACK_1 = not np.__version__.startswith(("1.", "2.0."))


def ufunc_named(name: str) -> Any:
    """Return NumPy's ufunc. NumPy 1.26 has no `bitwise_count`, but its `invert` takes the same inputs."""
    return np.invert if name == "bitwise_count" and not hasattr(np, name) else getattr(np, name)


if TYPE_CHECKING or not np.__version__.startswith("1."):
    from numpy import isdtype, result_type
    from numpy.exceptions import RankWarning
    from numpy.lib.array_utils import normalize_axis_index
else:
    from numpy import RankWarning
    from numpy.core.numeric import normalize_axis_index

    # By the array API standard's name for them.
    _KINDS = {
        "bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu", "real floating": "f",
        "complex floating": "c", "numeric": "iufc",
    }  # fmt: skip
    # By a Python number's type: the kinds of dtype that it leaves as they are.
    _HOLDS = {bool: "biufc", int: "iufc", float: "fc", complex: "c"}

    def isdtype(dtype: Any, kind: Any) -> bool:
        """Return whether a dtype is `kind`: a dtype, a name such as "integral", or any of a tuple of those."""
        if not isinstance(dtype, np.dtype) and not (isinstance(dtype, type) and issubclass(dtype, np.generic)):
            raise TypeError(f"isdtype takes a dtype, not {dtype!r}")
        if isinstance(kind, tuple):
            return any(isdtype(dtype, each) for each in kind)
        if not isinstance(kind, str):
            return np.dtype(dtype) == np.dtype(kind)
        if kind not in _KINDS:
            raise ValueError(f"{kind!r} is no kind of dtype; the kinds are {', '.join(_KINDS)}")
        return np.dtype(dtype).kind in _KINDS[kind]

    def result_type(*operands: Any) -> np.dtype[Any]:
        """Return the dtype that these promote to. NumPy 1 would let a scalar's value decide."""
        numbers = [type(each) for each in operands if type(each) in _HOLDS]
        others = [each for each in operands if type(each) not in _HOLDS]
        dtypes = [each.dtype if isinstance(each, np.ndarray | np.generic) else each for each in others]
        dtype = np.result_type(*(dtypes or numbers))
        for number in numbers:
            if dtype.kind not in _HOLDS[number]:
                dtype = np.promote_types(dtype, np.complex64 if dtype.kind == "f" else number)
        return dtype
