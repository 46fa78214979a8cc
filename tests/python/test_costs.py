"""On a GPU each job is a launch, and each download is a wait. These calls must need no more of either."""

import numpy as np
import pytest
from costs import cost_of
from twins import assert_agrees

import gpupool as gp

VALUES = np.cos(np.arange(48.0)).reshape(6, 8)
ROWS = np.array([5, 0, 2, 2])

# The most jobs, the most downloads, and the call. `a` is VALUES and `i` is ROWS.
CALLS = {
    "take": (1, 0, lambda xp, a, i: xp.take(a, i, 0)),
    "two index arrays": (3, 0, lambda xp, a, i: a[i, i]),
    "choose": (1, 0, lambda xp, a, i: xp.choose(i, a[:, :4])),
    "extract": (6, 1, lambda xp, a, i: xp.extract(a > 0, a)),
    "ravel_multi_index": (2, 0, lambda xp, a, i: xp.ravel_multi_index((i, i), (6, 8))),
    "unravel_index": (2, 0, lambda xp, a, i: xp.unravel_index(i, (3, 2))),
    "an integer power": (1, 0, lambda xp, a, i: i**i),
    "delete": (2, 0, lambda xp, a, i: xp.delete(a, 2, 1)),
    "insert": (3, 0, lambda xp, a, i: xp.insert(a, 2, a[0], 0)),
    "insert at several places": (8, 0, lambda xp, a, i: xp.insert(a, [4, 1], a[:2], 0)),
    "roll": (4, 0, lambda xp, a, i: xp.roll(a, (1, 2), (0, 1))),
    "cross": (9, 0, lambda xp, a, i: xp.cross(a[:, :3], a[:, 3:6])),
    "polyval": (9, 0, lambda xp, a, i: xp.polyval(a[0], a)),
    "tril": (3, 0, lambda xp, a, i: xp.tril(a)),
    "triu_indices": (6, 0, lambda xp, a, i: xp.triu_indices(6, 1)),
    "linspace": (2, 0, lambda xp, a, i: xp.linspace(0, 1, 7)),
    "iscomplex": (1, 0, lambda xp, a, i: xp.iscomplex(a)),
    "ldexp": (1, 0, lambda xp, a, i: xp.ldexp(a[:, :4], i)),
    "isposinf": (1, 0, lambda xp, a, i: xp.isposinf(a)),
    "nan_to_num": (3, 0, lambda xp, a, i: xp.nan_to_num(a)),
    "nanmean": (5, 0, lambda xp, a, i: xp.nanmean(a, 1)),
    "nanvar": (9, 0, lambda xp, a, i: xp.nanvar(a, 1)),
    "nanargmax": (5, 1, lambda xp, a, i: xp.nanargmax(a)),
    "quantile": (8, 0, lambda xp, a, i: xp.quantile(a, 0.3, 1)),
    "gradient": (6, 0, lambda xp, a, i: xp.gradient(a, axis=1)),
    "digitize": (2, 0, lambda xp, a, i: xp.digitize(a, np.array([-0.5, 0, 0.5]))),
    "interp": (1, 0, lambda xp, a, i: xp.interp(a, a[0, 4:7], a[1, :3])),
    "inv": (2, 1, lambda xp, a, i: xp.linalg.inv(a[:2, :2])),
    "solve": (2, 1, lambda xp, a, i: xp.linalg.solve(a[:2, :2], a[2:4])),
    "cholesky": (2, 1, lambda xp, a, i: xp.linalg.cholesky(a[:1, :1])),
    "qr": (1, 0, lambda xp, a, i: xp.linalg.qr(a[:, :2])[1]),
    "svdvals": (2, 1, lambda xp, a, i: xp.linalg.svdvals(a[:, :2])),
    "eigvalsh": (2, 1, lambda xp, a, i: xp.linalg.eigvalsh(a[:2, :2])),
    "unique": (10, 1, lambda xp, a, i: xp.unique(a)),
    "isin": (4, 0, lambda xp, a, i: xp.isin(a, a[0])),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_takes_few_jobs_and_waits(name):
    most_jobs, most_downloads, call = CALLS[name]
    a, i = gp.asarray(VALUES), gp.asarray(ROWS)
    result, cost = cost_of(lambda: call(gp, a, i))
    assert_agrees(result, call(np, VALUES, ROWS), 0)
    assert 0 < cost.jobs <= most_jobs
    assert cost.downloads <= most_downloads
