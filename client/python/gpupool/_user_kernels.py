"""Kernels made from a few expressions, with CuPy's signatures."""

from __future__ import annotations

import math
import string
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import all_axes, overlap
from gpupool._core import CallPlan, broadcast, is_contiguous, ndarray, signature
from gpupool._kernel import RawKernel, read_template
from gpupool._parameters import C_TYPES, as_argument, declare, layout, merged, parse, prelude, resolve

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from gpupool._core import _Axes

    _DTypes = tuple[np.dtype[Any], ...]
    _Ranks = tuple[int | None, ...]

__all__ = ["ElementwiseKernel", "ReductionKernel"]

_MAX_BLOCKS = 2**31 - 1
_REDUCTION_THREADS = 256
_WANTED_BLOCKS = 1024
_MAX_TOTAL_BYTES = 128  # the template checks it
_MOST_PLANS = 256  # for each kernel; all are dropped when there would be more


class _Generated:
    """A kernel that is compiled once for each combination of dtypes and ranks.

    The first call with a signature, that is with given layouts and types of arguments, works out a plan. Later ones
    only run that plan.
    """

    _template: str

    def __init__(
        self,
        in_params: str,
        out_params: str,
        name: str,
        reduce_dims: bool,
        preamble: str,
        options: Iterable[str],
        **code: str,
    ) -> None:
        if not name.isidentifier():
            raise ValueError(f"{name!r} is not a valid name for a kernel")
        self.in_params, self.out_params = tuple(parse(in_params, False)), tuple(parse(out_params, True))
        self.params = self.in_params + self.out_params
        self.nin, self.nout, self.nargs = len(self.in_params), len(self.out_params), len(self.params)
        self.name, self.reduce_dims, self.preamble = name, reduce_dims, preamble
        self.options = RawKernel("", name, options).options
        self._code = code
        self._kernels: dict[tuple[Any, ...], RawKernel] = {}
        self._plans: dict[tuple[Any, ...], CallPlan] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_plans": {}}

    def _new_plan(self, values: Sequence[Any], given: int) -> CallPlan:
        """Start a plan that makes the outputs that follow the `given` arguments."""
        plan = CallPlan(self.nin, self.nargs)
        for out in values[given:]:
            plan.add_array(out.shape, out.dtype)
        return plan

    def _keep(self, plan: CallPlan, args: Sequence[Any], *options: Any) -> tuple[CallPlan, tuple[Any, ...]]:
        """Return the plan and its arguments, which may be copies or conversions of the caller's."""
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        if (key := signature(tuple(args))) is not None:
            self._plans[(key, *options)] = plan
        return plan, tuple(args)

    def _bind(self, args: Sequence[Any]) -> tuple[list[Any], _DTypes]:
        if len(args) not in (self.nin, self.nargs):
            raise TypeError(f"{self.name} takes {self.nin} or {self.nargs} arguments, but got {len(args)}")
        values = [as_argument(*pair) for pair in zip(self.params, args, strict=False)]
        return values, resolve(self.params, values)

    def _walked(self, values: Sequence[Any]) -> list[int]:
        """Return the positions of the arrays that are visited element by element."""
        return [i for i, value in enumerate(values) if isinstance(value, ndarray) and not self.params[i].raw]

    def _with_outputs(self, values: list[Any], dtypes: _DTypes, shape: tuple[int, ...]) -> list[Any]:
        for parameter, out in zip(self.out_params, values[self.nin :], strict=False):
            if not parameter.raw and (out.shape != shape or not (is_contiguous(out) or out.flags.writeable)):
                raise ValueError(
                    f"the output {parameter.name} must be writable with shape {shape}, but has {out.shape}"
                )
        return values + [_core.empty(shape, dtype) for dtype in dtypes[len(values) :]]

    def _arguments(
        self, values: Sequence[Any], dtypes: _DTypes, *groups: tuple[Sequence[int], Sequence[int]]
    ) -> tuple[list[Any], _Ranks]:
        """Return a launch's first parameters, and each CLayout's rank. A group is a shape and its arrays."""
        plans: dict[int, tuple[Sequence[int], Sequence[int]]] = {}
        shapes = []
        for shape, positions in groups:
            arrays = [values[i] for i in positions]
            lengths, strides = merged(shape, arrays) if self.reduce_dims else (shape, [a.strides for a in arrays])
            plans.update((i, (lengths, each)) for i, each in zip(positions, strides, strict=True))
            shapes.append(lengths)
        arguments: list[Any] = []
        ranks: list[int | None] = []
        for i, (value, dtype) in enumerate(zip(values, dtypes, strict=True)):
            if isinstance(value, ndarray):
                plan = plans.get(i) or (value.shape, value.strides)  # a raw array keeps its shape
                arguments += [(i, None), layout(*plan)]
                ranks.append(len(plan[0]))
            else:
                arguments.append((i, dtype.type))
                ranks.append(None)
        return [*arguments, *map(layout, shapes)], (*ranks, *map(len, shapes))

    def _kernel(self, dtypes: _DTypes, ranks: _Ranks) -> _core.Kernel:
        if (dtypes, ranks) not in self._kernels:
            template = string.Template(read_template(self._template))
            head = prelude(self.params, dtypes, self.preamble, " ".join(self._code.values()))
            source = template.substitute(self._code, name=self.name, prelude=head, **self._declarations(dtypes, ranks))
            self._kernels[dtypes, ranks] = RawKernel(source, self.name, self.options)
        return self._kernels[dtypes, ranks]._load()

    def _declarations(self, dtypes: _DTypes, ranks: _Ranks) -> dict[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<gpupool.{type(self).__name__} {self.name!r}>"


class ElementwiseKernel(_Generated):
    """A kernel that runs `operation` for each element of its arguments, broadcast together.

    A parameter is ``[raw] type name``, where the type is a dtype's name or a letter that the arguments decide. A raw
    array is not broadcast: the operation indexes it, perhaps with the element's number `i`.
    """

    _template = "elementwise.cu.in"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Iterable[str] = (),
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        super().__init__(
            in_params,
            out_params,
            name,
            reduce_dims,
            preamble,
            options,
            operation=operation,
            loop_prep=loop_prep,
            after_loop=after_loop,
        )
        if any(parameter.name == "i" for parameter in self.params):
            raise ValueError("a parameter cannot be named 'i', which is the element's number")
        self.operation, self.no_return, self.return_tuple = operation, no_return, return_tuple

    def _declarations(self, dtypes: _DTypes, ranks: _Ranks) -> dict[str, Any]:
        pieces = [declare(*each, "i") for each in zip(self.params, dtypes, ranks, strict=False)]
        names = ("parameters", "whole_arrays", "elements")
        return {"rank": ranks[-1], **{name: "".join(piece[i] for piece in pieces) for i, name in enumerate(names)}}

    def __call__(self, *args: Any, size: int | None = None, block_size: int = 128, stream: object = None) -> Any:
        """Run the kernel on the inputs, and perhaps outputs. `size` counts the elements if every array is raw."""
        plan = self._plans.get((signature(args), size, block_size))
        if plan is None:
            plan, args = self._plan(args, size, block_size)
        outputs = plan.run(args)
        if self.no_return:
            return None
        return outputs[0] if self.nout == 1 and not self.return_tuple else outputs

    def _plan(self, args: Sequence[Any], size: int | None, block_size: int) -> tuple[CallPlan, tuple[Any, ...]]:
        values, dtypes = self._bind(args)
        args = list(values)
        shapes = {values[i].shape for i in self._walked(values)}
        if shapes if size is not None else not shapes and any(parameter.raw for parameter in self.params):
            raise ValueError(f"{self.name}: size must be given if every array is raw, and only then")
        shape = (size,) if size is not None else shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        values = self._with_outputs(values, dtypes, shape)
        outputs, walked = values[self.nin :], self._walked(values)
        for i in walked:
            if i < self.nin:
                spread = values[i] if values[i].shape == shape else broadcast(values[i], shape)
                place = (spread._offset, spread.strides)
                hazard = any(overlap(spread, out) and place != (out._offset, out.strides) for out in outputs)
                if hazard:
                    args[i] = values[i].copy()
                values[i] = broadcast(args[i], shape) if hazard else spread
        plan = self._new_plan(values, len(args))
        if count := math.prod(shape):
            parameters, ranks = self._arguments(values, dtypes, (shape, walked))
            blocks = min(-(-count // max(block_size, 1)), _MAX_BLOCKS)
            plan.add_launch(self._kernel(dtypes, ranks), blocks, block_size, parameters)
        return self._keep(plan, args, size, block_size)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


class ReductionKernel(_Generated):
    """A kernel that maps each element, combines results `a` and `b` along some axes, and stores the total `a`."""

    _template = "reduction.cu.in"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: str | None,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: Iterable[str] = (),
    ) -> None:
        super().__init__(
            in_params,
            out_params,
            name,
            reduce_dims,
            preamble,
            options,
            map_expr=map_expr,
            reduce_expr=reduce_expr,
            post_map_expr=post_map_expr,
            identity="" if identity is None else str(identity),
            named_type=reduce_type or "",
        )
        if not self.out_params:
            raise ValueError("a ReductionKernel needs an output")
        self.identity, self.reduce_type = identity, reduce_type

    def _declarations(self, dtypes: _DTypes, ranks: _Ranks) -> dict[str, Any]:
        pieces = [
            declare(each, dtype, rank, "_i" if each.is_output else "_j")
            for each, dtype, rank in zip(self.params, dtypes, ranks, strict=False)
        ]
        by_name = {dtype.name: c_type for dtype, c_type in C_TYPES.items()}
        return {
            "parameters": "".join(piece[0] for piece in pieces),
            "whole_arrays": "".join(piece[1] for piece in pieces),
            "inputs": "".join(piece[2] for piece in pieces[: self.nin]),
            "outputs": "".join(piece[2] for piece in pieces[self.nin :]),
            "reduce_type": by_name.get(self.reduce_type or dtypes[self.nin].name, self.reduce_type),
            "rank": ranks[-2],
            "out_rank": ranks[-1],
            "threads": _REDUCTION_THREADS,
        }

    def __call__(
        self, *args: Any, out: ndarray | None = None, axis: _Axes = None, keepdims: bool = False, stream: object = None
    ) -> Any:
        """Run the kernel on the inputs, and perhaps the outputs."""
        if out is not None:
            args = (*args, out)
        if axis is not None and type(axis) is not int:
            axis = tuple(np.ravel(axis).tolist())  # as a key
        plan = self._plans.get((signature(args), axis, keepdims))
        if plan is None:
            plan, args = self._plan(args, axis, keepdims)
        outputs = plan.run(args)
        return outputs[0] if self.nout == 1 else outputs

    def _plan(self, args: Sequence[Any], axis: _Axes, keepdims: bool) -> tuple[CallPlan, tuple[Any, ...]]:
        values, dtypes = self._bind(args)
        args = list(values)
        inputs = self._walked(values[: self.nin])
        shape = np.broadcast_shapes(*(values[i].shape for i in inputs))
        axes = sorted(all_axes(axis, len(shape)))
        kept = [each for each in range(len(shape)) if each not in axes]
        lines, length = math.prod(shape[each] for each in kept), math.prod(shape[each] for each in axes)
        if length == 0 and self.identity is None:
            raise ValueError(f"zero-size array to reduction operation {self.name} which has no identity")
        out_shape = tuple(1 if each in axes else n for each, n in enumerate(shape) if keepdims or each in kept)
        values = self._with_outputs(values, dtypes, out_shape)
        outputs = values[self.nin :]
        for i in inputs:
            if any(overlap(values[i], each) for each in outputs):
                args[i] = values[i].copy()
            values[i] = broadcast(args[i], shape).transpose(kept + axes)
        plan = self._new_plan(values, len(args))
        if lines:
            arranged = [shape[each] for each in kept + axes]
            written = [i for i in self._walked(values) if i >= self.nin]
            arguments, ranks = self._arguments(values, dtypes, (arranged, inputs), (out_shape, written))
            strides = [abs(stride) for stride in values[inputs[0]].strides] if inputs else []
            along = lines == 1 or not axes or strides[-1] <= strides[len(kept) - 1]
            self._add_launches(plan, self._kernel(dtypes, ranks), arguments, lines, length, along)
        return self._keep(plan, args, axis, keepdims)

    def _add_launches(
        self, plan: CallPlan, kernel: _core.Kernel, arguments: list[Any], lines: int, length: int, along: bool
    ) -> None:
        most_lanes = _REDUCTION_THREADS // (1 if along else min(_power_of_two(lines), 32))
        lanes = min(_power_of_two(length // 8), most_lanes)
        blocks = -(-lines * lanes // _REDUCTION_THREADS)
        parts = max(min(_WANTED_BLOCKS // blocks, length // (32 * lanes)), 1)
        if parts > 1:
            plan.add_array(lines * parts * _MAX_TOTAL_BYTES, np.uint8)
        # With one part the kernel never touches the partial totals, so an output stands in for them.
        partials = (self.nargs if parts > 1 else self.nin, None)
        shared = [*arguments, partials, struct.pack("i", parts), struct.pack("i", lanes), struct.pack("?", along)]
        plan.add_launch(kernel, (blocks, parts), _REDUCTION_THREADS, [*shared, struct.pack("?", False)])
        if parts > 1:
            plan.add_launch(kernel, blocks, _REDUCTION_THREADS, [*shared, struct.pack("?", True)])


ElementwiseKernel.__module__ = ReductionKernel.__module__ = "gpupool"
