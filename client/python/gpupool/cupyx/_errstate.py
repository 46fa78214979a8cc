"""CuPy's switches for floating-point errors. gpupool has one setting: `linalg` raises, and nothing else does."""

import contextlib
from collections.abc import Iterator

from gpupool._errors import UnsupportedError

_SETTINGS = {"divide": "ignore", "over": "ignore", "under": "ignore", "invalid": "ignore", "linalg": "raise"}


def geterr() -> dict[str, str]:
    """Return how each kind of error is handled."""
    return dict(_SETTINGS)


def seterr(**settings: str | None) -> dict[str, str]:
    """Check that each setting is the one that gpupool has, and return them all."""
    for kind, action in settings.items():
        if kind not in _SETTINGS:
            raise TypeError(f"there is no kind of error named {kind!r}")
        if action not in (None, _SETTINGS[kind]):
            raise UnsupportedError(f"{kind}={action!r}: gpupool has only {kind}={_SETTINGS[kind]!r}")
    return geterr()


@contextlib.contextmanager
def errstate(**settings: str | None) -> Iterator[None]:
    """Check the settings as `seterr` does, for a block of code."""
    seterr(**settings)
    yield
