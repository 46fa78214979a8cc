"""The marks of cupy.cuda.nvtx. They have no effect: a profiler attached to this process would see no CUDA calls."""

__all__ = ["Mark", "RangePop", "RangePush", "available"]

available = False


def Mark(message: str, id_color: int = -1) -> None:
    """Do nothing."""


def RangePush(message: str, id_color: int = -1) -> None:
    """Do nothing."""


def RangePop() -> None:
    """Do nothing."""
