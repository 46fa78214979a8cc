"""The cache of plans that CuPy's programs inspect, limit and clear."""

from __future__ import annotations

import operator
import threading
from typing import TYPE_CHECKING, Any

from gpupool import _core

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator

    from gpupool.cuda.cufft import Plan


def _checked_limit(limit: int) -> int:
    if operator.index(limit) < -1:
        raise ValueError(f"a plan cache's limit must be at least 0, or -1 for none, not {limit}")
    return operator.index(limit)


class PlanCache:
    """The plans that one thread has used on one device. When it is full, the least recently used plan is dropped.

    It holds up to `size` plans and `memsize` bytes. A limit of -1 is no limit, and one of 0 turns the cache off.
    """

    def __init__(self, size: int = 16, memsize: int = -1, dev: int = -1) -> None:
        self._size, self._memsize = _checked_limit(size), _checked_limit(memsize)
        self.dev = _core.devices()[0] if dev == -1 else dev
        self._plans: dict[Hashable, Plan] = {}  # the most recently used comes last
        self.hits = self.misses = 0

    def _drop_excess(self) -> None:
        room = 0 if self._memsize == 0 else self._size
        while 0 <= room < len(self._plans):
            del self._plans[next(iter(self._plans))]

    def get(self, key: Hashable, default: Any = None) -> Any:
        """Return a plan, or `default` if the cache does not have it."""
        if key not in self._plans:
            self.misses += 1
            return default
        self.hits += 1
        self._plans[key] = plan = self._plans.pop(key)
        return plan

    def __getitem__(self, key: Hashable) -> Any:
        if (plan := self.get(key)) is None:
            raise KeyError(key)
        return plan

    def __setitem__(self, key: Hashable, plan: Plan) -> None:
        self._plans.pop(key, None)
        self._plans[key] = plan
        self._drop_excess()

    def __delitem__(self, key: Hashable) -> None:
        del self._plans[key]

    def __iter__(self) -> Iterator[tuple[Hashable, Plan]]:
        return iter(list(self._plans.items())[::-1])

    def clear(self) -> None:
        """Drop every plan. The limits stay."""
        self._plans.clear()
        self.hits = self.misses = 0

    def get_size(self) -> int:
        """Return how many plans the cache may hold."""
        return self._size

    def set_size(self, size: int) -> None:
        """Set how many plans the cache may hold."""
        self._size = _checked_limit(size)
        self._drop_excess()

    def get_curr_size(self) -> int:
        """Return how many plans the cache holds."""
        return len(self._plans)

    def get_memsize(self) -> int:
        """Return how many bytes the plans may hold."""
        return self._memsize

    def set_memsize(self, memsize: int) -> None:
        """Set how many bytes the plans may hold."""
        self._memsize = _checked_limit(memsize)
        self._drop_excess()

    def get_curr_memsize(self) -> int:
        """Return how many bytes of device memory the plans hold. That is 0, since a plan owns no workspace."""
        return sum(plan.work_area.mem.size for plan in self._plans.values())

    def __repr__(self) -> str:
        head = (
            f"Plan cache of device {self.dev}: {len(self._plans)} plans (limit {self._size}), "
            f"{self.get_curr_memsize()} bytes (limit {self._memsize}), {self.hits} hits, {self.misses} misses"
        )
        return "\n  ".join([head, *(repr(plan) for _, plan in self)])

    def show_info(self) -> None:
        """Print the limits, the counts and the plans."""
        print(self)


class _Caches(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, PlanCache] = {}


_caches = _Caches()


def cache_of(device: int) -> PlanCache:
    """Return this thread's cache for a device."""
    if device not in _caches.by_device:
        _caches.by_device[device] = PlanCache(dev=device)
    return _caches.by_device[device]
