import os
import zlib

import numpy as np
import pytest

from support import BACKEND, Site


def pytest_report_header():
    return f"gpupool backend: {BACKEND}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and BACKEND != "cuda":
        pytest.skip("needs the CUDA backend")


class SharedDaemon:
    """For the tests that need no daemon of their own. This process follows GPUPOOL_SOCKET when its daemon stops."""

    site = None

    def ensure(self):
        if socket := os.environ.get("GPUPOOL_TEST_SOCKET"):  # one that runs under a tool
            os.environ.update(GPUPOOL_SOCKET=socket, GPUPOOL_BACKEND=BACKEND, GPUPOOL_AUTOSTART="0")
        elif self.site is None:
            self.site = Site()
            # A test seldom repeats a job, so the general kernels would leave the jobs' own kernels untested.
            self.site.start_daemon("--without", "general")
            os.environ.update(self.site.variables)

    def stop(self):
        if self.site is not None:
            self.site.close()
            self.site = None


@pytest.fixture(scope="session")
def shared_daemon():
    daemon = SharedDaemon()
    yield daemon
    daemon.stop()


@pytest.fixture(autouse=True)
def _daemon(request, shared_daemon):
    if "site" not in request.fixturenames:
        shared_daemon.ensure()


@pytest.fixture
def site(shared_daemon):
    """A socket with no daemon yet, which this process's own gpupool uses too."""
    shared_daemon.stop()
    place = Site()
    os.environ.update(place.variables)
    yield place
    if (place.directory / "log").exists():
        print(place.log()[-4000:])  # shown if the test has failed
    place.close()


@pytest.fixture
def rng(request):
    seed = zlib.crc32(request.node.name.encode()) + int(os.environ.get("GPUPOOL_TEST_SEED", "0"))
    print(f"seed {seed}")
    return np.random.default_rng(seed)
