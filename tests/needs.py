"""Skips the tests whose optional packages are missing."""

import importlib.util

import pytest

from support import BACKEND


def numba_for_compiling():
    """Return `numba`, if numba-cuda is installed too. Importing that package would load NVIDIA's libraries."""
    if importlib.util.find_spec("numba_cuda") is None:
        pytest.skip("needs numba-cuda: run scripts/test numba", allow_module_level=True)
    return pytest.importorskip("numba")


def numba_for_kernels():
    """Return `numba`, if kernels can run on this backend."""
    return numba_for_compiling() if BACKEND == "cuda" else pytest.importorskip("numba")
