"""numpy.einsum, as diagonals, sums and batched matrix products."""

from __future__ import annotations

import itertools
import math
import string
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import check_cast, into
from gpupool._core import asarray, ndarray, view

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from gpupool._core import _DType

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _as_text(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return the subscripts and the operands, from either way of giving them."""
    if not arguments:
        raise ValueError("einsum needs subscripts and operands")
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]

    def spell(labels: Sequence[Any]) -> str:
        if not all(label is ... or 0 <= label < len(_LETTERS) for label in labels):
            raise ValueError(f"a subscript is not within the valid range [0, {len(_LETTERS)})")
        return "".join("..." if label is ... else _LETTERS[label] for label in labels)

    output = "->" + spell(arguments[-1]) if len(arguments) % 2 else ""
    return ",".join(map(spell, arguments[1::2])) + output, arguments[: len(arguments) // 2 * 2 : 2]


def _labels(term: str, ndim: int) -> list[int]:
    """Return a label for each axis. Those of an ellipsis are negative, and count back from its end."""
    before, dots, after = term.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise ValueError(f"the subscripts {term!r} must be letters, with at most one ellipsis")
    spare = ndim - len(before + after)
    if spare < 0 or (spare and not dots):
        raise ValueError(f"the subscripts {term!r} do not fit an array of {ndim} dimensions")
    return [*map(ord, before), *range(-spare, 0), *map(ord, after)]


def _output(text: str | None, inputs: list[list[int]]) -> list[int]:
    used = list(itertools.chain(*inputs))
    spread = sorted({label for label in used if label < 0})
    if text is None:
        return spread + sorted(label for label in used if label > 0 and used.count(label) == 1)
    labels = _labels(text, len(text.replace("...", "")) + len(spread))
    if len(set(labels)) != len(labels) or not set(labels) <= set(used):
        raise ValueError(f"the output's subscripts {text!r} must be distinct, and appear among the inputs'")
    return labels


class _Term:
    """An array with a distinct label for each axis."""

    def __init__(self, array: ndarray, labels: list[int]) -> None:
        self.array, self.labels = array, labels

    @classmethod
    def of(cls, array: ndarray, labels: list[int], lengths: dict[int, int]) -> _Term:
        """Take the diagonal along repeated labels, and drop axes that only broadcast."""
        strides: dict[int, int] = {}
        for label, length, stride in zip(labels, array.shape, array.strides, strict=True):
            if length != array.shape[labels.index(label)] or length not in (1, lengths[label]):
                raise ValueError(f"an axis of shape {array.shape} does not match another with its subscript")
            if length == lengths[label]:
                strides[label] = strides.get(label, 0) + stride
        return cls(view(array, [lengths[label] for label in strides], list(strides.values())), list(strides))

    def summed_to(self, needed: Collection[int]) -> _Term:
        gone = tuple(axis for axis, label in enumerate(self.labels) if label not in needed)
        kept = [label for label in self.labels if label in needed]
        return _Term(self.array.sum(gone, self.array.dtype), kept) if gone else self

    def arranged(self, labels: list[int]) -> ndarray:
        return self.array.transpose([self.labels.index(label) for label in labels])


def _contract(a: _Term, b: _Term, needed: set[int], lengths: dict[int, int]) -> _Term:
    a, b = a.summed_to(needed | set(b.labels)), b.summed_to(needed | set(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    depth = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]

    def stacked(term: _Term, *groups: list[int]) -> ndarray:
        sizes = [math.prod(lengths[label] for label in group) for group in groups]
        return term.arranged(list(itertools.chain(*groups))).reshape(sizes)

    left, right = stacked(a, batch, rows, depth), stacked(b, batch, depth, columns)
    labels = batch + rows + columns
    return _Term((left @ right if depth else left * right).reshape([lengths[label] for label in labels]), labels)


def einsum(
    *operands: Any, out: ndarray | None = None, dtype: _DType = None, casting: str = "safe", optimize: object = None
) -> ndarray:
    """Return an Einstein sum. Whatever `optimize` says, it multiplies the pair with the smallest product first."""
    text, given = _as_text(operands)
    arrays = [asarray(operand) for operand in given]
    terms_text, arrow, output_text = text.partition("->")
    if terms_text.count(",") + 1 != len(arrays):
        raise ValueError(f"the subscripts {text!r} are not for {len(arrays)} operands")
    inputs = [_labels(term, array.ndim) for term, array in zip(terms_text.split(","), arrays, strict=True)]
    output = _output(output_text if arrow else None, inputs)
    common = np.result_type(*(array.dtype for array in arrays)) if dtype is None else np.dtype(dtype)
    if len(arrays) == 1 and out is None and set(inputs[0]) == set(output):
        common = arrays[0].dtype  # with nothing to sum, NumPy returns a view whatever `dtype` says
    lengths: dict[int, int] = {}
    for array, labels in zip(arrays, inputs, strict=True):
        check_cast(array.dtype, common, casting)
        lengths.update({label: n for label, n in zip(labels, array.shape, strict=True) if lengths.get(label, 1) == 1})
    terms = [_Term.of(asarray(array, common), labels, lengths) for array, labels in zip(arrays, inputs, strict=True)]

    def needed_after(pair: tuple[_Term, _Term]) -> set[int]:
        return set(output).union(*(term.labels for term in terms if term not in pair))

    def size_of(pair: tuple[_Term, _Term]) -> int:
        return math.prod(lengths[label] for label in needed_after(pair) & {*pair[0].labels, *pair[1].labels})

    while len(terms) > 1:
        pair = min(itertools.combinations(terms, 2), key=size_of)
        terms = [_contract(*pair, needed_after(pair), lengths), *(term for term in terms if term not in pair)]
    return into(out, terms[0].summed_to(output).arranged(output), casting)
