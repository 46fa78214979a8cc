"""FFT plans beside a realtime client."""

import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil
import pytest

import gpupool as gp
from support import DEADLINE, eventually, is_gone, suspend

pytestmark = pytest.mark.gpu


def planners(site):
    return [child for child in psutil.Process(site.daemon.pid).children() if child.name().startswith("gpupool-planner")]


def ask(client):
    client.stdin.write("\n")
    client.stdin.flush()
    return client.stdout.readline()


def start_realtime_client(site):
    def program():
        gp.priority("realtime")
        for length, _ in enumerate(sys.stdin, 16):
            print(round(gp.fft.fft(gp.ones(length, "c8")).get()[0].real))

    client = site.spawn(program)
    assert ask(client) == "16\n"
    return client


def test_only_others_plans_beside_a_realtime_client_go_to_a_planner_which_ends_when_idle(site, rng):
    site.start_daemon()
    assert gp.fft.fft(gp.ones(100, "c8")).get()[0] == pytest.approx(100)
    realtime = start_realtime_client(site)
    assert planners(site) == []

    x = rng.random((12, 35))
    for name, values, options in (
        ("fft", x.astype("c8"), {}),
        ("fft", x.astype("c16"), {"axis": 0}),
        ("rfft2", x.astype("f4"), {}),
        ("irfft", x.astype("c16"), {}),
    ):
        ask(realtime)
        got = getattr(gp.fft, name)(gp.asarray(values), **options).get()
        np.testing.assert_allclose(got, getattr(np.fft, name)(values, **options), atol=1e-3)
    (planner,) = planners(site)
    eventually(lambda: is_gone(planner.pid))
    assert "may hold up" not in site.log()


@pytest.mark.parametrize("victim", ["planner", "worker"])
def test_a_stuck_planner_holds_up_only_who_wants_the_plan_and_a_death_loses_nothing(site, victim):
    site.start_daemon()
    realtime = start_realtime_client(site)
    gp.fft.fft(gp.ones(100, "c8")).wait()
    (planner,) = planners(site)
    suspend(planner.pid)
    assert ask(realtime) == "17\n"
    # The call itself waits, because only the plan tells how much memory to reserve.
    spectrum = ThreadPoolExecutor(1).submit(lambda: gp.fft.fft(gp.ones(101, "c8")).get())
    assert not wait([spectrum], 0.3).done
    assert ask(realtime) == "18\n"

    if victim == "planner":
        planner.kill()
    else:
        site.kill_worker()
        planner.resume()
    assert spectrum.result(DEADLINE)[0] == pytest.approx(101)
    assert ("may hold up realtime clients: the planner" in site.log()) == (victim == "planner")
    assert ask(realtime) == "19\n"
