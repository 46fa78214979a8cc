"""What must hold under every NumPy. test_wheel.py runs it in environments that have neither pytest nor SciPy."""

import ast
import functools
import importlib
import pkgutil
from pathlib import Path

import numpy as np

import gpupool as gp

PACKAGE = Path(gp.__file__).parent


def check_every_module_imports():
    for module in pkgutil.walk_packages([str(PACKAGE)], "gpupool.", onerror=lambda name: None):
        try:
            importlib.import_module(module.name)
        except ImportError as error:  # some need other packages
            if (error.name or "").partition(".")[0] in ("numpy", "gpupool"):
                raise


def names_of_numpy_in(path):
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (text := ast.unparse(node)).startswith("np.") and "(" not in text:
            yield text


def check_every_name_of_numpys_exists():
    guarded = {"np.row_stack"}  # the package sets it
    for path in PACKAGE.rglob("*.py"):
        for name in set(names_of_numpy_in(path)) - guarded:
            if "[" not in name:
                functools.reduce(getattr, name.split(".")[1:], np)


def check_promotion_is_numpy_2s():
    small = gp.ones(2, "u1")
    assert gp.result_type(small, 300) == np.uint8
    assert gp.result_type(np.float32, np.float64(1)) == np.float64
    assert gp.result_type(np.float32, 1j) == np.complex64
    assert gp.result_type(small, 1.5) == np.float64
    assert not gp.can_cast(np.int64(1), "i1")
    assert gp.quantile(gp.arange(3, dtype="f4"), 0.5).dtype == np.float32
    assert gp.r_[gp.ones(1, "f4"), 1e300].dtype == np.float32
    assert gp.isdtype(small.dtype, ("bool", "integral"))
    assert not gp.isdtype(small.dtype, "real floating")
    assert gp.bitwise_count(gp.asarray([7])).tolist() == [3]
    assert gp.ones(1, gp.bool).dtype == np.bool_


def check_a_pending_download():
    pending = gp.arange(3).get(blocking=False)
    pending.wait()
    assert (type(pending + 1), type(pending.sum())) == (np.ndarray, np.int64)


def check_dlpack():
    values = np.arange(6.0).reshape(2, 3)
    assert gp.from_dlpack(values).tolist() == values.tolist()
    capsule = gp.asarray(values).__dlpack__(max_version=(1, 0), dl_device=(1, 0))
    assert gp.fromDlpack(capsule).tolist() == values.tolist()


check_every_module_imports()
check_every_name_of_numpys_exists()
check_promotion_is_numpy_2s()
check_a_pending_download()
check_dlpack()
print("NumPy", np.__version__, "passes")
