"""`gpupool run` and `install_aliases`: unchanged programs get gpupool's stand-ins."""

# ruff: noqa: PLC0415  # the programs under test are functions, which do their own imports

import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import venv
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import gpupool
from support import BIN, DEADLINE, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the commands would need a sanitizer's run time preloaded")
posix = pytest.mark.skipif(os.name == "nt", reason="needs exec, a shell or symbolic links")

PACKAGE = Path(gpupool.__file__).parent
TOOL = BIN / "gpupool"
SHOW = "import onnxruntime; print(onnxruntime.__name__)"
STAND_IN = "gpupool.onnxruntime\n"


def call(site, *command, cwd=None, stdin="", **changes):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": DEADLINE}
    return subprocess.run(command, env=site.environment(**changes), cwd=cwd, input=stdin, check=False, **options)


def output(site, *command, **options):
    result = call(site, *command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def script(site, function):
    """Write a program that calls the function, and imports nothing else."""
    path = site.directory / "program.py"
    source = textwrap.dedent(inspect.getsource(function))
    path.write_text(f"{source}\nif __name__ == '__main__':\n    {function.__name__}()\n")
    return path


def run(site, function, **options):
    return output(site, TOOL, "run", sys.executable, script(site, function), **options)


def with_path(directory):
    return os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))


@pytest.fixture
def other_python(site):
    """A virtual environment that has NumPy, but neither gpupool nor ONNX Runtime. Returns its Python and packages."""
    root = site.directory / "venv"
    venv.create(root, symlinks=True)
    (packages,) = root.glob("lib/python*/site-packages")
    for part in Path(np.__file__).parent.parent.glob("numpy*"):
        (packages / part.name).symlink_to(part)
    return root / "bin/python", packages


def install_tool(prefix, startup):
    """Lay out a copy of the tool under `prefix`, with its start-up file in the subdirectory `startup`, if any."""
    (prefix / "bin").mkdir(parents=True)
    if startup:
        shutil.copytree(PACKAGE / "_startup", prefix / startup)
    return shutil.copy(TOOL, prefix / "bin")


# ---- The command


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_every_word_after_run_belongs_to_the_command(site, separator):
    words = ["--socket", "x", "--help", "--", "", "status", "run", 'a "b" c\\', "--version"]
    program = "import json, sys; print(json.dumps([sys.argv[1:], input()]))"
    printed = output(site, TOOL, "run", *separator, sys.executable, "-c", program, *words, stdin="typed\n")
    assert json.loads(printed) == [words, "typed"]


def test_the_exit_code_is_the_commands(site):
    assert site.tool("run", sys.executable, "-c", "raise SystemExit(42)").returncode == 42


@posix
def test_the_tool_becomes_the_command(site):
    process = site.launch([TOOL, "run", "sh", "-c", "echo $$; exec sleep 100"], stdout=subprocess.PIPE)
    assert int(process.stdout.readline()) == process.pid
    process.terminate()
    assert process.wait(DEADLINE) == -signal.SIGTERM


@posix
def test_pips_launcher_does_not_leave_sigpipe_ignored(site):
    launcher = "from gpupool._commands import gpupool; gpupool()"
    assert call(site, sys.executable, "-c", launcher, "run", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "run needs a command"),
        (["--"], "run needs a command"),
        (["no-such-program"], "cannot run no-such-program: command not found"),
        (["--socket", "x", "python"], "options go before `run`"),
    ],
)
def test_a_missing_command(site, words, message):
    result = site.tool("run", *words)
    assert result.returncode == 127
    assert message in result.stderr


@posix
def test_a_command_that_is_not_executable(site):
    (site.directory / "text").touch()
    result = site.tool("run", site.directory / "text")
    assert result.returncode == 126
    assert "Permission denied" in result.stderr


def test_help(site):
    assert "belongs to the command" in output(site, TOOL, "run", "--help")


@posix
@pytest.mark.parametrize("option", [["--socket", "run"], ["--socket=run"]])
def test_the_socket_reaches_the_command_as_an_absolute_path(site, option):
    printed = output(site, TOOL, *option, "run", "printenv", "GPUPOOL_SOCKET", cwd=site.directory)
    assert printed == f"{site.directory.resolve() / 'run'}\n"


