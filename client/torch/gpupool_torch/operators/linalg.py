"""The factorisations that torch.linalg comes down to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

import gpupool
from gpupool import _core
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch.operators._table import implements

if TYPE_CHECKING:
    from collections.abc import Callable

_Tensors = tuple[torch.Tensor, ...]


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call one of gpupool's functions on tensors of the dtypes that PyTorch's own would take."""
    for each in arguments:
        if isinstance(each, torch.Tensor) and each.dtype.to_real() not in (torch.float32, torch.float64):
            raise RuntimeError(f"linalg: expected float32, float64, complex64 or complex128, but got {each.dtype}")
    try:
        results = function(*(as_array(each) if isinstance(each, torch.Tensor) else each for each in arguments))
    except gpupool.linalg.LinAlgError as error:
        raise torch.linalg.LinAlgError(str(error)) from None
    return tuple(map(as_tensor, results)) if isinstance(results, tuple) else as_tensor(results)


def _first_true(flags: torch.Tensor) -> torch.Tensor:
    """LAPACK's `info`: the position of the first true flag along the last axis, counted from 1, or else 0."""
    with_none = torch.cat((~flags.any(-1, keepdim=True), flags), -1)
    return with_none.int().argmax(-1).int()


def _lu(a: torch.Tensor) -> _Tensors:
    """The factors, the pivots counted from 1, and `info`."""
    if a.shape[-1] != a.shape[-2]:
        raise NotImplementedError("gpupool's device has the LU factorisation only for square matrices")
    factors, pivots = _call(_core.lu, a)
    return factors, pivots.int() + 1, _first_true(factors.diagonal(0, -2, -1) == 0)


def _solve_regular(a: torch.Tensor, b: torch.Tensor, is_singular: torch.Tensor) -> torch.Tensor:
    """Solve the systems that can be solved. The others give NaN."""
    singular = is_singular[..., None, None]
    identity = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
    return _call(gpupool.linalg.solve, identity.where(singular, a), b).masked_fill(singular, torch.nan)


def _raise_if(checks: bool, info: torch.Tensor, name: str, a: torch.Tensor) -> None:
    if checks:
        torch._linalg_check_errors(info, name, is_matrix=a.ndim == 2)


@implements("linalg_lu_factor_ex")
def lu_factor(a: torch.Tensor, pivots: bool, checks: bool) -> _Tensors:
    if not pivots:
        raise NotImplementedError("gpupool's device has the LU factorisation only with pivoting")
    results = _lu(a)
    _raise_if(checks, results[2], "torch.linalg.lu_factor_ex", a)
    return results


def _lu_for_gradient(a: torch.Tensor, factors_on_cpu: Callable[[torch.Tensor], torch.Tensor]) -> _Tensors:
    """Autograd expects the factors of `a` or of its transpose, by a rule that depends on PyTorch's version.

    So this asks the CPU's operator which it gives for a small matrix that is laid out like `a`.
    """
    probe = torch.tensor(
        [[2, 1], [0, 2]], dtype=a.dtype.to_complex() if a.is_complex() else torch.float32, device="cpu"
    )
    is_transposed = factors_on_cpu(probe if a.is_contiguous() else probe.mT.contiguous().mT)[0, 1] == 0
    return _lu(a.mT if is_transposed else a)


@implements("_linalg_det")
def det(a: torch.Tensor) -> _Tensors:
    return _call(gpupool.linalg.det, a), *_lu_for_gradient(a, lambda probe: torch._linalg_det(probe).LU)[:2]


@implements("_linalg_slogdet")
def slogdet(a: torch.Tensor) -> _Tensors:
    return *_call(gpupool.linalg.slogdet, a), *_lu_for_gradient(a, lambda probe: torch._linalg_slogdet(probe).LU)[:2]


@implements("linalg_inv_ex")
def inv(a: torch.Tensor, checks: bool) -> _Tensors:
    info = _lu(a)[2]
    _raise_if(checks, info, "linalg.inv_ex", a)
    return _solve_regular(a, torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand_as(a), info != 0), info


