"""Imports that are put off until first use.

A child forked while another thread is importing would wait for that thread for ever, so a fork waits for them instead.
"""

import _thread
import importlib
import os
from types import ModuleType

_importing = _thread.RLock()
_loaded: dict[str, ModuleType] = {}
os.register_at_fork(before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release)


def load(name: str) -> ModuleType:
    if name not in _loaded:
        with _importing:
            _loaded[name] = importlib.import_module(name)
    return _loaded[name]
