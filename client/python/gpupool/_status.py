"""What the daemon says of itself."""

from typing import Any

from gpupool._core import status_json
from gpupool._lazy import load

__all__ = ["status"]


def status() -> dict[str, Any]:
    """Return the daemon's devices and clients, as `gpupool status --json` prints them."""
    # Most programs never need json, and importing it takes milliseconds.
    document: dict[str, Any] = load("json").loads(status_json())
    return document
