"""Random draws that are made of uniform and normal ones."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import torch

from gpupool_torch.operators._table import implements, widened

_Generator: TypeAlias = torch.Generator | None


def _check(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def _like(x: torch.Tensor) -> torch.Tensor:
    return torch.empty(x.shape, dtype=torch.float64 if x.dtype == torch.float64 else torch.float32, device=x.device)


def _inside_unit_interval(x: torch.Tensor, generator: _Generator) -> torch.Tensor:
    """Uniform numbers in the shape of `x` that are neither 0 nor 1, so their logarithms are negative and finite."""
    draws = _like(x).uniform_(generator=generator)
    return draws.clamp_(min=torch.finfo(draws.dtype).eps / 4)


@implements("exponential_")
def exponential_(x: torch.Tensor, rate: float, generator: _Generator) -> torch.Tensor:
    _check(rate > 0 and x.is_floating_point(), f"exponential_ needs floats and lambda > 0.0, but found lambda={rate}")
    return x.copy_(_inside_unit_interval(x, generator).log() / -rate)


@implements("geometric_")
def geometric_(x: torch.Tensor, p: float, generator: _Generator) -> torch.Tensor:
    _check(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    return x.copy_((_inside_unit_interval(x, generator).log() / math.log1p(-p)).ceil())


@implements("cauchy_")
def cauchy_(x: torch.Tensor, median: float, sigma: float, generator: _Generator) -> torch.Tensor:
    _check(sigma > 0 and x.is_floating_point(), f"cauchy_ needs floats and sigma > 0.0, but found sigma={sigma}")
    return x.copy_(((_inside_unit_interval(x, generator) - 0.5) * math.pi).tan() * sigma + median)


@implements("log_normal_")
def log_normal_(x: torch.Tensor, mean: float, deviation: float, generator: _Generator) -> torch.Tensor:
    _check(deviation > 0 and x.is_floating_point(), f"log_normal_ needs floats and std > 0.0, but found {deviation}")
    return x.copy_(_like(x).normal_(mean, deviation, generator=generator).exp())


@implements("normal.Tensor_float", "normal.float_Tensor", "normal.Tensor_Tensor")
def normal(mean: Any, deviation: Any, generator: _Generator) -> torch.Tensor:
    _check((torch.as_tensor(deviation) >= 0).all(), "normal expects all elements of std >= 0.0")
    return torch.empty_like(mean + deviation).normal_(generator=generator) * deviation + mean


@implements("bernoulli.out")
def bernoulli(probabilities: torch.Tensor, generator: _Generator, out: torch.Tensor) -> torch.Tensor:
    return out.resize_(probabilities.shape).bernoulli_(probabilities, generator=generator)


@implements("rrelu_with_noise")
def rrelu(x: torch.Tensor, slopes: torch.Tensor, low: float, high: float, trains: bool, generator: _Generator) -> Any:
    if not trains:
        return torch.nn.functional.leaky_relu(x, (low + high) / 2)
    return x * slopes.uniform_(low, high, generator=generator).masked_fill_(x > 0, 1)


implements("rrelu_with_noise_")(lambda x, *rest: x.copy_(rrelu(x, *rest)))


@implements("randperm.generator_out")
def randperm(count: int, generator: _Generator, out: torch.Tensor) -> torch.Tensor:
    _check(count >= 0, f"n must be non-negative, got {count}")
    keys = torch.empty(count, dtype=torch.int64, device=out.device).random_(generator=generator)
    return out.resize_(count).copy_(keys.argsort())


@implements("multinomial")
def multinomial(weights: torch.Tensor, count: int, replaces: bool, generator: _Generator) -> torch.Tensor:
    _check(weights.ndim in (1, 2) and weights.is_floating_point(), "prob_dist must be 1 or 2 dim, and floating-point")
    _check(count > 0, "cannot sample n_sample <= 0 samples")
    _check(replaces or count <= weights.shape[-1], "cannot sample n_sample > prob_dist.size(-1) without replacement")
    weights = widened(weights)
    _check(
        ((weights >= 0) & (weights < torch.inf)).all() & (weights.sum(-1) > 0).all(),
        "probability tensor contains either `inf`, `nan` or element < 0, or a row that sums to 0",
    )
    if replaces and count > 1:
        totals = weights.double().cumsum(-1)
        draws = totals.new_empty(*weights.shape[:-1], count).uniform_(generator=generator)
        return torch.searchsorted(totals, draws * totals[..., -1:], right=True)
    # Each item rings after an exponential time whose rate is its weight, and the first to ring are drawn.
    speeds = weights / torch.empty_like(weights).exponential_(generator=generator)
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices


@implements("_standard_gamma")
def standard_gamma(shape: torch.Tensor, generator: _Generator) -> torch.Tensor:
    """Marsaglia and Tsang's rejection method. A shape below 1 is raised by 1, and the draw scaled to match."""
    alpha = shape.double()
    d = alpha.where(alpha >= 1, alpha + 1) - 1 / 3
    result = torch.full_like(d, torch.nan)
    is_pending = (alpha >= 0) & (alpha < torch.inf)
    while is_pending.any():
        x = torch.empty_like(d).normal_(generator=generator)
        cube = (1 + x / (9 * d).sqrt()) ** 3
        bound = x * x / 2 + d * (1 - cube + cube.log())  # NaN for a negative cube, which is so rejected
        is_accepted = is_pending & (_inside_unit_interval(d, generator).log() < bound)
        result, is_pending = (d * cube).where(is_accepted, result), is_pending & ~is_accepted
    result = result.where(alpha >= 1, result * _inside_unit_interval(d, generator) ** (1 / alpha))
    return result.to(shape.dtype).clamp(min=torch.finfo(shape.dtype).tiny)


@implements("_sample_dirichlet")
def dirichlet(concentrations: torch.Tensor, generator: _Generator) -> torch.Tensor:
    draws = standard_gamma(concentrations.double(), generator)
    limits = torch.finfo(concentrations.dtype)
    return (draws / draws.sum(-1, keepdim=True)).to(concentrations.dtype).clamp(limits.tiny, 1 - limits.eps / 2)
