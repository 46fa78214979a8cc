"""The rarer elementwise operators."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

import gpupool
from gpupool._lazy import load
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch.operators._table import implements, widened

for _kind in ("Scalar", "Tensor"):
    implements(f"__lshift__.{_kind}")(torch.bitwise_left_shift)
    implements(f"__rshift__.{_kind}")(torch.bitwise_right_shift)
    implements(f"__ilshift__.{_kind}")(torch.Tensor.bitwise_left_shift_)
    implements(f"__irshift__.{_kind}")(torch.Tensor.bitwise_right_shift_)
implements("rsub.Tensor")(lambda a, b, alpha: torch.sub(b, a, alpha=alpha))


def _floating(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point or dtype.is_complex else torch.get_default_dtype()


@implements("complex")
def complex_of(real: torch.Tensor, imaginary: torch.Tensor) -> torch.Tensor:
    if real.dtype != imaginary.dtype:
        raise RuntimeError(f"Expected both parts to have the same dtype, but got {real.dtype} and {imaginary.dtype}")
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


@implements("polar")
def polar(magnitude: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    return complex_of(magnitude * angle.cos(), magnitude * angle.sin())


@implements("angle")
def angle(x: torch.Tensor) -> torch.Tensor:
    if x.is_complex():
        return x.imag.atan2(x.real)
    return x.to(_floating(x.dtype)).where(x.isnan(), (x < 0).to(_floating(x.dtype)) * math.pi)


@implements("frexp.Tensor")
def frexp(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    mantissas, exponents = map(as_tensor, gpupool.frexp(as_array(widened(x))))
    return mantissas.to(x.dtype), exponents


@implements("hardshrink_backward", "softshrink_backward")
def shrink_gradient(gradient: torch.Tensor, x: torch.Tensor, bound: float) -> torch.Tensor:
    return gradient.masked_fill(x.abs() <= bound, 0)


@implements("linspace.out")
def linspace(start: Any, end: Any, count: int, out: torch.Tensor) -> torch.Tensor:
    """Each half is measured from its own end, so that both ends are exact."""
    if count < 0:
        raise RuntimeError("number of steps must be non-negative")
    if not out.is_floating_point() and not out.is_complex():
        start, end = int(start), int(end)
    step = (end - start) / max(count - 1, 1)
    positions = torch.arange(count, dtype=torch.float64, device=out.device)
    values = (start + positions * step).where(positions < max(count // 2, 1), end - (count - 1 - positions) * step)
    return out.copy_(values.view_as(out)) if out.numel() == count else out.resize_(count).copy_(values)


@implements("range.out")
def closed_range(start: Any, end: Any, step: Any, out: torch.Tensor) -> torch.Tensor:
    if step == 0 or (end - start) / step < 0:
        raise RuntimeError("range: the step must lead from the start to the end")
    count = int((end - start) / step) + 1
    return out.resize_(count).copy_(start + torch.arange(count, dtype=torch.float64, device=out.device) * step)


def _special(name: str, *inputs: Any) -> torch.Tensor:
    """A function of gpupool.scipy.special."""
    dtype = _floating(torch.result_type(inputs[0], inputs[-1]))
    operands = (as_array(widened(each.to(dtype))) if isinstance(each, torch.Tensor) else each for each in inputs)
    return as_tensor(getattr(load("gpupool.scipy.special"), name)(*operands)).to(dtype)


for _operator, _function in {
    "erfinv": "erfinv", "i0": "i0", "igamma": "gammainc", "igammac": "gammaincc", "special_erfcx": "erfcx",
    "special_i0e": "i0e", "special_i1": "i1", "special_i1e": "i1e", "special_log_ndtr": "log_ndtr",
    "special_ndtri": "ndtri", "special_zeta": "zeta", "special_bessel_j0": "j0", "special_bessel_j1": "j1",
    "special_bessel_y0": "y0", "special_bessel_y1": "y1", "special_modified_bessel_i0": "i0",
    "special_modified_bessel_i1": "i1",
}.items():  # fmt: skip
    implements(_operator)(functools.partial(_special, _function))


@implements("digamma")
def digamma(x: torch.Tensor) -> torch.Tensor:
    return _special("psi", x)


@implements("polygamma")
def polygamma(order: int, x: torch.Tensor) -> torch.Tensor:
    return digamma(x) if order == 0 else _special("polygamma", order, x)