@implements("_linalg_solve_ex")
def solve(a: torch.Tensor, b: torch.Tensor, is_left: bool, checks: bool) -> _Tensors:
    factors, pivots, info = _lu_for_gradient(a, lambda probe: torch._linalg_solve_ex(probe, probe).LU)
    _raise_if(checks, info, "torch.linalg.solve_ex", a)
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        result = _solve_regular(a, b.unsqueeze(-1), info != 0).squeeze(-1)
    else:
        result = _solve_regular(a, b, info != 0) if is_left else _solve_regular(a.mT, b.mT, info != 0).mT
    return result, factors, pivots, info


def _row_order(pivots: torch.Tensor) -> torch.Tensor:
    """For each row of the factors, the row of the matrix that it stands for."""
    order = torch.arange(pivots.shape[-1], device=pivots.device).expand_as(pivots).clone()
    for row, other in enumerate((pivots.long() - 1).unsqueeze(-1).unbind(-2)):
        swapped = order.gather(-1, other)
        order.scatter_(-1, other, order[..., row : row + 1].clone())[..., row : row + 1] = swapped
    return order


@implements("lu_unpack")
def lu_unpack(factors: torch.Tensor, pivots: torch.Tensor, gives_factors: bool, gives_rows: bool) -> _Tensors:
    if factors.shape[-1] != factors.shape[-2]:
        raise NotImplementedError("gpupool's device has the LU factorisation only for square matrices")
    identity = torch.eye(factors.shape[-1], dtype=factors.dtype, device=factors.device)
    none = factors.new_empty(0)
    triangles = (factors.tril(-1) + identity, factors.triu()) if gives_factors else (none, none)
    return identity[_row_order(pivots)].mT if gives_rows else none, *triangles


@implements("linalg_lu")
def lu(a: torch.Tensor, pivots: bool) -> _Tensors:
    factors, swaps, _ = lu_factor(a, pivots, False)
    return lu_unpack(factors, swaps, True, True)


@implements("linalg_lu_solve")
def lu_solve(factors: torch.Tensor, pivots: torch.Tensor, b: torch.Tensor, is_left: bool, is_adjoint: bool) -> Any:
    rows, lower, upper = lu_unpack(factors, pivots, True, True)
    a = rows @ lower @ upper
    a = a.mH if is_adjoint else a
    is_singular = (factors.diagonal(0, -2, -1) == 0).any(-1)
    return _solve_regular(a, b, is_singular) if is_left else _solve_regular(a.mT, b.mT, is_singular).mT


@implements("linalg_solve_triangular")
def solve_triangular(a: torch.Tensor, b: torch.Tensor, is_upper: bool, is_left: bool, has_unit_diagonal: bool) -> Any:
    if not is_left:
        return solve_triangular(a.mT, b.mT, not is_upper, True, has_unit_diagonal).mT
    if not is_upper:  # pivoting leaves an upper triangle as it is, so its solution is plain substitution
        return solve_triangular(a.flip(-2, -1), b.flip(-2), True, True, has_unit_diagonal).flip(-2)
    a = a.triu()
    if has_unit_diagonal:
        a.diagonal(0, -2, -1).fill_(1)
    return _solve_regular(a, b, (a.diagonal(0, -2, -1) == 0).any(-1))


@implements("triangular_solve")
def triangular_solve(b: torch.Tensor, a: torch.Tensor, is_upper: bool, transposes: bool, is_unit: bool) -> _Tensors:
    result = solve_triangular(a.mT if transposes else a, b, is_upper != transposes, True, is_unit)
    return result, a.expand(*result.shape[:-2], -1, -1)


def _cholesky_by_columns(a: torch.Tensor) -> _Tensors:
    """Slow, but it goes on past a matrix that is not positive definite, and says where that one failed."""
    lower = torch.zeros_like(a)
    for k in range(a.shape[-1]):
        column = a[..., k:, k] - (lower[..., k:, :k] @ lower[..., k, :k, None].conj()).squeeze(-1)
        lower[..., k:, k] = column / column[..., :1].real.sqrt()
    return lower, _first_true(~(lower.diagonal(0, -2, -1).real > 0))


@implements("linalg_cholesky_ex")
def cholesky(a: torch.Tensor, is_upper: bool, checks: bool) -> _Tensors:
    source = a.mH if is_upper else a
    try:
        lower, info = _call(gpupool.linalg.cholesky, source), a.new_zeros(a.shape[:-2], dtype=torch.int32)
    except torch.linalg.LinAlgError:
        lower, info = _cholesky_by_columns(source)
    _raise_if(checks, info, "linalg.cholesky_ex", a)
    return lower.mH if is_upper else lower, info


