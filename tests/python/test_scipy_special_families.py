"""The special functions of several arguments."""

import numpy as np
import pytest
import scipy.special

from gpupool.scipy import special
from special_functions import between, check, compare, decades, whole

SMALL = [-1, 0, 0.5, 1, 3, np.nan]
POSITIVE = [0.5, 1, 3, -1, np.nan]
UNIT = [-1, 0, 0.3, 1, 2, np.nan]
SHAPE, POINT, REAL = decades(-2, 2), decades(-4, 3), between(-8, 8)
P, TINY = between(0, 1), decades(-60, 0)

# Each function's ranges, and the edges of its arguments.
FUNCTIONS = {
    **dict.fromkeys(
        ["xlogy", "xlog1py", "rel_entr", "kl_div", "huber", "pseudo_huber", "boxcox", "boxcox1p"],
        ([(REAL, REAL), (SHAPE, P)], [SMALL, SMALL]),
    ),
    **dict.fromkeys(["inv_boxcox", "inv_boxcox1p"], ([(REAL, REAL), (P, TINY)], [SMALL, SMALL])),
    **dict.fromkeys(
        ["beta", "betaln", "poch", "binom"],
        ([(REAL, REAL), (SHAPE, SHAPE), (whole(1, 90), whole(-9, 60))], [[-3, -1.5, 0, 0.5, 1, 3], [-1.5, 0.5, 1, 3]]),
    ),
    **dict.fromkeys(
        ["gammainc", "gammaincc"],
        (
            [(SHAPE, POINT), (TINY, POINT), (between(9e3, 1e4),) * 2, (between(2e5, 2.02e5),) * 2],
            [[*SMALL, np.inf]] * 2,
        ),
    ),
    **dict.fromkeys(
        ["gammaincinv", "gammainccinv", "chdtri"], ([(SHAPE, P), (decades(0, 5), TINY)], [POSITIVE[:3], UNIT])
    ),
    **dict.fromkeys(["chdtr", "chdtrc", "pdtr", "pdtrc"], ([(SHAPE, POINT)], [POSITIVE[:4], SMALL])),
    **dict.fromkeys(["fdtr", "fdtrc", "gdtr", "gdtrc"], ([(SHAPE, SHAPE, POINT)], [POSITIVE, POSITIVE, SMALL])),
    **dict.fromkeys(
        ["betainc", "betaincinv"], ([(SHAPE, SHAPE, P), (decades(0, 4),) * 2 + (P,)], [POSITIVE] * 2 + [UNIT])
    ),
    **dict.fromkeys(["bdtr", "bdtrc", "bdtri"], ([(whole(-1, 30), whole(1, 60), P)], ())),
    **dict.fromkeys(["nbdtr", "nbdtrc", "nbdtri"], ([(whole(-1, 30), whole(1, 60), P)], ())),
    "fdtri": ([(decades(-1, 2), decades(-1, 2), P)], [POSITIVE, POSITIVE, UNIT]),
    "pdtri": ([(whole(0, 50), P)], ()),
    "zeta": ([(between(0, 40), POINT), (whole(2, 6), REAL)], [SMALL[:5], SMALL]),
    "polygamma": ([(whole(0, 8), REAL), (whole(0, 8), POINT)], ()),
    "expn": ([(whole(0, 40), POINT)], [[-1, 0, 1, 2], [*SMALL, np.inf]]),
    "yn": ([(whole(-9, 9), between(0.1, 30))], [[-1, 0, 2], SMALL]),
    "radian": ([(REAL, REAL, REAL)], ()),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_scipy(name, rng):
    check(name, rng, *FUNCTIONS[name], rtol=1e-9, atol=1e-11 if name in ("yn", "betaln", "kl_div") else 1e-250)


def test_large_arguments_keep_their_digits():
    compare("betaln", np.array([1e10, 1e15]), np.array([0.5, 3]))
    compare("poch", np.array([1e10, 1e15]), np.array([0.5, -1.5]))


def test_multigammaln(rng):
    a = rng.uniform(2, 20, 9)
    np.testing.assert_allclose(special.multigammaln(a, 4).get(), scipy.special.multigammaln(a, 4), 1e-13)
    with pytest.raises(ValueError, match=r"needs a > \(d - 1\) / 2"):
        special.multigammaln(a, 50)
