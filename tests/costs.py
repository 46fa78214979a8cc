"""Counts the work that a call gives the daemon."""

from typing import NamedTuple

import gpupool as gp


class Cost(NamedTuple):
    jobs: int  # including transfers
    downloads: int


def _so_far():
    gp.synchronize()
    me = next(client for client in gp.status()["clients"] if client["you"])
    return me["jobs_run"] + me["jobs_skipped"], me["downloads"]


def cost_of(call):
    """Return the call's result and its cost."""
    before = _so_far()
    result = call()
    return result, Cost(*(now - then for now, then in zip(_so_far(), before, strict=True)))