@pytest.mark.parametrize("before", [None, "", f"first{os.pathsep}{os.pathsep}last"])
def test_pythonpath_is_kept_and_nesting_adds_nothing(site, before):
    show = [sys.executable, "-c", "import os; print(os.environ['PYTHONPATH'], end='')"]
    once = output(site, TOOL, "run", *show, PYTHONPATH=before)
    assert once.split(os.pathsep)[1:] == (before.split(os.pathsep) if before else [])
    assert output(site, TOOL, "run", TOOL, "run", *show, PYTHONPATH=before) == once


# ---- Imports


def test_nothing_is_imported_until_an_alias_is(site):
    def program():
        import importlib.util
        import sys

        spec = importlib.util.find_spec("onnxruntime")
        assert spec.name == "onnxruntime"
        assert spec.submodule_search_locations
        print([name for name in sys.modules if name.startswith(("gpupool", "numpy", "onnxruntime"))], spec.origin)

    assert run(site, program) == f"[] {PACKAGE / 'onnxruntime' / '__init__.py'}\n"


def test_aliases_are_the_same_modules(site):
    def program():
        import importlib.util
        import sys

        import onnxruntime.capi.onnxruntime_pybind11_state
        from onnxruntime import InferenceSession

        import gpupool

        assert onnxruntime is gpupool.onnxruntime
        assert InferenceSession is gpupool.onnxruntime.InferenceSession
        for name in ("onnxruntime", "onnxruntime.capi", "onnxruntime.capi.onnxruntime_pybind11_state"):
            assert sys.modules[name] is sys.modules[f"gpupool.{name}"]
            assert sys.modules[name].__spec__.name == f"gpupool.{name}"
            assert importlib.util.find_spec(name) is not None
        assert importlib.util.find_spec("onnxruntime.capi.absent") is None
        try:
            import onnxruntime.absent
        except ModuleNotFoundError as error:
            print(error)

    assert run(site, program) == "No module named 'onnxruntime.absent'\n"


def test_cupy_has_gpupools_names_and_its_own_name_and_version(site):
    def program():
        import importlib.util
        import sys
        from importlib import metadata

        assert importlib.util.find_spec("cupy").submodule_search_locations
        assert importlib.util.find_spec("cupyx")
        assert "gpupool" not in sys.modules
        import cupy
        import numpy as np

        import gpupool

        assert cupy.ndarray is gpupool.ndarray
        assert cupy.add is gpupool.add
        assert cupy.get_array_module(1, cupy.ones(2)) is cupy
        assert cupy.get_array_module(np.ones(2)) is np
        assert gpupool.get_array_module(cupy.ones(2)) is gpupool
        assert metadata.version("cupy") == metadata.version("cupy-cuda12x") == cupy.__version__ != gpupool.__version__
        assert {"zeros", "fft"} <= set(cupy.__all__)
        assert "scipy" not in cupy.__all__
        assert not hasattr(cupy, "absent")
        print(cupy.__name__, cupy.__version__)

    site.start_daemon()
    assert run(site, program) == "cupy 14.2.0\n"


def test_cupys_submodules_are_gpupools(site):
    def program():
        from importlib import import_module
        from importlib.util import find_spec

        for name in ("cupy.cuda.runtime", "cupy.lib.stride_tricks", "cupy.linalg", "cupy.typing", "cupyx.scipy.fft"):
            assert import_module(name) is import_module(f"gpupool.{name.partition('.')[2]}")
        import cupyx
        from cupy.typing import NDArray

        assert cupyx.scipy.fft is import_module("cupyx.scipy.fft")
        print(NDArray[float].__origin__.__name__, *map(find_spec, ["cupy.cv", "cupy._core", "cupyx.scipy.absent"]))

    assert run(site, program) == "ndarray None None None\n"


