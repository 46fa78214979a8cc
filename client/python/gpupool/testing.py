"""numpy.testing's comparisons, for arrays on the device or the host. Arrays on the device are downloaded."""

from __future__ import annotations

from typing import Any

import numpy.testing

from gpupool._creation import asnumpy

__all__ = [
    "assert_allclose", "assert_array_almost_equal", "assert_array_almost_equal_nulp", "assert_array_equal",
    "assert_array_less", "assert_array_list_equal", "assert_array_max_ulp",
]  # fmt: skip


def assert_allclose(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless the arrays agree within a tolerance."""
    numpy.testing.assert_allclose(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_almost_equal(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless the arrays agree to a number of decimals."""
    numpy.testing.assert_array_almost_equal(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_equal(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless the arrays are equal."""
    numpy.testing.assert_array_equal(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_less(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless each element of the first array is below the second's."""
    numpy.testing.assert_array_less(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_almost_equal_nulp(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless the arrays agree to a number of spacings between floats."""
    numpy.testing.assert_array_almost_equal_nulp(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_max_ulp(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless the arrays agree to a number of units in the last place."""
    numpy.testing.assert_array_max_ulp(asnumpy(actual), asnumpy(desired), *args, **kwargs)


def assert_array_list_equal(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless two lists hold equal arrays."""
    numpy.testing.assert_equal(len(actual), len(desired), "the lists' lengths differ")
    for first, second in zip(actual, desired, strict=True):
        assert_array_equal(first, second, *args, **kwargs)
