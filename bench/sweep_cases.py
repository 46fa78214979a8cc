"""The calls of sweep.py: for each function, the arguments to time it with."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np


@cache
def _uniform_on_host(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape).astype("f4")


class Inputs:
    """Arrays of side * side elements, with the same values whichever module `xp` is. Each is made at its first use."""

    def __init__(self, xp: Any, side: int) -> None:
        self.xp, self.side, self.count = xp, side, side * side

    def _uniform(self, seed: int, *shape: int) -> Any:
        return self.xp.array(_uniform_on_host(seed, shape))

    def _integers(self, seed: int, end: int, *shape: int) -> Any:
        return self.xp.asarray(np.random.default_rng(seed).integers(0, end, shape))

    a = cached_property(lambda self: self._uniform(1, self.side, self.side))
    b = cached_property(lambda self: self._uniform(2, self.side, self.side))
    scratch = cached_property(lambda self: self.a.copy())  # for the functions that write
    vector = cached_property(lambda self: self.a.ravel())
    other_vector = cached_property(lambda self: self.b.ravel())
    cube = cached_property(lambda self: self.a.reshape(self.side, -1, 4))
    row = cached_property(lambda self: self._uniform(3, self.side))
    short = cached_property(lambda self: self.xp.sort(self._uniform(4, 8)))
    points = cached_property(lambda self: self._uniform(5, self.count // 3, 3))
    mask = cached_property(lambda self: self.a > 0.5)
    integers = cached_property(lambda self: self._integers(6, self.side, self.side, self.side))
    flat_integers = cached_property(lambda self: self.integers.ravel())
    rows = cached_property(lambda self: self._integers(7, self.side, self.side))
    bits = cached_property(lambda self: self.mask.astype("u1").ravel())
    # Factorisations take cubic time, so their matrices have a quarter of the side.
    square = cached_property(lambda self: self.a[: self.side // 4, : self.side // 4].copy())
    definite = cached_property(lambda self: self.square @ self.square.T + self.xp.eye(self.side // 4, dtype="f4"))
    stack = cached_property(lambda self: self.a.reshape(-1, 8, 8)[:4096])


Arguments = Callable[[Inputs], tuple[Any, ...]]

# A function that is not listed below takes the first of these that it accepts.
GUESSES: list[Arguments] = [
    lambda x: (x.a,),
    lambda x: (x.a, x.b),
    lambda x: (x.integers,),
    lambda x: (x.integers, x.integers),
    lambda x: (x.vector,),
    lambda x: (x.vector, x.other_vector),
    lambda x: (x.a, x.integers),
    lambda x: (x.a, 1),
    lambda x: (x.a, 0, 1),
]

# By functions' names. Text after a colon labels one more case of a function.
LISTED: dict[str, Arguments] = {
    "empty zeros ones": lambda x: ((x.side, x.side), "f4"),
    "full": lambda x: ((x.side, x.side), 2, "f4"),
    "eye identity tri diag_indices tril_indices triu_indices": lambda x: (x.side,),
    "arange bartlett blackman hamming hanning fft.fftfreq fft.rfftfreq": lambda x: (x.count,),
    "kaiser": lambda x: (x.count, 5),
    "linspace logspace geomspace": lambda x: (1, 2, x.count),
    "indices": lambda x: ((x.side, x.side),),
    "fromfunction": lambda x: (lambda i, j: i + j, (x.side, x.side)),
    "concatenate concat stack hstack vstack dstack column_stack row_stack block": lambda x: ([x.a, x.b],),
    "linalg.multi_dot": lambda x: ([x.a, x.b, x.a],),
    "split array_split hsplit vsplit repeat roll tile": lambda x: (x.a, 2),
    "dsplit": lambda x: (x.cube, 2),
    "reshape resize": lambda x: (x.a, (x.side // 2, x.side * 2)),
    "broadcast_to": lambda x: (x.row, (x.side, x.side)),
    "astype": lambda x: (x.a, "f8"),
    "permute_dims": lambda x: (x.a, (1, 0)),
    "append union1d intersect1d setdiff1d setxor1d in1d isin": lambda x: (x.vector, x.other_vector),
    "clip": lambda x: (x.a, 0.3, 0.6),
    "where": lambda x: (x.mask, x.a, x.b),
    "select": lambda x: ([x.mask], [x.a]),
    "choose": lambda x: (x.mask.astype("i8"), x.xp.stack([x.a, x.b])),
    "piecewise": lambda x: (x.a, [x.mask], [1, 0]),
    "extract": lambda x: (x.mask, x.a),
    "compress": lambda x: (x.mask[0], x.a, 0),
    "take": lambda x: (x.a, x.flat_integers),
    "take:rows delete": lambda x: (x.a, x.rows, 0),
    "insert": lambda x: (x.a, 1, x.row, 0),
    "take_along_axis": lambda x: (x.a, x.integers, 1),
    "put_along_axis": lambda x: (x.scratch, x.integers, x.b, 1),
    "put": lambda x: (x.scratch, x.flat_integers, x.vector),
    "putmask place": lambda x: (x.scratch, x.mask, x.b),
    "copyto": lambda x: (x.scratch, x.b),
    "fill_diagonal": lambda x: (x.scratch, 1),
    "ravel_multi_index": lambda x: ((x.integers, x.integers), (x.side, x.side)),
    "unravel_index": lambda x: (x.flat_integers, (x.side, x.side)),
    "outer kron meshgrid linalg.outer": lambda x: (x.row, x.row),
    "ix_": lambda x: (x.rows, x.rows),
    "diagflat vander poly": lambda x: (x.row,),
    "cross linalg.cross": lambda x: (x.points, x.points[::-1]),
    "convolve correlate polymul": lambda x: (x.vector, x.short),
    "polyval searchsorted": lambda x: (x.short, x.vector),
    "digitize": lambda x: (x.vector, x.short),
    "interp": lambda x: (x.vector, x.short, x.short),
    "polyfit": lambda x: (x.vector, x.other_vector, 2),
    "einsum": lambda x: ("ij,jk->ki", x.a, x.b),
    "bincount": lambda x: (x.flat_integers,),
    "histogramdd": lambda x: (x.points,),
    "histogram2d": lambda x: (x.vector, x.other_vector),
    "lexsort": lambda x: (x.integers.reshape(2, -1),),
    "packbits unpackbits": lambda x: (x.bits,),
    "quantile percentile nanquantile nanpercentile": lambda x: (x.a, 0.3),
    "apply_along_axis": lambda x: (x.xp.sum, 0, x.a[:, :4]),
    "apply_over_axes": lambda x: (x.xp.sum, x.a, 0),
    "sum:rows mean:rows max:rows argmax:rows std:rows cumsum:rows median:rows": lambda x: (x.a, 1),
    "sum:columns mean:columns max:columns argmax:columns std:columns cumsum:columns sort:columns": lambda x: (x.a, 0),
    "linalg.cholesky linalg.det linalg.slogdet linalg.inv linalg.pinv linalg.qr linalg.svd linalg.svdvals linalg.eigh "
    "linalg.eigvalsh linalg.eig linalg.eigvals linalg.matrix_rank linalg.cond": lambda x: (x.definite,),
    "linalg.qr:stacked linalg.svd:stacked linalg.inv:stacked linalg.det:stacked": lambda x: (x.stack,),
    "linalg.solve linalg.lstsq": lambda x: (x.definite, x.square),
    "linalg.tensorinv": lambda x: (x.definite, 1),
    "linalg.tensorsolve": lambda x: (x.definite, x.square[0]),
    "linalg.matrix_power": lambda x: (x.square, 3),
    "random.rand random.randn": lambda x: (x.side, x.side),
    "random.permutation": lambda x: (x.count,),
    "random.shuffle": lambda x: (x.scratch,),
    "random.choice": lambda x: (x.vector, x.count),
    "random.randint random.random_integers": lambda x: (0, 100, x.count),
    "random.binomial random.negative_binomial": lambda x: (20, 0.3, x.count),
    "random.geometric random.logseries": lambda x: (0.3, x.count),
    "random.hypergeometric": lambda x: (20, 30, 10, x.count),
    "random.triangular": lambda x: (0, 1, 3, x.count),
    "random.dirichlet": lambda x: (x.short, x.count // 8),
    "random.multinomial": lambda x: (20, [0.25] * 4, x.count // 4),
    "random.multivariate_normal": lambda x: (x.short, x.xp.eye(8), x.count // 8),
}

# These work on dtypes, shapes, text, files or settings, or wrap other functions.
ON_THE_HOST = {
    "array2string", "array_repr", "array_str", "base_repr", "binary_repr", "broadcast_shapes", "byte_bounds",
    "can_cast", "clear_memo", "common_type", "finfo", "format_float_positional", "format_float_scientific",
    "frombuffer", "fromDlpack", "from_dlpack", "fromfile", "fromiter", "fromstring", "fuse", "genfromtxt",
    "get_array_module", "get_default_memory_pool", "get_default_pinned_memory_pool", "get_printoptions", "iinfo",
    "is_available", "iscomplexobj", "isdtype", "isfortran", "isrealobj", "isscalar", "issubdtype", "iterable", "load",
    "loadtxt", "mask_indices", "may_share_memory", "memoize", "min_scalar_type", "mintypecode", "ndim", "printoptions",
    "promote_types", "result_type", "save", "savetxt", "savez", "savez_compressed", "set_printoptions", "shape",
    "shares_memory", "show_config", "size", "typename", "who", "einsum_path", "random.default_rng",
    "random.get_random_state", "random.reset_states", "random.seed", "random.set_random_state", "random.bytes",
}  # fmt: skip


def function_named(xp: Any, name: str) -> Any:
    return reduce(getattr, name.partition(":")[0].split("."), xp)


def _names_in(xp: Any) -> set[str]:
    modules = {"": xp, "fft.": xp.fft, "linalg.": xp.linalg, "random.": xp.random}
    members = ((prefix + name, getattr(module, name)) for prefix, module in modules.items() for name in dir(module))
    return {name for name, each in members if callable(each) and not inspect.isclass(each) and "._" not in f".{name}"}


def _draw(name: str, peer: Any) -> Arguments:
    """A distribution's parameters are all 2, but for an upper bound of 3."""
    count = list(inspect.signature(function_named(peer, name)).parameters).index("size")
    return lambda x: (*(2, 3, 2)[:count], x.count)


def _guess(name: str, modules: tuple[Any, ...]) -> Arguments | None:
    for arguments in GUESSES:
        try:
            for xp in modules:
                function_named(xp, name)(*arguments(Inputs(xp, 8)))
        except (TypeError, ValueError, IndexError, NotImplementedError):
            continue
        return arguments
    return None


def cases(ours: Any, peer: Any, only: list[str]) -> Iterator[tuple[str, Arguments | None]]:
    """Yield the label of each case that contains any of `only`, and its arguments, which are None if none are known."""
    listed = {label: arguments for labels, arguments in LISTED.items() for label in labels.split()}
    shared = (_names_in(ours) & _names_in(peer)) - ON_THE_HOST - {"roots"}  # CuPy's fails on most polynomials
    for label in sorted(shared | {each for each in listed if each.partition(":")[0] in shared}):
        if any(text in label for text in only):
            is_draw = label.startswith("random.")
            yield label, listed.get(label) or (_draw(label, ours) if is_draw else _guess(label, (peer, ours)))
