"""The lengths that cuFFT transforms fastest: those with no prime factor above 7."""

import functools
import operator


def _odd_fast_lengths(limit: int) -> list[int]:
    lengths = [1]
    for prime in (3, 5, 7):
        for length in lengths:  # the loop also visits the lengths that it appends
            if length * prime <= limit:
                lengths.append(length * prime)
    return lengths


def _checked(target: int) -> int:
    if operator.index(target) < 0:
        raise ValueError("Target length must be positive")
    return operator.index(target)


@functools.lru_cache(typed=True)
def next_fast_len(target: int, real: bool = False) -> int:
    """Return the least length from `target` that has no prime factor above 7."""
    target = _checked(target)
    return target and min(n << (-(-target // n) - 1).bit_length() for n in _odd_fast_lengths(2 * target))


@functools.lru_cache(typed=True)
def prev_fast_len(target: int, real: bool = False) -> int:
    """Return the greatest length up to `target` that has no prime factor above 7."""
    target = _checked(target)
    return target and max(n << (target // n).bit_length() - 1 for n in _odd_fast_lengths(target))
