"""The commonly used functions of scipy.special. Most are kernels, which are compiled at their first use."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from gpupool._core import asarray, ndarray
from gpupool._math import sinc
from gpupool.scipy._arrays import floating
from gpupool.scipy.special._exponentials import log_softmax, logsumexp, softmax
from gpupool.scipy.special._ufunc import SpecialFunction

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = [
    "bdtr",
    "bdtrc",
    "bdtri",
    "beta",
    "betainc",
    "betaincinv",
    "betaln",
    "binom",
    "boxcox",
    "boxcox1p",
    "cbrt",
    "chdtr",
    "chdtrc",
    "chdtri",
    "cosdg",
    "cosm1",
    "cotdg",
    "digamma",
    "ellipe",
    "ellipk",
    "ellipkm1",
    "entr",
    "erf",
    "erfc",
    "erfcinv",
    "erfcx",
    "erfinv",
    "exp1",
    "exp2",
    "exp10",
    "expi",
    "expit",
    "expm1",
    "expn",
    "exprel",
    "fdtr",
    "fdtrc",
    "fdtri",
    "gamma",
    "gammainc",
    "gammaincc",
    "gammainccinv",
    "gammaincinv",
    "gammaln",
    "gammasgn",
    "gdtr",
    "gdtrc",
    "huber",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "inv_boxcox",
    "inv_boxcox1p",
    "j0",
    "j1",
    "k0",
    "k0e",
    "k1",
    "k1e",
    "kl_div",
    "log1p",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "loggamma",
    "logit",
    "logsumexp",
    "multigammaln",
    "nbdtr",
    "nbdtrc",
    "nbdtri",
    "ndtr",
    "ndtri",
    "pdtr",
    "pdtrc",
    "pdtri",
    "poch",
    "polygamma",
    "pseudo_huber",
    "psi",
    "radian",
    "rel_entr",
    "rgamma",
    "round",
    "sinc",
    "sindg",
    "softmax",
    "tandg",
    "xlog1py",
    "xlogy",
    "y0",
    "y1",
    "yn",
    "zeta",
    "zetac",
]  # fmt: skip

_SMALL = "?bBhHe"  # the dtypes that cast safely to float32

# The error functions and the normal distribution.
erf = SpecialFunction("erf", 1, "error")
erfc = SpecialFunction("erfc", 1, "error")
erfcx = SpecialFunction("erfcx", 1, "error")
ndtr = SpecialFunction("ndtr", 1, "error")
log_ndtr = SpecialFunction("log_ndtr", 1, "error")
erfinv = SpecialFunction("erfinv", 1, "error", narrow=_SMALL)
erfcinv = SpecialFunction("erfcinv", 1, "error", narrow=_SMALL)
ndtri = SpecialFunction("ndtri", 1, "error", narrow=_SMALL)

# The gamma function and its relatives.
gamma = SpecialFunction("gamma", 1, "gamma", takes_complex=True)
loggamma = SpecialFunction("loggamma", 1, "gamma", takes_complex=True)
rgamma = SpecialFunction("rgamma", 1, "gamma", takes_complex=True)
digamma = psi = SpecialFunction("digamma", 1, "gamma", takes_complex=True)
gammaln = SpecialFunction("gammaln", 1, "gamma")
gammasgn = SpecialFunction("gammasgn", 1, "gamma")
beta = SpecialFunction("beta", 2, "gamma")
betaln = SpecialFunction("betaln", 2, "gamma")
poch = SpecialFunction("poch", 2, "gamma", narrow=_SMALL)
binom = SpecialFunction("binom", 2, "gamma", narrow=_SMALL)
zetac = SpecialFunction("zetac", 1, "gamma")

# The incomplete gamma and beta functions, and distributions.
gammainc = SpecialFunction("gammainc", 2, "gamma distributions")
gammaincc = SpecialFunction("gammaincc", 2, "gamma distributions")
gammaincinv = SpecialFunction("gammaincinv", 2, "gamma distributions")
gammainccinv = SpecialFunction("gammainccinv", 2, "gamma distributions")
betainc = SpecialFunction("betainc", 3, "gamma distributions", narrow=_SMALL)
betaincinv = SpecialFunction("betaincinv", 3, "gamma distributions", narrow=_SMALL)
bdtr = SpecialFunction("bdtr", 3, "gamma distributions", narrow=_SMALL)
bdtrc = SpecialFunction("bdtrc", 3, "gamma distributions", narrow=_SMALL)
bdtri = SpecialFunction("bdtri", 3, "gamma distributions", narrow=_SMALL)
chdtr = SpecialFunction("chdtr", 2, "gamma distributions", narrow=_SMALL)
chdtrc = SpecialFunction("chdtrc", 2, "gamma distributions", narrow=_SMALL)
chdtri = SpecialFunction("chdtri", 2, "gamma distributions", narrow=_SMALL)
fdtr = SpecialFunction("fdtr", 3, "gamma distributions", narrow=_SMALL)
fdtrc = SpecialFunction("fdtrc", 3, "gamma distributions", narrow=_SMALL)
fdtri = SpecialFunction("fdtri", 3, "gamma distributions", narrow=_SMALL)
gdtr = SpecialFunction("gdtr", 3, "gamma distributions", narrow=_SMALL)
gdtrc = SpecialFunction("gdtrc", 3, "gamma distributions", narrow=_SMALL)
nbdtr = SpecialFunction("nbdtr", 3, "gamma distributions", narrow="e")
nbdtrc = SpecialFunction("nbdtrc", 3, "gamma distributions", narrow="e")
nbdtri = SpecialFunction("nbdtri", 3, "gamma distributions", narrow="e")
pdtr = SpecialFunction("pdtr", 2, "gamma distributions", narrow=_SMALL)
pdtrc = SpecialFunction("pdtrc", 2, "gamma distributions", narrow=_SMALL)
pdtri = SpecialFunction("pdtri", 2, "gamma distributions", narrow="e")

# Bessel functions.
j0 = SpecialFunction("j0", 1, "bessel")
j1 = SpecialFunction("j1", 1, "bessel")
y0 = SpecialFunction("y0", 1, "bessel")
y1 = SpecialFunction("y1", 1, "bessel")
yn = SpecialFunction("yn", 2, "bessel", narrow="e")
i0 = SpecialFunction("i0", 1, "bessel")
i0e = SpecialFunction("i0e", 1, "bessel")
i1 = SpecialFunction("i1", 1, "bessel")
i1e = SpecialFunction("i1e", 1, "bessel")
k0 = SpecialFunction("k0", 1, "bessel")
k0e = SpecialFunction("k0e", 1, "bessel")
k1 = SpecialFunction("k1", 1, "bessel")
k1e = SpecialFunction("k1e", 1, "bessel")

# Exponential and elliptic integrals.
exp1 = SpecialFunction("exp1", 1, "integrals", narrow=_SMALL)
expi = SpecialFunction("expi", 1, "integrals", narrow=_SMALL)
expn = SpecialFunction("expn", 2, "integrals", narrow="e")
ellipk = SpecialFunction("ellipk", 1, "integrals")
ellipkm1 = SpecialFunction("ellipkm1", 1, "integrals")
ellipe = SpecialFunction("ellipe", 1, "integrals")

# Logistic and entropy functions, and other elementary ones.
expit = SpecialFunction("expit", 1, "elementary")
log_expit = SpecialFunction("log_expit", 1, "elementary")
logit = SpecialFunction("logit", 1, "elementary")
xlogy = SpecialFunction("xlogy", 2, "elementary", takes_complex=True)
xlog1py = SpecialFunction("xlog1py", 2, "elementary", takes_complex=True)
entr = SpecialFunction("entr", 1, "elementary", narrow=_SMALL)
rel_entr = SpecialFunction("rel_entr", 2, "elementary", narrow=_SMALL)
kl_div = SpecialFunction("kl_div", 2, "elementary", narrow=_SMALL)
huber = SpecialFunction("huber", 2, "elementary", narrow=_SMALL)
pseudo_huber = SpecialFunction("pseudo_huber", 2, "elementary", narrow=_SMALL)
boxcox = SpecialFunction("boxcox", 2, "elementary", narrow=_SMALL)
boxcox1p = SpecialFunction("boxcox1p", 2, "elementary", narrow=_SMALL)
inv_boxcox = SpecialFunction("inv_boxcox", 2, "elementary", narrow=_SMALL)
inv_boxcox1p = SpecialFunction("inv_boxcox1p", 2, "elementary", narrow=_SMALL)
exprel = SpecialFunction("exprel", 1, "elementary")
cosm1 = SpecialFunction("cosm1", 1, "elementary")
exp10 = SpecialFunction("exp10", 1, "elementary")
sindg = SpecialFunction("sindg", 1, "elementary")
cosdg = SpecialFunction("cosdg", 1, "elementary")
tandg = SpecialFunction("tandg", 1, "elementary")
cotdg = SpecialFunction("cotdg", 1, "elementary")
radian = SpecialFunction("radian", 3, "elementary")
cbrt = SpecialFunction("cbrt", 1)
exp2 = SpecialFunction("exp2", 1)
expm1 = SpecialFunction("expm1", 1, takes_complex=True)
log1p = SpecialFunction("log1p", 1, takes_complex=True)
round = SpecialFunction("round", 1, narrow=_SMALL)

_riemann_zeta = SpecialFunction("riemann_zeta", 1, "gamma")
_hurwitz_zeta = SpecialFunction("zeta", 2, "gamma", narrow=_SMALL)
_polygamma = SpecialFunction("polygamma", 2, "gamma")


def zeta(x: _Operand, q: _Operand | None = None, out: ndarray | None = None) -> ndarray:
    """Return Riemann's zeta function or, given `q`, Hurwitz's."""
    return _riemann_zeta(x, out=out) if q is None else _hurwitz_zeta(x, q, out=out)


def polygamma(n: _Operand, x: _Operand) -> ndarray:
    """Return the nth derivative of digamma."""
    return _polygamma(n if isinstance(n, ndarray) else np.asarray(n)[()], x if isinstance(x, ndarray) else asarray(x))


def multigammaln(a: _Operand, d: int) -> ndarray:
    """Return the logarithm of the multivariate gamma function of dimension `d`. It waits, to check `a`."""
    if np.ndim(d) != 0 or d != math.floor(d) or d < 1:
        raise ValueError(f"d should be a positive integer (dimension), not {d!r}")
    a = floating(a)
    if (a <= (d - 1) / 2).any():
        raise ValueError(f"multigammaln needs a > (d - 1) / 2, which is {(d - 1) / 2}")
    total = sum((gammaln(a - j / 2) for j in range(1, int(d))), gammaln(a))
    return asarray(total, np.float64) + d * (d - 1) / 4 * math.log(math.pi)
