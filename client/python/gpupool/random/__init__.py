"""Random numbers, made on the device, with the signatures of cupy.random. The default engine is Philox4x32-10.

A seed gives the same uniform numbers and integers on every backend, but not NumPy's or CuPy's. A generator that a
process inherits through `fork` goes its own way in each child, and the same way each time that the program runs.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from gpupool.random._bits import XORWOW, BitGenerator, MRG32k3a, Philox4x3210
from gpupool.random._generators import Generator, RandomState, default_rng

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = [
    "XORWOW", "BitGenerator", "Generator", "MRG32k3a", "Philox4x3210", "RandomState", "beta", "binomial", "bytes",
    "chisquare", "choice", "default_rng", "dirichlet", "exponential", "f", "gamma", "geometric", "get_random_state",
    "gumbel", "hypergeometric", "laplace", "logistic", "lognormal", "logseries", "multinomial", "multivariate_normal",
    "negative_binomial", "noncentral_chisquare", "noncentral_f", "normal", "pareto", "permutation", "poisson", "power",
    "rand", "randint", "randn", "random", "random_integers", "random_sample", "ranf", "rayleigh", "reset_states",
    "sample", "seed", "set_random_state", "shuffle", "standard_cauchy", "standard_exponential", "standard_gamma",
    "standard_normal", "standard_t", "triangular", "uniform", "vonmises", "wald", "weibull", "zipf",
]  # fmt: skip

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_state: RandomState


def get_random_state() -> RandomState:
    """Return the generator behind this module's functions. It serves every device."""
    return _state


def set_random_state(rs: RandomState) -> None:
    """Replace the generator behind this module's functions."""
    global _state  # noqa: PLW0603
    if not isinstance(rs, RandomState):
        raise TypeError(f"set_random_state takes a RandomState, not {type(rs).__name__}")
    _state = rs


def reset_states() -> None:
    """Start this module's functions afresh, from the variable CUPY_SEED if that is set."""
    given = os.environ.get("CUPY_SEED")
    set_random_state(RandomState(int(given) if given else None))


def _function(method: Callable[Concatenate[RandomState, _Arguments], _Result]) -> Callable[_Arguments, _Result]:
    """Return a function that calls a method of the current RandomState."""
    name = method.__name__

    def function(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return getattr(_state, name)(*args, **kwargs)  # type: ignore[no-any-return]

    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__wrapped__ = method.__doc__, method.__get__(_state)  # type: ignore[attr-defined]
    return function


reset_states()
beta = _function(RandomState.beta)
binomial = _function(RandomState.binomial)
bytes = _function(RandomState.bytes)
chisquare = _function(RandomState.chisquare)
choice = _function(RandomState.choice)
dirichlet = _function(RandomState.dirichlet)
exponential = _function(RandomState.exponential)
f = _function(RandomState.f)
gamma = _function(RandomState.gamma)
geometric = _function(RandomState.geometric)
gumbel = _function(RandomState.gumbel)
hypergeometric = _function(RandomState.hypergeometric)
laplace = _function(RandomState.laplace)
logistic = _function(RandomState.logistic)
lognormal = _function(RandomState.lognormal)
logseries = _function(RandomState.logseries)
multinomial = _function(RandomState.multinomial)
multivariate_normal = _function(RandomState.multivariate_normal)
negative_binomial = _function(RandomState.negative_binomial)
noncentral_chisquare = _function(RandomState.noncentral_chisquare)
noncentral_f = _function(RandomState.noncentral_f)
normal = _function(RandomState.normal)
pareto = _function(RandomState.pareto)
permutation = _function(RandomState.permutation)
poisson = _function(RandomState.poisson)
power = _function(RandomState.power)
rand = _function(RandomState.rand)
randint = _function(RandomState.randint)
randn = _function(RandomState.randn)
random_integers = _function(RandomState.random_integers)
rayleigh = _function(RandomState.rayleigh)
seed = _function(RandomState.seed)
shuffle = _function(RandomState.shuffle)
standard_cauchy = _function(RandomState.standard_cauchy)
standard_exponential = _function(RandomState.standard_exponential)
standard_gamma = _function(RandomState.standard_gamma)
standard_normal = _function(RandomState.standard_normal)
standard_t = _function(RandomState.standard_t)
triangular = _function(RandomState.triangular)
uniform = _function(RandomState.uniform)
vonmises = _function(RandomState.vonmises)
wald = _function(RandomState.wald)
weibull = _function(RandomState.weibull)
zipf = _function(RandomState.zipf)
random = random_sample = ranf = sample = _function(RandomState.random)
