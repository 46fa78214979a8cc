"""`cmake --install`, and the Debian packages that `scripts/test install` has built."""

import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest

from outside import PACKAGES, ROOT, needs_of, run

PLAIN_C = r"""
#include <gpupool/gpupool.h>
#include <stdio.h>
int main(void) {
  const int64_t length = 2;
  float values[2] = {3, 4};
  gpupool_array *x, *norm;
  if (gpupool_empty(NULL, GPUPOOL_FLOAT32, 1, &length, &x) || gpupool_upload(x, values, sizeof values) ||
      gpupool_nrm2(x, &norm) || gpupool_download(norm, values, sizeof *values)) return puts(gpupool_last_error());
  printf("norm %g\n", values[0]);
  return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(place):
    run("cmake", "--install", ROOT / "build/main", "--prefix", place / "first")
    return (place / "first").rename(place / "moved")


@pytest.fixture(scope="module")
def unpacked(place):
    for package in PACKAGES.glob("*.deb"):
        run("dpkg-deb", "--extract", package, place / "root")
    return place / "root"


@pytest.fixture
def env(place, prefix):
    variables = {"GPUPOOL_SOCKET": place / "socket"}
    yield variables
    run(prefix / "bin/gpupool", "stop", **variables)


def test_a_cmake_project_runs_the_main_job(place, prefix, env):
    project = shutil.copytree(ROOT / "tests/packages/consumer", place / "consumer")
    shutil.copy(ROOT / "examples/align.cpp", project)
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build")
    assert "was shifted by (17, 40)" in run(project / "build/align", **env)


def test_a_c_program_links_by_pkg_config(place, unpacked, env):
    (description,) = unpacked.rglob("gpupool.pc")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "gpupool", PKG_CONFIG_PATH=description.parent))
    (place / "plain.c").write_text(PLAIN_C)
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", place / "plain.c", "-o", place / "plain", *flags)
    assert "norm 5" in run(place / "plain", LD_LIBRARY_PATH=description.parent.parent, **env)


def test_the_library_exports_the_c_api_and_nothing_else(prefix):
    (library,) = prefix.rglob("libgpupool.so.0")
    exported = {line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", library).splitlines()}
    declared = re.findall(r"GPUPOOL_API [^;(]*\b(gpupool_\w+)\(", (prefix / "include/gpupool/gpupool.h").read_text())
    assert exported == {"GPUPOOL_0", *(f"{name}@@GPUPOOL_0" for name in declared)}
    assert needs_of(library) == set()


@pytest.mark.parametrize("kind", ["system", "user"])
def test_systemd_accepts_the_units(place, unpacked, kind):
    units = shutil.copytree(unpacked / "usr/lib/systemd" / kind, place / kind)
    service = units / "gpupool.service"
    service.write_text(service.read_text().replace("ExecStart=gpupoold", f"ExecStart={unpacked}/usr/bin/gpupoold"))
    command = ["systemd-analyze", f"--{kind}", "verify", "--recursive-errors=no", *units.iterdir()]
    assert run(*command, XDG_RUNTIME_DIR=place, MANPATH=unpacked / "usr/share/man") == ""


def test_the_units_reach_the_gpu_on_a_machine_that_has_not_loaded_its_driver_and_under_wsl(unpacked):
    system, user = ((unpacked / f"usr/lib/systemd/{kind}/gpupool.service").read_text() for kind in ("system", "user"))
    needed = {"Wants=modprobe@nvidia_uvm.service", "After=modprobe@nvidia_uvm.service", "DeviceAllow=/dev/dxg rw"}
    assert needed <= set(system.splitlines())
    assert "\nExecStartPre=-+nvidia-modprobe " in user  # the + lifts NoNewPrivileges


def test_the_packaged_daemon_passes_the_self_test_on_this_machines_device(place, unpacked):
    backend = "cuda" if Path("/dev/nvidiactl").exists() else "cpu"
    report = run(
        unpacked / "usr/bin/gpupool", "doctor", "--report", GPUPOOL_BACKEND=backend, GPUPOOL_SOCKET=place / "no"
    )
    assert f"{backend} backend, " in report
    assert "\nok       matmul " in report


def test_the_users_unit_listens_where_clients_look(place, unpacked):
    path = re.search(r"ListenStream=%t(.*)", (unpacked / "usr/lib/systemd/user/gpupool.socket").read_text())[1]
    assert run(unpacked / "usr/bin/gpupool", "stop", XDG_RUNTIME_DIR=place) == f"No daemon answers at {place}{path}\n"


def test_the_shipped_settings_are_good_even_with_nothing_commented_out(place, unpacked):
    text = (unpacked / "etc/gpupool/gpupool.toml").read_text().replace('["gpupool"]', "[61100]")
    (place / "all.toml").write_text(re.sub(r"^# ([\w-]+ = )", r"\1", text, flags=re.MULTILINE))
    checked = run(unpacked / "usr/bin/gpupoold", "--check", "--config", place / "all.toml")
    assert "client-memory = 8GiB" in checked


def test_the_packages_have_their_manuals_and_depend_on_the_right_things(unpacked):
    for program, word in [("gpupoold", r"\-\-client\-memory"), ("gpupool", r"\-\-frames")]:
        assert word in gzip.decompress((unpacked / f"usr/share/man/man1/{program}.1.gz").read_bytes()).decode()
    depends = {each.name.split("_")[0]: run("dpkg-deb", "--field", each, "Depends") for each in PACKAGES.glob("*.deb")}
    assert set(depends) == {"gpupool", "libgpupool0", "libgpupool-dev"}
    assert "libgpupool0 (= " in depends["libgpupool-dev"]
    assert "libstdc++6" in depends["gpupool"]
