"""Lets einops take gpupool's arrays. It finds its backends among the subclasses of its own."""

from einops._backends import CupyBackend

import gpupool


class GpupoolBackend(CupyBackend):  # type: ignore[misc]
    framework_name = "gpupool"

    def __init__(self) -> None:
        self.cupy = gpupool