implements("cholesky")(lambda a, is_upper: cholesky(a, is_upper, True)[0])


@implements("_cholesky_solve_helper")
def cholesky_solve(b: torch.Tensor, factor: torch.Tensor, is_upper: bool) -> torch.Tensor:
    lower = factor.mH if is_upper else factor
    return solve_triangular(lower.mH, solve_triangular(lower, b, False, True, False), True, True, False)


@implements("cholesky_inverse")
def cholesky_inverse(factor: torch.Tensor, is_upper: bool) -> torch.Tensor:
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    return cholesky_solve(identity.expand_as(factor), factor, is_upper)


@implements("linalg_qr")
def qr(a: torch.Tensor, mode: str) -> _Tensors:
    return (a.new_empty(0), _call(gpupool.linalg.qr, a, mode)) if mode == "r" else _call(gpupool.linalg.qr, a, mode)


@implements("linalg_lstsq")
def lstsq(a: torch.Tensor, b: torch.Tensor, rcond: float | None, driver: str | None) -> _Tensors:
    """Like CUDA, this has only the driver "gels", which gives no rank and no singular values."""
    if driver not in (None, "gels"):
        raise RuntimeError(f"torch.linalg.lstsq: gpupool's device has only the driver 'gels', not {driver!r}")
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    columns = b.unsqueeze(-1) if is_vector else b
    solution = torch.linalg.pinv(a, rtol=rcond) @ columns
    none = a.real.new_empty(0)
    residuals = (a @ solution - columns).abs().square().sum(-2) if a.shape[-2] > a.shape[-1] else none
    return solution.squeeze(-1) if is_vector else solution, residuals, none.long(), none


@implements("addbmm")
def addbmm(addend: torch.Tensor, a: torch.Tensor, b: torch.Tensor, beta: Any, alpha: Any) -> torch.Tensor:
    if a.ndim != 3 or b.ndim != 3 or (a.shape[0], a.shape[2]) != b.shape[:2]:
        raise RuntimeError(f"addbmm: cannot multiply batches of shapes {a.shape} and {b.shape}")
    return addend.addmm(a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@implements("linalg_matrix_exp")
def matrix_exp(a: torch.Tensor) -> torch.Tensor:
    """Halve the matrix until its Taylor series converges quickly, and then square the sum as often."""
    wide = a.to(torch.promote_types(a.dtype, torch.float64))
    norms = wide.abs().sum(-1, keepdim=True).sum(-2, keepdim=True)
    halvings = norms.log2().ceil().nan_to_num(0, 0, 0).clamp(min=0)
    scaled = wide / halvings.exp2()
    result = identity = torch.eye(a.shape[-1], dtype=wide.dtype, device=a.device)
    for order in range(18, 0, -1):
        result = identity + scaled @ result / order
    for step in range(int(halvings.max()) if halvings.numel() else 0):
        result = (result @ result).where(step < halvings, result)
    return result.to(a.dtype)


@implements("_linalg_svd")
def svd(a: torch.Tensor, is_complete: bool, gives_vectors: bool, _driver: str | None) -> _Tensors:
    results = _call(gpupool.linalg.svd, a, is_complete, gives_vectors)
    return results if gives_vectors else (a.new_empty(0), results, a.new_empty(0))


@implements("_linalg_eigh")
def eigh(a: torch.Tensor, triangle: str, gives_vectors: bool) -> Any:
    if gives_vectors:
        return _call(gpupool.linalg.eigh, a, triangle.upper())
    return _call(gpupool.linalg.eigvalsh, a, triangle.upper()), a.new_empty(0)


@implements("linalg_eig")
def eig(a: torch.Tensor) -> _Tensors:
    return tuple(each.to(a.dtype.to_complex()) for each in _call(gpupool.linalg.eig, a))


@implements("_linalg_eigvals", "linalg_eigvals")
def eigvals(a: torch.Tensor) -> torch.Tensor:
    return _call(gpupool.linalg.eigvals, a).to(a.dtype.to_complex())