@posix
def test_cupys_memory_limit_holds_in_a_forked_child_too(site):
    def program():
        import os

        import cupy

        child = os.fork()
        try:
            cupy.empty(2**20 + 1, "u1")
        except cupy.cuda.memory.OutOfMemoryError:
            if child:
                os.wait()
            print(cupy.empty(2**20, "u1").size, flush=True)

    site.start_daemon()
    assert run(site, program, CUPY_GPU_MEMORY_LIMIT="1048576") == "1048576\n" * 2


def test_threads_that_import_at_once_get_one_module(site):
    def program():
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(8) as pool:
            print(*{module.__name__ for module in pool.map(__import__, ["onnxruntime"] * 64)})

    assert run(site, program) == STAND_IN


def test_metadata_has_the_stand_ins_version(site):
    def program():
        from importlib import metadata

        versions = {metadata.version(name) for name in ("onnxruntime", "onnxruntime-gpu", "ONNXRuntime_GPU")}
        import onnxruntime

        assert versions == {onnxruntime.__version__}
        assert not list(metadata.distributions(name="onnxruntime", path=[]))
        assert not list(metadata.distributions(name="onnxruntime-directml"))
        print(metadata.version("numpy"))

    site.start_daemon()
    assert run(site, program) == f"{np.__version__}\n"


def test_tool_packages_come_from_the_real_installation(site):
    def program():
        import sys

        import onnxruntime.tools.logger
        from onnxruntime import datasets

        assert datasets is sys.modules["onnxruntime.datasets"]
        assert onnxruntime.tools.logger.__name__ == "onnxruntime.tools.logger"
        assert datasets.get_example("sigmoid.onnx").endswith("sigmoid.onnx")
        print(onnxruntime.__name__)

    assert run(site, program) == STAND_IN


