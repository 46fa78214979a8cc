"""What the daemon says of itself."""

from typing import Any

from gpupool._core import status_json

__all__ = ["status"]


def status() -> dict[str, Any]:
    """Return the daemon's devices and clients, as `gpupool status --json` prints them."""
    import json  # noqa: PLC0415 - most programs never need it, and importing it takes milliseconds

    document: dict[str, Any] = json.loads(status_json())
    return document
