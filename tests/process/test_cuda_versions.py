"""Which of NVIDIA's libraries the daemon picks, by the driver and by what is installed. The driver is a mock."""

import numpy as np
import pytest

import cards
import gpupool as gp

pytestmark = cards.needs_mocks


@pytest.fixture
def packages(site):
    """Python's packages, with CUDA 12's wheels as PyTorch installs them."""
    directory = site.directory / "site packages"
    for wheel, name, mock in cards.libraries_of(12):
        cards.link(directory / "nvidia" / wheel / "lib" / name, mock)
    return directory


def libraries_in_use(site):
    values = np.arange(5, dtype="i4")
    np.testing.assert_array_equal(gp.asarray(values).get(), values)
    return site.device()["features"]["cuda_libraries"]


@pytest.mark.parametrize(
    ("driver", "chosen", "wanted"),
    [(12040, None, "CUDA 12, from pip's packages"), (13000, None, "CUDA 13"), (13000, 12, "CUDA 12")],
)
def test_the_driver_picks_between_two_versions(card, site, packages, driver, chosen, wanted):
    card.start(version=driver, env={"PYTHONPATH": packages, "GPUPOOL_CUDA_MAJOR": chosen})
    assert libraries_in_use(site).startswith(wanted)
    np.testing.assert_array_equal(gp.linalg.eigvalsh(gp.empty((3, 40, 40))).get(), np.ones((3, 40)))


def test_the_version_that_onnx_runtime_was_built_for_is_preferred(card, site, packages):
    (packages / "onnxruntime/capi").mkdir(parents=True)
    (packages / "onnxruntime/capi/build_and_package_info.py").write_text("cuda_version = '12.8'\n")
    card.start(version=13000, env={"PYTHONPATH": packages})
    assert libraries_in_use(site).startswith("CUDA 12")


def test_a_header_that_the_wheels_lack_is_named_with_the_cure(card, packages):
    (packages / "nvidia/cuda_runtime/include").mkdir(parents=True)
    card.start(version=12080, env={"PYTHONPATH": packages})
    with pytest.raises(gp.CompileError, match=r"pip install 'gpupool\[cuda12\]'(.|\n)*cuda/std/complex"):
        gp.ElementwiseKernel("T x", "T y", "y = x")(gp.empty(4, "c8"))


def doctors_line(card, **settings):
    env = {**card.variables(**settings), "GPUPOOL_AUTOSTART": "1"}
    [line] = [line for line in card.site.tool("doctor", env=env).stdout.splitlines() if line[9:].startswith("cuda ")]
    return line


def test_a_driver_that_is_older_than_the_libraries_is_told_which_to_install(card):
    assert "pip install 'gpupool[cuda12]'" in doctors_line(card, version=12080, env={"GPUPOOL_CUDA_MAJOR": 13})


def test_a_library_that_cannot_be_loaded_is_named_with_the_cure(card, packages):
    (packages / "broken").write_text("")
    cards.link(packages / "nvidia/cublas/lib/libcublas.so.12", packages / "broken")
    line = doctors_line(card, version=12080, env={"PYTHONPATH": packages})
    assert "cannot load cuBLAS" in line
    assert "pip install 'gpupool[cuda12]'" in line


def test_a_version_that_gpupool_lacks_is_refused(card):
    assert "GPUPOOL_CUDA_MAJOR must be 13 or 12, not 11" in doctors_line(card, env={"GPUPOOL_CUDA_MAJOR": 11})
