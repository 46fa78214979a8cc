"""The distributions that _templates/random_samplers.cu draws from. Parameters are checked as in NumPy."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import into, warn
from gpupool._core import apply, asarray, ndarray
from gpupool._lazy import load
from gpupool.random._basic import Basic, as_parameter, real_dtype, refuse, size_of
from gpupool.random._bits import shape_for

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand
    from gpupool.random._bits import Size

_LARGEST_POISSON_MEAN = 2.0**63 - 10 * 2.0**31.5


def _not_negative(name: str, value: Any) -> Any:
    refuse((value := as_parameter(value)) < 0, f"{name} < 0")
    return value


def _positive(name: str, value: Any) -> Any:
    refuse((value := as_parameter(value)) <= 0, f"{name} <= 0")
    return value


def _within(name: str, value: Any, least: float, greatest: float, brackets: str = "[]") -> Any:
    """Return a parameter that lies in an interval, and so is not NaN. A round bracket leaves its end out."""
    value = as_parameter(value)
    wide = value if isinstance(value, int | float) else value.astype(float, copy=False)
    below = wide < least if brackets[0] == "[" else wide <= least
    above = wide > greatest if brackets[1] == "]" else wide >= greatest
    refuse(below | above | (wide != wide), f"{name} must be in {brackets[0]}{least}, {greatest}{brackets[1]}")
    return value


def _count(name: str, value: Any) -> Any:
    value = _within(name, value, 0, 2.0**63, "[)")
    return int(value) if isinstance(value, int | float) else value.astype(np.int64, copy=False)


class Distributions(Basic):
    """A parameter may be an array. Checking one that is on the device waits."""

    def _reals(self, sampler: str, size: Size, dtype: _DType, *parameters: Any) -> ndarray:
        drawn = np.float32 if dtype is not None and np.dtype(dtype) == np.float32 else np.float64
        return asarray(self.bit_generator._draw(sampler, parameters, shape_for(size, *parameters), drawn), dtype)

    def _counts(self, sampler: str, size: Size, dtype: _DType, *parameters: Any) -> ndarray:
        return self.bit_generator._draw(sampler, parameters, shape_for(size, *parameters), dtype or int)

    def beta(self, a: Any, b: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the beta distribution."""
        return self._reals("beta", size, dtype, _positive("a", a), _positive("b", b))

    def chisquare(self, df: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the chi-square distribution with `df` degrees of freedom."""
        return self._reals("chisquare", size, dtype, _positive("df", df))

    def f(self, dfnum: Any, dfden: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from Fisher's F distribution."""
        return self._reals("f", size, dtype, _positive("dfnum", dfnum), _positive("dfden", dfden))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the gamma distribution."""
        return self._reals("scaled_gamma", size, dtype, _not_negative("shape", shape), _not_negative("scale", scale))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Gumbel distribution of maxima."""
        return self._reals("gumbel", size, dtype, as_parameter(loc), _not_negative("scale", scale))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Laplace distribution."""
        return self._reals("laplace", size, dtype, as_parameter(loc), _not_negative("scale", scale))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the logistic distribution."""
        return self._reals("logistic", size, dtype, as_parameter(loc), _not_negative("scale", scale))

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the noncentral chi-square distribution."""
        return self._reals("noncentral_chisquare", size, dtype, _positive("df", df), _not_negative("nonc", nonc))

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the noncentral F distribution."""
        freedoms = _positive("dfnum", dfnum), _positive("dfden", dfden)
        return self._reals("noncentral_f", size, dtype, *freedoms, _not_negative("nonc", nonc))

    def pareto(self, a: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Pareto distribution of the second kind, which starts at 0."""
        return self._reals("pareto", size, dtype, _positive("a", a))

    def power(self, a: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw numbers from 0 to 1 whose density grows as the power `a - 1`."""
        return self._reals("power", size, dtype, _positive("a", a))

    def rayleigh(self, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Rayleigh distribution."""
        return self._reals("rayleigh", size, dtype, _not_negative("scale", scale))

    def standard_cauchy(self, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Cauchy distribution."""
        return self._reals("cauchy", size, dtype)

    def standard_gamma(
        self, shape: Any, size: Size = None, dtype: _DType = float, out: ndarray | None = None
    ) -> ndarray:
        """Draw from the gamma distribution with scale 1."""
        return into(out, self.gamma(shape, 1.0, size_of(size, dtype, out), real_dtype(dtype)))

    def standard_t(self, df: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from Student's t distribution."""
        return self._reals("standard_t", size, dtype, _positive("df", df))

    def triangular(self, left: Any, mode: Any, right: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the triangular distribution."""
        left, mode, right = map(as_parameter, (left, mode, right))
        refuse((left > mode) | (mode > right) | (left == right), "left <= mode <= right and left < right must hold")
        return self._reals("triangular", size, dtype, left, mode, right)

    def vonmises(self, mu: Any, kappa: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw angles from -pi to pi, from the von Mises distribution."""
        return self._reals("vonmises", size, dtype, as_parameter(mu), _not_negative("kappa", kappa))

    def wald(self, mean: Any, scale: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the inverse Gaussian distribution."""
        return self._reals("wald", size, dtype, _positive("mean", mean), _positive("scale", scale))

    def weibull(self, a: Any, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw from the Weibull distribution with scale 1."""
        return self._reals("weibull", size, dtype, _not_negative("a", a))

    def binomial(self, n: Any, p: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw the successes among `n` trials."""
        return self._counts("binomial", size, dtype, _count("n", n), _within("p", p, 0, 1))

    def geometric(self, p: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw the trials up to and including the first success."""
        return self._counts("geometric", size, dtype, _within("p", p, 0, 1, "(]"))

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw the good items in a sample that is taken without replacement."""
        ngood, nbad, nsample = _count("ngood", ngood), _count("nbad", nbad), _count("nsample", nsample)
        refuse(nsample - ngood > nbad, "ngood + nbad < nsample")
        return self._counts("hypergeometric", size, dtype, ngood, nbad, nsample)

    def logseries(self, p: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw from the logarithmic series distribution."""
        return self._counts("logseries", size, dtype, _within("p", p, 0, 1, "[)"))

    def negative_binomial(self, n: Any, p: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw the failures before success number `n`."""
        n, p = _within("n", n, 0, math.inf, "()"), _within("p", p, 0, 1, "(]")
        return self._counts("negative_binomial", size, dtype, n, p)

    def poisson(self, lam: Any = 1.0, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw from the Poisson distribution with mean `lam`."""
        return self._counts("poisson", size, dtype, _within("lam", lam, 0, _LARGEST_POISSON_MEAN))

    def zipf(self, a: Any, size: Size = None, dtype: _DType = int) -> ndarray:
        """Draw from the zeta distribution."""
        return self._counts("zipf", size, dtype, _within("a", a, 1, math.inf, "(]"))

    def dirichlet(self, alpha: _Operand, size: Size = None, dtype: _DType = float) -> ndarray:
        """Draw shares that sum to 1, along a last axis."""
        weights = _within("alpha", alpha, 0, math.inf)
        if np.ndim(weights) != 1:
            raise ValueError(f"alpha must be a vector, but has shape {np.shape(weights)}")
        logarithms = self._reals("log_gamma", (*shape_for(size), len(weights)), float, weights)
        if logarithms.size == 0:
            return asarray(logarithms, real_dtype(dtype))
        shares = apply("exp", (logarithms - logarithms.max(-1, keepdims=True),))
        shares = apply("where", (logarithms > -math.inf, shares / shares.sum(-1, keepdims=True), 0))
        return asarray(shares, real_dtype(dtype))

    def multinomial(self, n: Any, pvals: _Operand, size: Size = None) -> ndarray:
        """Draw how many of `n` trials have each outcome, along a last axis. The last outcome takes what is left."""
        n, chances = _count("n", n), _within("pvals", pvals, 0, 1)
        if np.ndim(chances) == 0 or (outcomes := chances.shape[-1]) == 0:
            raise ValueError("pvals must have an axis with at least one probability")
        taken = chances[..., :-1].sum(-1, dtype=float)
        refuse(taken > 1 + 1e-12, "sum(pvals[:-1]) > 1.0")
        # The outcomes are the leaves of a binary tree. At each level, a binomial draw splits each node's trials.
        leaves = _core.empty((*chances.shape[:-1], 1 << (outcomes - 1).bit_length()), float)
        leaves[..., : outcomes - 1], leaves[..., outcomes:] = chances[..., :-1], 0
        leaves[..., outcomes - 1] = apply("maximum", (1 - asarray(taken), 0))
        levels = [leaves]
        while levels[-1].shape[-1] > 1:
            levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
        shape = shape_for(size, n, taken)
        counts = _core.broadcast(asarray(n, np.int64), shape)[..., None].copy()
        for parents, children in zip(levels[:0:-1], levels[-2::-1], strict=True):
            share = apply("where", (parents > 0, children[..., ::2] / parents, 0))
            left = self._counts("binomial", counts.shape, int, counts, share)
            counts = _core.stack([left, counts - left], -1).reshape(*shape, children.shape[-1])
        return counts[..., :outcomes].copy()

    def multivariate_normal(
        self,
        mean: _Operand,
        cov: _Operand,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        method: str = "svd",
        dtype: _DType = float,
    ) -> ndarray:
        """Draw normal vectors with this mean and covariance, along a last axis. It waits, to factorise `cov`."""
        mean, cov = asarray(mean, float), asarray(cov, float)
        if mean.ndim != 1 or cov.shape != mean.shape * 2:
            raise ValueError(f"mean must be a vector and cov a square matrix as wide, not {mean.shape} and {cov.shape}")
        if check_valid not in ("warn", "raise", "ignore"):
            raise ValueError(f"check_valid must be 'warn', 'raise' or 'ignore', not {check_valid!r}")
        factor = _square_root(cov, method)
        if check_valid != "ignore" and not load("gpupool._math").allclose(factor @ factor.T, cov, tol, tol):
            message = "covariance is not symmetric positive-semidefinite."
            if check_valid == "raise":
                raise ValueError(message)
            warn(message, RuntimeWarning)
        dtype = real_dtype(dtype)
        values = self.standard_normal((*shape_for(size), mean.size), dtype) @ asarray(factor.T, dtype)
        values += mean
        return values


def _square_root(cov: ndarray, method: str) -> ndarray:
    """Return a matrix whose product with its own transpose is `cov`."""
    if method == "cholesky":
        return _core.cholesky(cov, False)
    if method not in ("svd", "eigh"):
        raise ValueError(f"method must be 'svd', 'eigh' or 'cholesky', not {method!r}")
    stack = cov[None]  # a small matrix is factorised faster in a stack
    values, vectors, *_ = _core.svd(stack, True, True) if method == "svd" else _core.eigh(stack, True, False)
    return vectors[0] * apply("sqrt", (abs(values),))
