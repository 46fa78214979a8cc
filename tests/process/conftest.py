import os
import shutil

import pytest

from autostart import AUTO, stop_daemons
from cards import Card
from support import BACKEND, BIN


@pytest.fixture
def card(site):
    return Card(site)


@pytest.fixture
def user(site):
    """A site as a user has it: the default socket, autostart turned on, and no systemd."""
    mock = site.directory / "mock"
    mock.mkdir()
    (mock / "systemd-run").write_text("#!/bin/sh\necho Failed to connect to bus >&2\nexit 1\n")
    (mock / "systemd-run").chmod(0o755)
    (site.directory / "run").mkdir()
    site.variables |= {
        **AUTO,
        "GPUPOOL_SOCKET": None,
        "GPUPOOL_BACKEND": "cuda" if BACKEND == "cuda" else None,
        "GPUPOOL_CACHE_DIR": site.directory / "cache",
        "GPUPOOL_IDLE_EXIT": "60",
        "CUDA_VISIBLE_DEVICES": None,
        "PATH": f"{mock}:{os.environ['PATH']}",
        "PYTHONWARNINGS": "ignore",
        "XDG_RUNTIME_DIR": site.directory / "run",
    }
    yield site
    stop_daemons(site)


@pytest.fixture
def start_capturing(site):
    """Starts a daemon that captures and fuses models. The CPU backend gets a worker that imitates a GPU's."""

    def start_daemon(*flags, env=None):
        if BACKEND == "cuda":
            return site.start_daemon(*flags)
        build = BIN.resolve().parent
        shutil.copytree(build / "libexec", site.directory / "libexec", copy_function=os.symlink)
        worker = site.directory / "libexec/gpupool/gpupool-worker-cpu"
        worker.unlink()
        worker.symlink_to(build / "tests/capturing-worker")
        (site.directory / "bin").mkdir()
        return site.start_daemon(*flags, env=env, program=shutil.copy(BIN / "gpupoold", site.directory / "bin"))

    return start_daemon
