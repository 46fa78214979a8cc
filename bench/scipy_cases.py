"""Calls of gpupool.scipy on large inputs, to time beside CuPy's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np


def cases(xp: Any, scipy: Any) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield labels and calls. `xp` is gpupool or cupy, and `scipy` is gpupool.scipy or cupyx.scipy."""
    rng = np.random.default_rng(0)

    def uniform(*shape: int, dtype: str = "f4") -> Any:
        return xp.asarray(rng.uniform(0.01, 0.99, shape).astype(dtype))

    fft, special, signal, linalg = scipy.fft, scipy.special, scipy.signal, scipy.linalg
    image, doubles = uniform(4096, 4096), uniform(1 << 24, dtype="f8")
    vector, field = image.ravel(), image.astype("c8")

    yield "fft2 with a plan, 4096 x 4096 complex64", partial(fft.fft2, field, plan=fft.get_fft_plan(field))
    yield "fft2 in place, 4096 x 4096 complex64", partial(fft.fft2, field.copy(), overwrite_x=True)
    yield "dct, 4096 x 4096 float32", partial(fft.dct, image)
    yield "idctn, 4096 x 4096 float32", partial(fft.idctn, image, norm="ortho")

    for name in ("erf", "ndtri", "expit"):
        yield f"{name}, 2^24 float32", partial(getattr(special, name), vector)
    for name in ("gammaln", "digamma", "j1", "i0e"):
        yield f"{name}, 2^24 float64", partial(getattr(special, name), doubles * 20)
    yield "gammainc, 2^24 float64", partial(special.gammainc, doubles[::-1] * 20, doubles * 20)
    yield "logsumexp, 4096 x 4096 float32", partial(special.logsumexp, image, axis=1)

    sos = xp.asarray(signal.butter(6, 0.1, output="sos"), "f4")
    yield "convolve2d, 4096 x 4096 float32 with 7 x 7", partial(signal.convolve2d, image, uniform(7, 7), "same")
    yield "fftconvolve, 4096 x 4096 float32 with 65 x 65", partial(signal.fftconvolve, image, uniform(65, 65), "same")
    yield "oaconvolve, 2^24 float32 with 513", partial(signal.oaconvolve, vector, uniform(513))
    yield "resample_poly by 3 / 2, 2^24 float32", partial(signal.resample_poly, vector, 3, 2)
    yield "welch, 2^24 float32", partial(signal.welch, vector, nperseg=1024)
    yield "savgol_filter of 21, 4096 x 4096 float32", partial(signal.savgol_filter, image, 21, 3)
    yield "sosfilt of order 6, 2^24 float32", partial(signal.sosfilt, sos, vector)

    matrix = uniform(2048, 2048, dtype="f8") / 2048 + xp.eye(2048)
    sides = uniform(2048, 512, dtype="f8")
    yield "lu_factor, 2048 x 2048 float64", partial(linalg.lu_factor, matrix)
    yield "lu_solve, 2048 x 2048 float64 with 512 sides", partial(linalg.lu_solve, linalg.lu_factor(matrix), sides)
    yield "solve_triangular, 2048 x 2048 float64 with 512 sides", partial(linalg.solve_triangular, matrix, sides)
    yield "expm, 2048 x 2048 float64", partial(linalg.expm, matrix * 10)
