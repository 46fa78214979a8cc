"""`gpupool doctor --report`."""

import cards
from support import BACKEND

JOBS = [
    "transfers", "elementwise", "reductions", "sorting", "indexing", "generating", "fft", "matmul", "blas", "linalg",
    "eig", "images", "convolution", "layers", "attention", "kernel", "sharing", "model",
]  # fmt: skip


def report(site, **env):
    done = site.tool("doctor", "--report", env={"GPUPOOL_AUTOSTART": None, **env})
    verdicts = {line[9:22].strip(): line[:9].strip() for line in done.stdout.splitlines()[1:]}
    return done, verdicts


def test_every_kind_of_job_passes_on_a_daemon_that_is_gone_afterwards(site):
    runtime = site.directory / "run"
    runtime.mkdir(0o700)
    done, verdicts = report(site, XDG_RUNTIME_DIR=runtime)
    assert {job: verdicts.get(job) for job in JOBS} == dict.fromkeys(JOBS, "ok"), done.stdout
    assert (done.returncode, done.stderr) == (0, "")
    assert f"{BACKEND} backend" in done.stdout
    assert "on a daemon of its own" in done.stdout
    assert [path for path in runtime.rglob("*") if path.is_socket()] == []
    assert site.tool("status").returncode == 1


def test_it_uses_a_running_daemon_and_prints_nothing_personal(site):
    home = site.directory / "Renée de Vries (work)"
    home.mkdir()
    env = {"GPUPOOL_CACHE_DIR": home / "cache", "GPUPOOL_ONNXRUNTIME": home / "no runtime.so"}
    site.start_daemon(env=env)
    done, verdicts = report(site, **env)
    assert (done.returncode, verdicts["model"], verdicts["fft"]) == (0, "warning", "ok"), done.stdout
    assert site.device()["jobs_run"] > 0
    assert "Vries" in site.tool("doctor", env=env).stdout
    for secret in ("Vries", "work)", site.directory.name, site.device()["uuid"] or "Renée"):
        assert secret not in done.stdout + done.stderr


def test_settings_that_are_refused_are_not_quoted(site):
    done, verdicts = report(site, GPUPOOL_ALLOW_USER="renee-de-vries")
    assert (done.returncode, verdicts["settings"], verdicts["self-test"]) == (1, "FAILED", "FAILED")
    assert "vries" not in done.stdout + done.stderr


@cards.needs_mocks
def test_a_gpu_that_computes_nothing_fails_it(card, site):
    card.start(wsl=1)
    done, verdicts = report(site, **card.variables(wsl=1))
    assert done.returncode == 1
    assert [job for job in JOBS if verdicts[job] == "ok"] == ["transfers"], done.stdout
    for fact in ("Mock GPU, sm_86", "wddm = yes", "DriverVersion = 130", "sum gave "):
        assert fact in done.stdout
