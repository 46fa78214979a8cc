"""One process of libraries.py: ordinary uses of libraries that import CuPy. Each job ends with a NumPy result."""

import functools
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cupy
import numpy as np
import pylops
import sigpy.mri
from crews import inherited_pipe, repeat
from prysm import coordinates, geometry, mathops, polynomials, propagation

Job = Callable[[], Any]


def sigpy_job() -> Job:
    """Reconstruct a 256x256 MRI image from eight coils' radial samples, in 10 steps of conjugate gradients.

    It is in double precision, because the steps magnify the rounding of atomic sums, which differs from run to run.
    """
    shape, gpu = (256, 256), sigpy.Device(0)
    coils = sigpy.to_device(sigpy.mri.birdcage_maps((8, *shape), dtype="c16"), gpu)
    spokes = sigpy.to_device(sigpy.mri.radial((128, 512, 2), shape, dtype="f8"), gpu)
    samples = sigpy.mri.linop.Sense(coils, spokes) * sigpy.to_device(sigpy.shepp_logan(shape, "c16"), gpu)
    settings = {"coord": spokes, "lamda": 0.1, "max_iter": 10, "device": gpu, "show_pbar": False}
    return lambda: sigpy.mri.app.SenseRecon(samples, coils, **settings).run().get()


def pylops_job() -> Job:
    """Deblur a 1024x1024 image, in 10 steps of CGLS."""
    shape, window = (1024, 1024), np.hanning(15).astype("f4")
    kernel = cupy.asarray(np.outer(window, window) / window.sum() ** 2)
    blur = pylops.signalprocessing.Convolve2D(shape, h=kernel, offset=(7, 7), dtype="f4")
    blurred = blur @ cupy.asarray(np.random.default_rng(0).random(shape, "f4")).ravel()
    return lambda: cupy.asnumpy(pylops.optimization.basic.cgls(blur, blurred, cupy.zeros_like(blurred), niter=10)[0])


def prysm_job() -> Job:
    """Make a 512x512 pupil with 36 Zernike terms, and propagate it to its focus."""
    mathops.np._srcmodule, mathops.fft._srcmodule = cupy, cupy.fft  # how its manual picks a backend
    orders = [polynomials.noll_to_nm(index) for index in range(1, 37)]
    weights = cupy.asarray(np.random.default_rng(0).normal(0, 20, len(orders)))

    def job() -> Any:
        radius, angle = coordinates.cart_to_polar(*coordinates.make_xy_grid(512, diameter=10))
        modes = cupy.stack(list(polynomials.zernike_nm_sequence(orders, radius / 5, angle)))
        phase = polynomials.sum_of_2d_modes(modes, weights)
        pupil = propagation.Wavefront.from_amp_and_phase(geometry.circle(5, radius), phase, 0.6328, 10 / 512)
        return pupil.focus(100, Q=2).intensity.data.get()

    return job


@functools.cache
def job_of(library: str) -> Job:
    return {"sigpy": sigpy_job, "pylops": pylops_job, "prysm": prysm_job}[library]()


def serve(pipe: Connection) -> None:
    result = None
    while True:
        match pipe.recv():
            case ("result",):
                pipe.send([result])
            case (library, start, seconds):  # from Crew.run
                *answer, result = repeat(job_of(library), start, seconds)
                pipe.send([answer])


if __name__ == "__main__":
    serve(inherited_pipe(int(sys.argv[1])))