@posix
def test_children_have_the_aliases(site):
    def program():
        import multiprocessing
        import subprocess
        import sys

        name = "__import__('onnxruntime').__name__"
        for method in ("fork", "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(eval, (name,)), flush=True)
        subprocess.run(["sh", "-c", 'cd / && "$0" -c "$1"', sys.executable, f"print({name})"], check=True)

    assert run(site, program) == STAND_IN * 4


def test_the_users_sitecustomize_runs_once_and_has_the_aliases(site):
    (site.directory / "sitecustomize.py").write_text(f"{SHOW}\nmark = 'mine'\n")
    command = [TOOL, "run", TOOL, "run", sys.executable, "-c", "import sitecustomize; print(sitecustomize.mark)"]
    assert output(site, *command, PYTHONPATH=with_path(site.directory)) == f"{STAND_IN}mine\n"


def test_a_broken_sitecustomize_is_reported_and_the_aliases_stay(site):
    (site.directory / "sitecustomize.py").write_text("import absent_module\n")
    result = call(site, TOOL, "run", sys.executable, "-c", SHOW, PYTHONPATH=with_path(site.directory))
    assert result.stdout == STAND_IN
    assert "No module named 'absent_module'" in result.stderr


# ---- Installations


@posix
def test_another_environment_uses_the_wheel_that_the_tool_is_in(site, other_python):
    python, _ = other_python
    wheel = site.directory / "packages/gpupool"
    tool = install_tool(wheel, "_startup")
    for part in PACKAGE.iterdir():
        if not (wheel / part.name).exists():
            (wheel / part.name).symlink_to(part)
    (wheel.parent / "neighbour.py").touch()
    (site.directory / "gpupool").mkdir()  # in the current directory, and not a package
    program = (
        "import onnxruntime; from importlib.util import find_spec; "
        "print(onnxruntime.__file__, find_spec('neighbour'), find_spec('onnxruntime.tools'))"
    )
    printed = output(site, tool, "run", python, "-c", program, cwd=site.directory, PYTHONPATH=None)
    assert printed == f"{wheel.resolve()}/onnxruntime/__init__.py None None\n"


@posix
def test_a_pythons_own_gpupool_is_preferred(site, other_python):
    python, packages = other_python
    (packages / "gpupool").symlink_to(PACKAGE)
    program = "import onnxruntime; print(onnxruntime.__file__)"
    for tool in (TOOL, install_tool(site.directory / "usr", "share/gpupool/_startup")):
        printed = output(site, tool, "run", python, "-c", program, PYTHONPATH=None)
        assert printed == f"{packages}/gpupool/onnxruntime/__init__.py\n"


@posix
def test_a_python_without_gpupool_is_told_what_to_install(site, other_python):
    python, packages = other_python
    (packages / "onnxruntime.py").touch()  # the real one, which must not be used
    tool = install_tool(site.directory / "usr", "share/gpupool/_startup")
    assert output(site, tool, "run", python, "-c", "print('unaffected')", PYTHONPATH=None) == "unaffected\n"
    result = call(site, tool, "run", python, "-c", SHOW, PYTHONPATH=None)
    assert result.returncode == 1
    assert f"ImportError: gpupool replaces onnxruntime in this program, but {python} cannot" in result.stderr
    assert f"{python} -m pip install" in result.stderr


@posix
def test_two_installations_nest(site):
    tool = install_tool(site.directory / "usr", "share/gpupool/_startup")
    (site.directory / "sitecustomize.py").write_text("print('customized')\n")
    command = [TOOL, "run", tool, "run", TOOL, "run", sys.executable, "-c", SHOW]
    assert output(site, *command, PYTHONPATH=with_path(site.directory)) == f"customized\n{STAND_IN}"


@posix
@pytest.mark.parametrize(
    ("name", "startup", "message"), [("usr", None, "install gpupool again"), ("a:b", "_startup", "contains ':'")]
)
def test_an_unusable_installation_runs_nothing(site, name, startup, message):
    result = call(site, install_tool(site.directory / name, startup), "run", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


# ---- Inside a running program


@pytest.mark.parametrize("wrapper", [[], [TOOL, "run"]], ids=["alone", "under run"])
def test_install_aliases(site, wrapper):
    def program():
        import os
        import subprocess
        import sys

        import gpupool

        gpupool.install_aliases()
        state = (os.environ["PYTHONPATH"], list(sys.meta_path))
        gpupool.install_aliases()
        assert state == (os.environ["PYTHONPATH"], sys.meta_path)
        import onnxruntime

        gpupool.install_aliases()
        assert onnxruntime is gpupool.onnxruntime
        subprocess.run([sys.executable, "-c", "import onnxruntime; print(onnxruntime.__name__)"], check=True)

    assert output(site, *wrapper, sys.executable, script(site, program)) == STAND_IN


def test_install_aliases_refuses_after_the_real_import(site):
    result = call(site, sys.executable, "-c", "import onnxruntime, gpupool; gpupool.install_aliases()")
    assert "RuntimeError: gpupool cannot replace onnxruntime, because the real one has been imported" in result.stderr


def test_the_ipython_extension_installs_the_aliases(site):
    program = f"import gpupool; gpupool.load_ipython_extension(None); {SHOW}"
    assert output(site, sys.executable, "-c", program) == STAND_IN


def test_importing_everything_from_gpupool_leaves_onnxruntime_alone(site):
    program = "from gpupool import *; import sys; print([name for name in sys.modules if 'onnxruntime' in name])"
    assert output(site, sys.executable, "-c", program) == "[]\n"


@pytest.mark.skipif(find_spec("gpupool_torch") is not None, reason="the device is installed")
def test_pytorch_without_its_device_is_left_alone_but_warns_of_its_own_context(site):
    (site.directory / "torch").mkdir()
    (site.directory / "torch/__init__.py").write_text("from torch import cuda")
    (site.directory / "torch/cuda.py").write_text("at_first_use = []\n_lazy_call = at_first_use.append")
    program = "import sys, torch; print(type(torch.__loader__).__name__, 'gpupool' in sys.modules)"
    result = call(
        site, TOOL, "run", sys.executable, "-c", f"{program}; torch.cuda.at_first_use[0]()", cwd=site.directory
    )
    assert result.stdout == "SourceFileLoader False\n"
    assert "CUDA context of its own, because gpupool-torch is not installed" in result.stderr
    result = call(site, sys.executable, "-c", "import gpupool.torch", cwd=site.directory)
    assert "pip install --no-build-isolation ./client/torch" in result.stderr
