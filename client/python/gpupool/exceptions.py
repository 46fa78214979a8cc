"""The exceptions and warnings of numpy.exceptions, which gpupool raises and gives as NumPy does."""

from numpy.exceptions import (
    AxisError,
    ComplexWarning,
    ModuleDeprecationWarning,
    TooHardError,
    VisibleDeprecationWarning,
)

from gpupool._numpy_versions import RankWarning

__all__ = [
    "AxisError", "ComplexWarning", "ModuleDeprecationWarning", "RankWarning", "TooHardError",
    "VisibleDeprecationWarning",
]  # fmt: skip
